"""Making a figure, which is what first imports matplotlib."""

from typing import TYPE_CHECKING, TypeAlias

from gpukmeans.plots.style import short

if TYPE_CHECKING:
    import matplotlib.figure

Figure: TypeAlias = "matplotlib.figure.Figure"
"""For annotations, which must not import matplotlib."""


def new_figure(width: float, height: float, title: str = "") -> Figure:
    """An empty figure, sized in inches, that pyplot does not know of."""
    from gpukmeans.plots.styled_figure import StyledFigure

    figure = StyledFigure(figsize=(width, height), dpi=110, layout="constrained")
    if title:
        figure.suptitle(short(title, int(width * 9)), x=0.1 / width, ha="left")
    return figure
