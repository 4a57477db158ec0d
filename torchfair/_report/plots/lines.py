"""Pictures with a curve for each group: ROC and calibration."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.transforms import ScaledTranslation

from torchfair._catalog import STATISTICS
from torchfair._report.plots import curves
from torchfair._report.plots.figures import COLOURS, FAINT, FONT_SIZE, INK, LINE, MUTED, Sheet
from torchfair._report.plots.panels import Panel, Panels, Point
from torchfair._report.text import number

_DASHES = ("-", "--", "-.", ":")
_MARKERS = "osD^vPX"


def draw_roc(sheet: Sheet, panels: Sequence[Panel], columns: int, report: Panels) -> None:
    evaluation = report.live.evaluation
    for axes, panel in zip(_squares(sheet, panels, columns), panels, strict=True):
        grouped = evaluation.grouped(report.samples(panel.class_name), report.attribute(panel.attribute))
        at_threshold = [evaluation.values(STATISTICS[rate], grouped) for rate in ("fpr", "tpr")]
        for index, point in enumerate(panel.points):
            if point.value is not None:
                axes.plot(*curves.roc(grouped, point.position), markevery=[], **_style(index))
                axes.plot(*(rate[point.position] for rate in at_threshold), zorder=3, **_style(index))
        under = ["False positive rate", "Marker: the group at the decision threshold", panel.note]
        sheet.label(axes, panel.heading("ROC curves"), under, "True positive rate")
        _legend(sheet, axes, panel.points, "AUC")


def draw_calibration(sheet: Sheet, panels: Sequence[Panel], columns: int, report: Panels) -> None:
    for axes, panel in zip(_squares(sheet, panels, columns), panels, strict=True):
        attribute = report.attribute(panel.attribute)
        grouped = report.live.evaluation.grouped(report.samples(panel.class_name), attribute)
        found = curves.calibration(grouped, attribute.min_size)
        points = [p if len(found[p.position][0]) or p.value is None else _hidden(p) for p in panel.points]
        for index, point in enumerate(points):
            if point.value is not None:
                axes.plot(*found[point.position], **_style(index))
        under = ["Predicted probability", "On the diagonal, probabilities come true", panel.note]
        sheet.label(axes, panel.heading("calibration"), under, "Observed share with the label")
        _legend(sheet, axes, points, "error")


def _hidden(point: Point) -> Point:
    return point._replace(value=None, too_small=True)


def _style(index: int) -> dict[str, Any]:
    """Dashes and markers tell groups apart where colour cannot."""
    colour, dashes, marker = (each[index % len(each)] for each in (COLOURS, _DASHES, _MARKERS))
    return {
        "color": colour,
        "linestyle": dashes,
        "linewidth": 1.5,
        "marker": marker,
        "markersize": 6,
        "markeredgecolor": "white",
        "markeredgewidth": 0.6,
    }


def _name(sheet: Sheet, point: Point) -> str:
    return sheet.fit(point.group, 34)


def _squares(sheet: Sheet, panels: Sequence[Panel], columns: int) -> list[Axes]:
    legend = max(sum(1.3 + _name(sheet, point).count("\n") for point in panel.points) for panel in panels)
    grid = sheet.grid(5.2, [4.5 + LINE * legend] * len(panels), columns)
    for axes in grid:
        axes.plot([0, 1], [0, 1], color=MUTED, linewidth=0.7)
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        axes.grid(color=FAINT, linewidth=0.8)
    return grid


def _legend(sheet: Sheet, axes: Axes, points: Sequence[Point], statistic: str) -> None:
    if not points:
        return
    handles = [
        Line2D([], [], linestyle="") if point.value is None else Line2D([], [], **_style(index))
        for index, point in enumerate(points)
    ]
    below = 0.3 + LINE * (axes.get_xlabel().count("\n") + 1)
    anchor = axes.transAxes + ScaledTranslation(-0.4, -below, sheet.figure.dpi_scale_trans)
    legend = axes.legend(
        handles,
        ["group"] * len(points),  # a label that starts with an underscore would be dropped
        loc="upper left",
        bbox_to_anchor=(0, 0),
        bbox_transform=anchor,
        frameon=False,
        fontsize=FONT_SIZE,
        labelcolor=INK,
        handlelength=3,
        labelspacing=0.35,
        borderaxespad=0,
    )
    for words, point in zip(legend.get_texts(), points, strict=True):
        value = point.lack if point.value is None else f"{statistic} {number(point.value)}"
        words.set_text(f"{_name(sheet, point)} ({value}, n={point.n:,})")
