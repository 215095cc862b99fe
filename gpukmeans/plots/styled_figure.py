"""The one module that imports matplotlib as it loads, so it is itself imported late."""

import io
from typing import Any

from matplotlib.figure import Figure

from gpukmeans.plots.style import styled


class StyledFigure(Figure):
    """Ticks are made and text is measured at drawing time, so the style must hold then too."""

    def draw(self, renderer: Any) -> None:
        with styled():
            super().draw(renderer)

    def get_tightbbox(self, *args: Any, **kwargs: Any) -> Any:
        with styled():
            return super().get_tightbbox(*args, **kwargs)

    def _repr_png_(self) -> bytes:
        """Show in a notebook that has not loaded pyplot."""
        self.savefig(file := io.BytesIO(), format="png")
        return file.getvalue()
