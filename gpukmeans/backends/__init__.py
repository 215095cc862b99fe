"""Passes over rows: each backend implements ``core.points.Points`` for rows in some place.

``dispatch.run`` picks the backend for a job.
"""
