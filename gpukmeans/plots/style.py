"""The look that all figures share."""

import colorsys
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

INK, MUTED, PALE, FAINT = "#24292f", "#6e7781", "#afb8c1", "#d8dee4"

_COLORS = "2f6fbd f28e2b 35a04a d9363e 8d62c4 8c5a3c ec7fc4 707b86 c2c01f 1fbfd0"
_GOLDEN_RATIO = 0.618034
# How the names of fonts for Chinese, Japanese and Korean begin: on Linux, macOS and Windows.
_WIDE_FONTS = (
    *("Noto Sans CJK", "Noto Sans SC", "Noto Sans TC", "Noto Sans JP", "Noto Sans KR"),
    *("Source Han", "Noto Serif CJK", "WenQuanYi", "Droid Sans Fallback", "IPA", "Nanum", "AR PL"),
    *("Hiragino Sans", "PingFang", "Heiti", "Apple SD Gothic", "Arial Unicode MS"),
    *("Microsoft YaHei", "Microsoft JhengHei", "Yu Gothic", "Malgun Gothic", "SimHei", "SimSun"),
)
_SETTINGS = {
    # Names come from users' files, and "$" or "_" in one is not a formula.
    "text.parse_math": False,
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "font.size": 9,
    "text.color": INK,
    "figure.titlesize": 13,
    "figure.titleweight": "bold",
    "axes.titlesize": 10.5,
    "axes.titlelocation": "left",
    "axes.labelcolor": MUTED,
    "axes.edgecolor": FAINT,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": FAINT,
    "grid.linewidth": 0.6,
    "xtick.color": FAINT,
    "ytick.color": FAINT,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "legend.frameon": False,
    "figure.constrained_layout.h_pad": 0.08,
    "figure.constrained_layout.w_pad": 0.08,
}


@contextmanager
def styled() -> Iterator[None]:
    """Make and draw figures inside this block, or decorate a function with ``@styled()``."""
    import matplotlib

    settings: Any = {**_SETTINGS, "font.family": _fonts()}
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        # A letter that no installed font has shows as a box, which says the same thing once.
        warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from|Matplotlib currently does not")
        yield


def palette(count: int) -> np.ndarray:
    """RGB rows: ten colours chosen to differ, then hues that keep as far apart as they can."""
    colors = [np.frombuffer(bytes.fromhex(code), np.uint8) / 255 for code in _COLORS.split()]
    for place in range(count - len(colors)):
        lightness = (0.72, 0.3, 0.55)[place % 3]
        colors.append(np.array(colorsys.hls_to_rgb(place * _GOLDEN_RATIO % 1, lightness, 0.65)))
    return np.array(colors[:count])


def short(name: object, most: int = 22) -> str:
    """A name on one line, cut to leave room for the picture. Its end often tells it apart."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    return text if len(text) <= most else f"{text[: most - 1 - most // 3]}…{text[-(most // 3) :]}"


@cache
def _fonts() -> list[str]:
    from matplotlib.font_manager import fontManager

    # Many of these have no bold, which matplotlib would mention for every figure.
    logging.getLogger("matplotlib.font_manager").addFilter(
        lambda record: not any(start in record.getMessage() for start in _WIDE_FONTS)
    )
    installed = sorted(fontManager.get_font_names())
    found = ([name for name in installed if name.startswith(start)] for start in _WIDE_FONTS)
    # matplotlib takes each letter from the first font that has it.
    return ["DejaVu Sans", *(names[0] for names in found if names)]
