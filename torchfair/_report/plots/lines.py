"""Plots with a curve for each group."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator

from torchfair._report.plots.figures import FAINT, FONT_SIZE, INK, LINE, MUTED, Sheet
from torchfair._report.plots.fonts import fitted
from torchfair._report.plots.panels import COLOURS, Chart
from torchfair._tasks.curves import Curve

_DASHES = ("-", "--", "-.", ":")
_MARKERS = "osD^vPX"
_MOST_MARKED_POINTS = 20


def draw_curves(sheet: Sheet, charts: Sequence[Chart], columns: int) -> None:
    tallest = max(len(chart.legend) for chart in charts)
    for axes, chart in zip(sheet.grid(5.2, [4.5 + 1.3 * LINE * tallest] * len(charts), columns), charts, strict=True):
        plot, labels = chart.plot, chart.labels
        axes.grid(color=FAINT, linewidth=0.8)
        if plot.diagonal:
            axes.plot([0, 1], [0, 1], color=MUTED, linewidth=0.7)
        handles = [_draw(axes, curve, index) for index, curve in enumerate(chart.curves)]
        if labels.upright is not None:
            axes.axvline(labels.upright, color=INK, linewidth=1)
        if plot.log_x and any(chart.curves):
            _make_x_logarithmic(axes)
        for limits, set_limits in ((plot.x_range, axes.set_xlim), (plot.y_range, axes.set_ylim)):
            if limits is not None:
                margin = 0.02 * (limits[1] - limits[0])
                set_limits(limits[0] - margin, limits[1] + margin)
        sheet.label(axes, chart.panel.heading(labels.title), [labels.x, labels.note, chart.panel.note], labels.y)
        entries = [f" {fitted(name, 34, 1)} ({figures})" for name, figures in chart.legend]  # "_" first would hide one
        below = -0.1 - 0.05 * (axes.get_xlabel().count("\n") + 1)
        style: dict[str, Any] = {"frameon": False, "fontsize": FONT_SIZE, "labelcolor": INK, "handlelength": 3}
        axes.legend(handles, entries, loc="upper left", bbox_to_anchor=(-0.12, below), **style)


def _make_x_logarithmic(axes: Axes) -> None:
    """Powers of ten alone would leave a short axis with one label or none."""
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    if high < 10 * low:
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    elif high < 1000 * low:
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    axes.xaxis.set_major_formatter("{x:,.10g}")
    axes.xaxis.set_minor_formatter("")


def _draw(axes: Axes, curve: Curve | None, index: int) -> Line2D:
    """Returns the curve's sample for the legend. Dashes and markers tell groups apart where colour cannot."""
    if curve is None:
        return Line2D([], [], linestyle="")
    colour, dashes, marker = (each[index % len(each)] for each in (COLOURS, _DASHES, _MARKERS))
    style: dict[str, Any] = {"color": colour, "linestyle": dashes, "marker": marker, "markeredgecolor": "white"}
    if curve.dotted is not None:
        style |= {"linestyle": "-", "markevery": (3 * index + 5, 20)}
    elif len(curve.x) > _MOST_MARKED_POINTS:
        style["markevery"] = []
    axes.plot(curve.x, curve.y, **style)
    if curve.dotted is not None:
        axes.plot(curve.x, curve.dotted, **style)[0].set_linestyle(":")
    if curve.bars is not None:
        axes.vlines(curve.x, *curve.bars, color=colour, linewidth=1, alpha=0.55)
    style["markevery"] = None
    if curve.marker is not None:
        axes.plot(*curve.marker, zorder=3, **style)
    return Line2D([], [], **style)
