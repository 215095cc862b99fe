"""The error for an unfitted model. It has its own module, since scikit-learn is slow to import."""

from gpukmeans.errors import InputError

try:
    from sklearn.exceptions import NotFittedError as _Expected
except ImportError:
    _Expected = AttributeError


class NotFittedError(InputError, _Expected):
    """It is also scikit-learn's ``NotFittedError``, where that is installed."""
