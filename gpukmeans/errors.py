"""What the library raises and warns of. Each message gives the cause and the cure."""


class GpuKMeansError(Exception):
    """A fault that the caller can mend, as opposed to a bug in the library."""


class InputError(GpuKMeansError, ValueError):
    """The data, a parameter or a file cannot be used."""


class InputTypeError(InputError, TypeError):
    """The data or a parameter is of a type that cannot be used."""


class DeviceError(GpuKMeansError, RuntimeError):
    """The device that was asked for cannot do the job."""


class ClusteringWarning(UserWarning):
    """The result is valid, but not quite what was asked for."""


class DeviceWarning(UserWarning):
    """``device="auto"`` would have gained from a GPU that is present, but could not use it."""
