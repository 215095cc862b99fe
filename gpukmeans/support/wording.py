"""Pieces of notes and messages."""

from collections.abc import Iterable


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def some(items: Iterable[object], most: int = 12) -> str:
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def quote(text: str) -> str:
    """A user's text, short and with its control characters spelt out."""
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def show_shape(shape: Iterable[int]) -> str:
    return " x ".join(f"{size:,}" for size in shape) or "1"
