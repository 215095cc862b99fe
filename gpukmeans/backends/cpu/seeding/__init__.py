"""Greedy k-means++ for dense rows.

``costs`` is the way in, and ``greedy`` has its kernel. That draws rows by cost (``draws``),
measures the rows against those ``candidates``, and turns the distances into costs (``conversion``).
The measuring is ``pruned`` for rows of a few columns, and ``exhaustive`` for the others.
"""
