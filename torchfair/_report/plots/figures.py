"""The matplotlib figure that plots are drawn on. It never touches pyplot or its backend."""

import io
from collections.abc import Sequence
from typing import Any, NamedTuple, final

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text

from torchfair._report.plots.fonts import FONT, fitted, font_with

INK, MUTED, FAINT = "#1c2430", "#5a6472", "#e3e7ec"
FONT_SIZE = 9
CHARACTER, LINE = 0.075, 0.15  # inches, at FONT_SIZE


@final
class NotebookFigure(Figure):
    def _repr_png_(self) -> bytes:
        # A notebook shows a plain Figure only after pyplot has started its inline backend.
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


class Plot(NamedTuple):
    figure: NotebookFigure
    axes: Any  # one Axes, or a flat array of several

    def _repr_png_(self) -> bytes:
        return self.figure._repr_png_()


@final
class Sheet:
    """A figure being drawn, in fixed colours so that it reads the same under any matplotlib style."""

    def __init__(self) -> None:
        layout = ConstrainedLayoutEngine(w_pad=0.12, h_pad=0.1)
        self.figure = NotebookFigure(layout=layout, facecolor="white", dpi=110)
        FigureCanvasAgg(self.figure)
        self._axes: list[Axes] = []

    def grid(self, width: float, heights: Sequence[float], columns: int, sharex: bool = False) -> list[Axes]:
        """Axes for panels of these sizes, in inches, row by row."""
        columns = min(columns, len(heights))
        rows = [max(heights[start : start + columns]) for start in range(0, len(heights), columns)]
        self.figure.set_size_inches(width * columns, sum(rows))
        # An inch of each row goes to its title and labels, whatever its height.
        cells = self.figure.add_gridspec(len(rows), columns, height_ratios=[height - 1 for height in rows])
        for index in range(len(heights)):
            shared = self._axes[0] if sharex and index else None
            axes = self.figure.add_subplot(cells[divmod(index, columns)], facecolor="white", sharex=shared)
            axes.spines[:].set_visible(False)
            axes.tick_params(which="both", length=0, labelsize=FONT_SIZE, labelcolor=INK)
            axes.grid(False)
            axes.set_axisbelow(True)
            self._axes.append(axes)
        return self._axes

    def label(self, axes: Axes, title: str, x: Sequence[str], y: str = "") -> None:
        """`x` holds the lines under the panel."""
        axes.set_title(fitted(title, 40), fontsize=FONT_SIZE + 1, fontweight="bold", color=INK, y=1)
        axes.set_xlabel("\n".join(fitted(line, 58, 2) for line in x if line), fontsize=FONT_SIZE, color=MUTED)
        axes.set_ylabel(fitted(y, 44, 2), fontsize=FONT_SIZE, color=MUTED)

    def note(self, words: str) -> None:
        self.figure.supxlabel(words, fontsize=FONT_SIZE, color=MUTED)

    def finish(self) -> Plot:
        for words in self.figure.findobj(Text):
            others = sorted({font_with(each) or FONT for each in words.get_text() if not each.isascii()} - {FONT})
            words.set_fontfamily([FONT, *others])
            words.set_parse_math(False)
            words.set_usetex(False)
        if len(self._axes) == 1:
            return Plot(self.figure, self._axes[0])
        return Plot(self.figure, np.array(self._axes, dtype=object))
