"""Every kind of work and shape of data, beside the fastest peer. Run ``python -m bench.grid``."""
