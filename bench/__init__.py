"""Timings beside other libraries, through the public interface. Run ``python -m bench``.

``cases`` is the table of rows. Each row names a job from ``jobs`` and a set from ``data``. The job
sets up a ``race``, ``running`` times its contenders, and ``report`` prints the results.
"""
