"""Pictures with a curve for each group: ROC, precision and recall, rates over all cuts, and calibration."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.transforms import ScaledTranslation

from torchfair._report.plots import curves
from torchfair._report.plots.figures import COLOURS, FAINT, FONT_SIZE, INK, LINE, MUTED, Sheet
from torchfair._report.plots.panels import Panel, Panels, Point
from torchfair._report.text import number, percent
from torchfair._stats.statistic import Statistic
from torchfair._tasks.classification.predictions import predictions_of
from torchfair._tasks.classification.rates import FPR, PRECISION, TPR

_DASHES = ("-", "--", "-.", ":")
_MARKERS = "osD^vPX"


def draw_roc(sheet: Sheet, panels: Sequence[Panel], columns: int, source: Panels) -> None:
    for axes, panel in zip(_squares(sheet, panels, columns), panels, strict=True):
        _diagonal(axes)
        for index, point in _drawn(panel.points):
            axes.plot(*curves.roc(source.grouped(panel), point.position), markevery=[], **_style(index))
        marker = _mark_threshold(axes, source, panel, FPR, TPR)
        under = ["1 minus specificity (false positive rate)", marker, panel.note]
        sheet.label(axes, panel.heading("ROC curves"), under, "Sensitivity")
        _legend(sheet, axes, panel.points, "AUC")


def draw_precision_recall(sheet: Sheet, panels: Sequence[Panel], columns: int, source: Panels) -> None:
    for axes, panel in zip(_squares(sheet, panels, columns), panels, strict=True):
        points = list(panel.points)
        for index, point in _drawn(panel.points):
            precision, average = curves.precision_recall(source.grouped(panel), point.position)
            axes.plot(curves.RECALLS, precision, markevery=[], **_style(index))
            points[index] = point._replace(value=average)
        marker = _mark_threshold(axes, source, panel, TPR, PRECISION)
        under = ["Sensitivity (recall)", "PPV is lower where cases are rarer", marker, panel.note]
        sheet.label(axes, panel.heading("precision and recall"), under, "PPV (precision)")
        _legend(sheet, axes, points, "average precision")


def draw_thresholds(sheet: Sheet, panels: Sequence[Panel], columns: int, source: Panels) -> None:
    for axes, panel in zip(_squares(sheet, panels, columns), panels, strict=True):
        grouped = source.grouped(panel)
        samples, cuts = predictions_of(grouped), curves.cuts(grouped)
        for index, point in _drawn(panel.points):
            rates = curves.sensitivity_and_specificity(grouped, point.position, cuts)
            for rate, dashes in zip(rates, ("-", ":"), strict=True):
                style: dict[str, Any] = _style(index) | {"linestyle": dashes, "markevery": (3 * index + 5, 20)}
                axes.plot(cuts, rate, **style)
        under = ["Threshold on the probability", "Solid: sensitivity. Dotted: specificity"]
        if samples.lacks("probability"):
            axes.autoscale(axis="x")
            under[0] = "Threshold on the score"
        if samples.cut is not None:
            axes.axvline(samples.cut.threshold, color=INK, linewidth=1)
            under.append(f"Upright line: the report's threshold, {samples.cut.threshold:.4g}")
        sheet.label(axes, panel.heading("sensitivity and specificity"), [*under, panel.note], "Share")
        _legend(sheet, axes, panel.points, "AUC", linestyle="-")


def draw_calibration(sheet: Sheet, panels: Sequence[Panel], columns: int, source: Panels) -> None:
    for axes, panel in zip(_squares(sheet, panels, columns), panels, strict=True):
        _diagonal(axes)
        points, min_size = list(panel.points), source.attribute(panel.attribute).min_size
        for index, point in _drawn(panel.points):
            curve, style = curves.calibration(source.grouped(panel), point.position, min_size), _style(index)
            if not len(curve.predicted):
                points[index] = point._replace(value=None, too_small=True)
                continue
            axes.plot(curve.predicted, curve.observed, **style)
            axes.vlines(curve.predicted, curve.low, curve.high, color=style["color"], linewidth=1, alpha=0.55)
        legend = f"Bars: {percent(curves.BARS)} intervals. The diagonal is ideal"
        under = ["Predicted probability", legend, panel.note]
        sheet.label(axes, panel.heading("calibration"), under, "Observed share with the label")
        _legend(sheet, axes, points, "observed/expected")


def _drawn(points: Sequence[Point]) -> list[tuple[int, Point]]:
    return [(index, point) for index, point in enumerate(points) if point.value is not None]


def _mark_threshold(axes: Axes, source: Panels, panel: Panel, *rates: Statistic) -> str:
    """Returns the line of the legend."""
    grouped = source.grouped(panel)
    if grouped.samples.lacks("decision"):
        return ""
    across, up = (source.live.evaluation.values(rate, grouped) for rate in rates)
    for index, point in _drawn(panel.points):
        axes.plot(across[point.position], up[point.position], zorder=3, **_style(index))
    return "Marker: the group at the decision threshold"


def _diagonal(axes: Axes) -> None:
    axes.plot([0, 1], [0, 1], color=MUTED, linewidth=0.7)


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
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        axes.grid(color=FAINT, linewidth=0.8)
    return grid


def _legend(sheet: Sheet, axes: Axes, points: Sequence[Point], statistic: str, **style: Any) -> None:
    if not points:
        return
    handles = [Line2D([], [], linestyle="") for _ in points]
    for index, _ in _drawn(points):
        handles[index] = Line2D([], [], **_style(index) | style)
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
        value = point.lack
        if point.value is not None:
            value = f"{statistic} {number(point.value)}"
        words.set_text(f"{_name(sheet, point)} ({value}, n={point.n:,})")
