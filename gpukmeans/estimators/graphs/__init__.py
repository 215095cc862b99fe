"""Neighbour graphs and their spectra.

Arithmetic on rows and vectors is array code, for either device. The bookkeeping of a graph's edges,
of which there are a few for each row, is left to SciPy on the host.
"""
