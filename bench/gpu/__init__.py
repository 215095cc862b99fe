"""The GPU check: ``PYTHONPATH=.:cli:data python -m bench.gpu``."""
