"""A job is a function from a ``Problem`` to a ``Race``. Its name begins the name of its rows."""
