"""Seeding's passes over dense rows.

``trials`` measures rows against a few candidate centres, ``prices`` makes costs of the distances,
``draws`` picks rows by cost, and ``rounds`` runs them in turn, for ``costs``.
"""
