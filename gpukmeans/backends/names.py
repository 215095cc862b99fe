"""Device names."""

import re

from gpukmeans.errors import InputError


def parse_device(device: object) -> tuple[str, int | None]:
    """The kind of device ("auto", "cpu" or "cuda"), and the card's number if one is named."""
    match = (
        re.fullmatch(r"auto|cpu|cuda(?::([0-9]{1,4}))?", device) if type(device) is str else None
    )
    if match is None:
        raise InputError(
            f"device must be 'auto', 'cpu', 'cuda' or a card such as 'cuda:1', not {device!r}."
        )
    return match[0].partition(":")[0], None if match[1] is None else int(match[1])
