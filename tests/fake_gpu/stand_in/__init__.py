"""A strict stand-in for CuPy 14, backed by NumPy. What it lacks is an error, never a guess."""
