"""A reader for each file format. ``registry`` declares the formats, and says how to add one."""
