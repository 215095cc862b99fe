"""Checks on what callers pass in, and its conversion to what the backends take."""
