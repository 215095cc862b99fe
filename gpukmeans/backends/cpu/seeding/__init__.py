"""Greedy k-means++ for dense rows.

``costs`` is the way in, and ``greedy`` has its kernel. That draws rows by cost (``draws``),
measures every row against those ``candidates``, and turns the distances into costs
(``conversion``).
"""
