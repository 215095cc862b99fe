"""Device names."""

import re

from gpukmeans.errors import InputError, Parameter


def parse_device(device: object) -> tuple[str, tuple[int, ...]]:
    """The kind of device ("auto", "cpu" or "cuda"), and the numbers of any cards that it names."""
    name = device if isinstance(device, str) else ""
    if not re.fullmatch(r"auto|cpu|cuda(:[0-9]{1,4}(, ?[0-9]{1,4})*)?", name):
        raise InputError(
            Parameter("device"),
            " must be 'auto', 'cpu', 'cuda', a card such as 'cuda:1' or cards such as "
            f"'cuda:0,1', not {device!r}.",
        )
    kind, _, cards = name.partition(":")
    return kind, tuple(dict.fromkeys(int(card) for card in cards.split(",") if card))
