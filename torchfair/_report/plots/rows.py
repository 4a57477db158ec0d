"""Plots with a row for each group: its value, its difference from a reference, or its distribution."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from torchfair._report.plots.figures import CHARACTER, FAINT, FONT_SIZE, INK, LINE, MUTED, Sheet
from torchfair._report.plots.fonts import fitted, width
from torchfair._report.plots.panels import COLOURS, Panel, Point
from torchfair._report.text import capitalised, decimals_for, interval, number, percent
from torchfair._stats.quantiles import quantiles
from torchfair._stats.samples import Grouped
from torchfair._tasks.curves import columns_of_group

_BLUE, _PALE_BLUE = COLOURS[0], "#cfe5f3"
_FOR_INTERVALS = 0.9  # inches
_QUANTILES = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
_FEWEST_FOR_A_BOX, _FEWEST_FOR_WHISKERS = 6, 20  # with fewer samples, they would give away someone's own value


def draw_groups(sheet: Sheet, panels: Sequence[Panel], columns: int, confidence: float) -> None:
    for axes, panel in zip(_rows(sheet, panels, columns), panels, strict=True):
        _intervals(axes, panel)
        legend = "with no intervals"
        if any(point.low is not None for point in panel.points):
            legend = f"with {percent(confidence)} intervals"
        _values(sheet, axes, panel, panel.title, [f"{capitalised(panel.title)}, {legend}"])


def draw_contrasts(sheet: Sheet, panels: Sequence[Panel], columns: int, confidence: float) -> None:
    """A forest plot."""
    for axes, panel in zip(_rows(sheet, panels, columns, _FOR_INTERVALS), panels, strict=True):
        _intervals(axes, panel)
        values = np.array([point.value for point in panel.points], dtype=float)
        shown = np.array([point.is_found for point in panel.points], dtype=bool)
        for marked, face in ((shown, COLOURS[1]), (~shown, "white")):
            axes.plot(values[marked], marked.nonzero()[0], "s", color=_BLUE, markerfacecolor=face, zorder=4)
        axes.axvline(0, color=INK, linewidth=1, zorder=3)
        decimals = _decimals(panel)
        for row, point in enumerate(panel.points):
            ends = interval(point.low, point.high, decimals) or "no interval"
            _beside(axes, row, point, f"{number(point.value, decimals)} ({ends})")
        under = [
            f"Minus {panel.against}, with {percent(confidence)} intervals",
            "Filled: holds after allowing for all comparisons",
        ]
        sheet.label(axes, panel.heading(f"difference in {panel.title}"), [*under, panel.note])


def _decimals(panel: Panel) -> int:
    return decimals_for(each for point in panel.points for each in (point.value, point.low, point.high))


def _intervals(axes: Axes, panel: Panel) -> None:
    known = [(row, p.low, p.high) for row, p in enumerate(panel.points) if None not in (p.low, p.high)]
    rows, lows, highs = np.array(known, dtype=float).reshape(-1, 3).T
    axes.hlines(rows, lows, highs, color=_BLUE, linewidth=1.6)


def draw_distributions(
    sheet: Sheet, panels: Sequence[Panel], columns: int, samples: list[Grouped], column: str
) -> None:
    for axes, panel, grouped in zip(_rows(sheet, panels, columns), panels, samples, strict=True):
        axes.use_sticky_edges = False
        for row, point in enumerate(panel.points):
            weight, values = columns_of_group(grouped, point.position, grouped[column])
            known = ~np.isnan(values)
            if point.value is None or known.sum() < _FEWEST_FOR_A_BOX:
                continue
            lowest, lower, median, upper, highest = quantiles(values[known], weight[known], _QUANTILES)
            if known.sum() >= _FEWEST_FOR_WHISKERS:
                axes.hlines(row, lowest, highest, color=_BLUE, linewidth=1, zorder=1)
            axes.barh(row, upper - lower, 0.55, lower, color=_PALE_BLUE, edgecolor=_BLUE, linewidth=1, zorder=2)
            axes.vlines(median, row - 0.275, row + 0.275, color=INK, linewidth=1.4, zorder=3)
        _values(sheet, axes, panel, f"{panel.title} and spread", ["Box: quartiles. Whiskers: 5% to 95%. Dot: mean"])


def _rows(sheet: Sheet, panels: Sequence[Panel], columns: int, wider: float = 0) -> list[Axes]:
    names = [[fitted(point.group) for point in panel.points] for panel in panels]
    longest = max((width(name) for each in names for name in each), default=0)
    lines = [max((name.count("\n") + 1 for name in each), default=1) for each in names]
    heights = [1.3 + max(len(each), 2) * (0.13 + LINE * tallest) for each, tallest in zip(names, lines, strict=True)]
    grid = sheet.grid(wider + max(5.2, 4.3 + CHARACTER * longest), heights, columns, sharex=True)
    for axes, each in zip(grid, names, strict=True):
        axes.set_yticks(range(len(each)), each)
        axes.set_ylim(max(len(each), 1) - 0.5, -0.5)
        axes.grid(axis="x", color=FAINT, linewidth=0.8)
        axes.locator_params(axis="x", nbins=5)
        axes.ticklabel_format(axis="x", useOffset=False, useMathText=False)
        for row in range(0, len(each), 2):
            axes.axhspan(row - 0.5, row + 0.5, color="#f5f7f9", linewidth=0, zorder=0)
    if all(point.value is None for panel in panels for point in panel.points):
        grid[0].set_xticks([])
    return grid


def _beside(axes: Axes, row: int, point: Point, figures: str) -> None:
    style = {"transform": axes.get_yaxis_transform(), "va": "center", "fontsize": FONT_SIZE}
    if point.value is None:
        axes.text(1.03, row, f"n={point.n:,}", style, color=MUTED)
        axes.text(0.02, row, point.lack, style, color=MUTED, fontstyle="italic")
    else:
        axes.text(1.03, row, figures, style, color=INK)


def _values(sheet: Sheet, axes: Axes, panel: Panel, subject: str, legend: list[str]) -> None:
    """Each group's dot, its figures beside the axes, and the pooled value."""
    values = np.array([point.value for point in panel.points], dtype=float)
    axes.plot(values, range(len(values)), "o", color=_BLUE, markeredgecolor="white", markersize=7, zorder=4)
    decimals = _decimals(panel)
    for row, point in enumerate(panel.points):
        _beside(axes, row, point, f"{number(point.value, decimals)}, {point.size}")
    if panel.pooled is not None:
        axes.axvline(panel.pooled, color=INK, linestyle=(0, (4, 3)), linewidth=1, zorder=3)
        legend = [*legend, f"Dashed: all groups pooled, {number(panel.pooled, decimals)}"]
    sheet.label(axes, panel.heading(subject), [*legend, panel.note])
