"""The sheet that a page's pictures are drawn on, one after another, and their SVG."""

import io
import re
import threading
from collections.abc import Sequence
from typing import final

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG, RendererSVG
from matplotlib.transforms import Bbox, ScaledTranslation

from torchfair._report.plots.figures import PADS, Sheet
from torchfair._report.plots.fonts import fitted

_POINTS = 72  # in an inch
_X_LABEL_OFFSET, _Y_LABEL_OFFSET = 0.23, 0.31  # inches from the panel, past tick labels such as "0.8"
_FIRST_GUESS = (0.15, 0.25, 0.65, 0.65)  # of the panel's place in the figure
_SVG_SETTINGS = threading.Lock()


@final
class PageSheet(Sheet):
    """One panel that is wiped for each picture, since matplotlib takes longer to make axes and ticks than to draw."""

    def __init__(self) -> None:
        super().__init__()
        self.figure.set_layout_engine("none")
        self.figure.set_dpi(_POINTS)  # as in an SVG
        self._canvas = FigureCanvasSVG(self.figure)
        self._ruler = RendererSVG(1, 1, io.StringIO())  # remembers the size of each text that it has measured
        self._panel = panel = self.figure.add_axes(_FIRST_GUESS, facecolor="white")
        self._axes = [panel]
        inches = self.figure.dpi_scale_trans
        panel.xaxis.set_label_coords(0.5, 0, panel.transAxes + ScaledTranslation(0, -_X_LABEL_OFFSET, inches))
        panel.yaxis.set_label_coords(0, 0.5, panel.transAxes + ScaledTranslation(-_Y_LABEL_OFFSET, 0, inches))
        self._style(panel)

    def fit(self, words: str, columns: int = 30, lines: int = 3) -> str:
        return fitted(words, columns, lines, for_browser=True)

    def grid(self, width: float, heights: Sequence[float], columns: int, sharex: bool = False) -> list[Axes]:
        (height,), panel = heights, self._panel
        self.figure.set_size_inches(width, height)
        for artist in filter(
            None, [*panel.lines, *panel.collections, *panel.patches, *panel.texts, panel.get_legend()]
        ):
            artist.remove()
        panel.relim()
        # Setting a scale brings back the usual ticks.
        panel.set(position=_FIRST_GUESS, xscale="linear", yscale="linear", xlim=(0, 1), ylim=(0, 1))
        panel.set_autoscale_on(True)
        panel.use_sticky_edges = True
        panel.grid(False)
        return self._axes

    def svg_elements(self, salt: str) -> str:
        """What goes inside an `<svg>` in a page. Text stays text, and ids depend only on the picture and `salt`."""
        self._make_room_for_labels()
        buffer = io.StringIO()
        # matplotlib reads these from its global settings alone.
        with _SVG_SETTINGS, matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": salt}):
            self._canvas.print_svg(buffer)
        elements = buffer.getvalue().partition("</style>")[2].partition("</defs>")[2].rpartition("</svg>")[0]
        return re.sub(r'<g id="[^"]*"', "<g", elements)  # such as "axes_1", which would repeat in a page

    def _make_room_for_labels(self) -> None:
        """One panel needs one measurement. A layout engine would take several, and draw the figure twice."""
        inner, outer = self._panel.bbox, self._panel.get_tightbbox(self._ruler, for_layout_only=True)
        assert outer is not None
        pads = _POINTS * np.array(PADS)
        before, after = np.abs(outer.get_points() - inner.get_points()) + pads
        self._panel.set_position(
            Bbox([before, self.figure.bbox.size - after]).transformed(self.figure.transFigure.inverted())
        )
