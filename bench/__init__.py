"""Timings beside other libraries, through the public interface. Run ``python -m bench``."""
