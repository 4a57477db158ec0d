"""Pictures with a row for each group: its value and interval, or its distribution."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from torchfair._report.plots import curves
from torchfair._report.plots.figures import CHARACTER, COLOURS, FAINT, FONT_SIZE, INK, LINE, MUTED, Sheet
from torchfair._report.plots.fonts import width
from torchfair._report.plots.panels import Panel, Panels, capitalised
from torchfair._report.text import number

_BLUE, _PALE_BLUE = COLOURS[0], "#cfe5f3"


def draw_groups(sheet: Sheet, panels: Sequence[Panel], columns: int) -> None:
    for axes, panel in zip(_rows(sheet, panels, columns), panels, strict=True):
        known = [(row, p.low, p.high) for row, p in enumerate(panel.points) if None not in (p.low, p.high)]
        rows, lows, highs = np.array(known, dtype=float).reshape(-1, 3).T
        axes.hlines(rows, lows, highs, color=_BLUE, linewidth=1.6)
        legend = "with no intervals" if panel.confidence is None else f"with {100 * panel.confidence:g}% intervals"
        _values(sheet, axes, panel, panel.title, [f"{capitalised(panel.title)}, {legend}"])


def draw_dice(sheet: Sheet, panels: Sequence[Panel], columns: int, report: Panels) -> None:
    for axes, panel in zip(_rows(sheet, panels, columns), panels, strict=True):
        grouped = report.live.evaluation.grouped(report.samples(panel.class_name), report.attribute(panel.attribute))
        axes.use_sticky_edges = False
        for row, point in enumerate(panel.points):
            if point.value is None:
                continue
            lowest, lower, median, upper, highest = curves.quantiles(grouped, point.position)
            if not np.isnan(lowest):
                axes.hlines(row, lowest, highest, color=_BLUE, linewidth=1, zorder=1)
            if not np.isnan(median):
                axes.barh(row, upper - lower, 0.55, lower, color=_PALE_BLUE, edgecolor=_BLUE, linewidth=1, zorder=2)
                axes.vlines(median, row - 0.275, row + 0.275, color=INK, linewidth=1.4, zorder=3)
        _values(sheet, axes, panel, "Dice", ["Box: quartiles. Whiskers: 5% to 95%. Dot: mean"])


def _rows(sheet: Sheet, panels: Sequence[Panel], columns: int) -> list[Axes]:
    names = [[sheet.fit(point.group) for point in panel.points] for panel in panels]
    longest = max((width(name) for each in names for name in each), default=0)
    lines = [max((name.count("\n") + 1 for name in each), default=1) for each in names]
    heights = [1.3 + max(len(each), 2) * (0.13 + LINE * tallest) for each, tallest in zip(names, lines, strict=True)]
    grid = sheet.grid(max(5.2, 4.3 + CHARACTER * longest), heights, columns, sharex=True)
    for axes, each in zip(grid, names, strict=True):
        axes.set_yticks(range(len(each)), each)
        axes.set_ylim(max(len(each), 1) - 0.5, -0.5)
        axes.grid(axis="x", color=FAINT, linewidth=0.8)
        axes.locator_params(axis="x", nbins=5)
        axes.ticklabel_format(axis="x", useOffset=False, useMathText=False)
        for row in range(0, len(each), 2):
            axes.axhspan(row - 0.5, row + 0.5, color="#f5f7f9", linewidth=0, zorder=0)
    if all(panel.pooled is None and panel.gap < 0 for panel in panels):
        grid[0].set_xticks([])
    return grid


def _values(sheet: Sheet, axes: Axes, panel: Panel, subject: str, legend: list[str]) -> None:
    """Each group's dot, its figures beside the axes, and the pooled value."""
    values = np.array([point.value for point in panel.points], dtype=float)
    axes.plot(values, range(len(values)), "o", color=_BLUE, markeredgecolor="white", markersize=7, zorder=4)
    across = axes.get_yaxis_transform()
    for row, point in enumerate(panel.points):
        style = {"transform": across, "va": "center", "fontsize": FONT_SIZE}
        value = "" if point.value is None else f"{number(point.value)}, "
        axes.text(1.03, row, f"{value}n={point.n:,}", style, color=MUTED if point.value is None else INK)
        if point.value is None:
            axes.text(0.02, row, point.lack, style, color=MUTED, fontstyle="italic")
    if panel.pooled is not None:
        axes.axvline(panel.pooled, color=INK, linestyle=(0, (4, 3)), linewidth=1, zorder=3)
        legend = [*legend, f"Dashed: all groups pooled, {number(panel.pooled)}"]
    sheet.label(axes, panel.heading(subject), [*legend, panel.note])
