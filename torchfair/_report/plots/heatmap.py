"""A statistic for each combination of two attributes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import Normalize

from torchfair._data.groups.intersections import combination_name, intersection
from torchfair._report.aggregates import Aggregates
from torchfair._report.plots.figures import CHARACTER, FONT_SIZE, INK, LINE, MUTED, Sheet
from torchfair._report.plots.fonts import fitted, width
from torchfair._report.plots.panels import (
    Panel,
    Point,
    analysis_of,
    attribute_of,
    measured_points,
    samples_of,
    statistic_of,
    values,
)
from torchfair._report.text import figure
from torchfair._stats.evaluation import Evaluation
from torchfair._tasks.catalog import COUNTS

_CELL_WIDTH, _CELL_HEIGHT = 1.0, 0.5  # inches


def crossed(report: Aggregates, pair: Sequence[str], class_name: str | None, name: str) -> Panel:
    """The combinations that occur, each named in the order of `pair`."""
    if combination_name(list(pair)) in report.attributes:
        return values(report, combination_name(list(pair)), class_name, name)
    if combination_name(list(pair[::-1])) in report.attributes:
        panel = values(report, combination_name(list(pair[::-1])), class_name, name)
        down, across = ([row["group"] for row in report.rows(attribute)] for attribute in pair)
        turned = {
            combination_name([second, first]): combination_name([first, second]) for first in down for second in across
        }
        return replace(panel, points=[point._replace(group=turned[point.group]) for point in panel.points])
    analysis, statistic = analysis_of(report), statistic_of(report, name)
    # The report's own evaluation would keep the codes of every cross that was ever plotted.
    evaluation = Evaluation(analysis.cohort, analysis.evaluation.settings)
    cross = intersection([attribute_of(report, attribute) for attribute in pair])
    samples = samples_of(report, class_name) if statistic.per_class else analysis.cohort.parts_of(False)[0]
    points = measured_points(evaluation, statistic, samples, cross)
    if (sums := report.glossary[name].counted) and not report.design["weighted"]:
        grouped = evaluation.grouped(samples, cross)
        events, n = (np.sum([evaluation.values(COUNTS[cell], grouped) for cell in cells], 0) for cells in sums)
        points = [point._replace(counts=(int(events[point.position]), int(n[point.position]))) for point in points]
    return Panel(cross.name, class_name, report.titles[name], points)


def draw_heatmap(
    sheet: Sheet, panels: Sequence[Panel], columns: int, report: Aggregates, pair: Sequence[str], limit: int
) -> None:
    (down, down_note), (across, across_note) = (_largest(report, name, limit) for name in pair)
    left, under = [fitted(group) for group in down], [fitted(group, 40, 1) for group in across]
    left_width, under_width = (CHARACTER * max(map(width, names), default=0) for names in (left, under))
    slanted = under_width > _CELL_WIDTH
    row_height = max([_CELL_HEIGHT, *(LINE * (name.count("\n") + 1.5) for name in left)])
    size = max(5.0, 1.6 + left_width + _CELL_WIDTH * len(across) + slanted * max(0, 0.8 * under_width - left_width))
    height = 1.3 + row_height * max(len(down), 2) + slanted * 0.6 * under_width
    tables = [{point.group: point for point in panel.points} for panel in panels]
    cells = [[table.get(combination_name([first, second])) for first in down for second in across] for table in tables]
    numbers = np.array([[cell and cell.value for cell in each] for each in cells], dtype=float)
    known = numbers[~np.isnan(numbers)]
    scale = Normalize(0, 1)
    if len(known):
        scale = Normalize(known.min(), known.max())
    colours = colormaps["cividis"].resampled(32).with_extremes(bad="white")
    for index, axes in enumerate(sheet.grid(size, [height] * len(panels), columns)):
        table = numbers[index].reshape(len(down), len(across))
        if len(known):
            mesh = axes.pcolormesh(table, cmap=colours, norm=scale, edgecolors="white", linewidth=2)
            bar = sheet.figure.colorbar(mesh, ax=axes, aspect=12, pad=0.02)
            bar.ax.tick_params(labelsize=FONT_SIZE, labelcolor=INK, length=0)
        for (row, column), cell in zip(np.ndindex(table.shape), cells[index], strict=True):
            words, colour = _label(cell, scale)
            axes.text(column + 0.5, row + 0.5, words, ha="center", va="center", fontsize=FONT_SIZE, color=colour)
        axes.set(xlim=(0, max(len(across), 1)), ylim=(max(len(down), 1), 0))
        axes.set_yticks(np.arange(len(down)) + 0.5, left)
        axes.set_xticks(np.arange(len(across)) + 0.5, under)
        if slanted:
            for label in axes.get_xticklabels():
                label.set(rotation=35, ha="right", rotation_mode="anchor")
        title = panels[index].heading(panels[index].title)
        sheet.label(axes, title, [pair[1] + across_note], pair[0] + down_note)


def _label(cell: Point | None, scale: Normalize) -> tuple[str, str]:
    """A cell's words and their colour."""
    if cell is None or not cell.n:
        return "n=0", MUTED
    if cell.too_small:
        return f"too few\nn={cell.n:,}", MUTED
    if cell.value is None:
        return f"{cell.lack}\nn={cell.n:,}", MUTED
    words = f"{figure(cell.value)}\n{cell.size}"
    if scale(cell.value) < 0.5:
        return words, "white"
    return words, "black"


def _largest(report: Aggregates, attribute: str, limit: int) -> tuple[list[str], str]:
    """The attribute's `limit` largest groups in their own order, and what to say if there are more."""
    rows = report.rows(attribute)
    kept = sorted(sorted(range(len(rows)), key=lambda index: -rows[index]["n"])[:limit])
    return [rows[index]["group"] for index in kept], f" (largest {limit} of {len(rows):,})" * (len(rows) > limit)
