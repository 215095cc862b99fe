"""One file a command. Add each to the list in ``app``."""
