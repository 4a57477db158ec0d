"""`FairnessReport.plot`: from its arguments to panels, and from panels to a figure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import final

from torchfair._data.values import as_list, require_integer
from torchfair._report.aggregates import Aggregates
from torchfair._report.plots import panels, rows
from torchfair._report.plots.figures import Plot, Sheet
from torchfair._report.plots.heatmap import crossed, draw_heatmap
from torchfair._report.plots.lines import draw_curves
from torchfair._report.plots.panels import COLOURS, Panel, chosen
from torchfair._report.summary.findings import findings
from torchfair._tasks.curves import CurvePlot

_MOST_ROWS, _MOST_CELLS_ON_A_SIDE, _MOST_CLASSES = 40, 15, 12


@final
@dataclass(frozen=True)
class _Request:
    """The arguments of `plot`, checked, and the sheet to draw on."""

    report: Aggregates
    sheet: Sheet
    kind: str
    attributes: list[str]
    statistic: str | None
    classes: list[str]
    groups: list[str]
    max_groups: int | None

    def statistic_or(self, default: str) -> str:
        return default if self.statistic is None else self.report.statistic_named(self.statistic)

    def class_names(self, statistic: str, each_class: bool = False) -> Sequence[str | None]:
        """Those that were named, or else the whole, or else the classes with the widest gaps."""
        report = self.report
        if self.classes:
            return self.classes
        if report.has_whole and not each_class:
            return [None]
        if statistic in report.glossary and not report.glossary[statistic].per_class:
            return [None]
        if len(report.classes) <= _MOST_CLASSES:
            return report.classes
        self.sheet.note(f"The {_MOST_CLASSES} of {len(report.classes):,} classes with the widest gaps")
        return panels.widest_first(report, self.attributes, statistic)[:_MOST_CLASSES]

    def panels(
        self, make: Callable[[str, str | None], Panel], classes: Sequence[str | None], most_groups: int = _MOST_ROWS
    ) -> list[Panel]:
        """One for each attribute and class, with the groups that were asked for."""
        made = [make(attribute, name) for attribute in self.attributes for name in classes]
        if self.groups:
            made = [panel.only(self.groups) for panel in made]
        return [panel.at_most(self.max_groups or len(self.groups) or most_groups) for panel in made]


def plot(
    report: Aggregates,
    kind: str,
    attribute: str | Sequence[str] | None,
    statistic: str | None,
    class_name: str | Sequence[str] | None,
    groups: Sequence[str] | None,
    max_groups: int | None,
) -> Plot:
    if max_groups is not None:
        require_integer("max_groups", max_groups, 2, None)
    if not report.attributes:
        raise ValueError("There is nothing to plot: the report has no samples.")
    chosen("kind", kind, [*_KINDS, *panels.task_plots(report)])
    attributes = [chosen("attribute", str(name), report.attributes) for name in as_list(attribute)]
    attributes = attributes or report.attributes[: 2 if kind == "heatmap" else None]
    classes = [chosen("class_name", str(name), report.classes) for name in as_list(class_name)]
    if groups is not None and (len(attributes) > 1 or kind == "heatmap"):
        raise ValueError("groups picks among one attribute's groups. Name the attribute, for any kind but 'heatmap'.")
    shown = [str(group) for group in as_list(groups)]
    request = _Request(report, Sheet(), kind, attributes, statistic, classes, shown, max_groups)
    _KINDS.get(kind, _curves)(request)
    return request.sheet.finish()


def _groups(request: _Request) -> None:
    report = request.report
    statistic = request.statistic_or(report.main[0])
    classes = request.class_names(statistic)
    shown = request.panels(lambda attribute, name: panels.values(report, attribute, name, statistic), classes)
    rows.draw_groups(request.sheet, shown, _columns(classes), report.confidence)


def _contrasts(request: _Request) -> None:
    report = request.report
    found = [each.statistic for each in findings(report) if each.attribute in request.attributes]
    statistic = request.statistic_or([*found, *report.primary, *report.main][0])
    classes = request.class_names(statistic, each_class=len(report.classes) > 1)
    shown = request.panels(lambda attribute, name: panels.differences(report, attribute, name, statistic), classes)
    rows.draw_contrasts(request.sheet, shown, _columns(classes), report.confidence)


def _distribution(request: _Request) -> None:
    report = request.report
    means = {name: entry.mean_of for name, entry in report.glossary.items() if entry.mean_of}
    if not means:
        raise ValueError(f"kind={request.kind!r} needs a segmentation report, or one of a regression or of scores.")
    of_the_kind = [name for name, column in means.items() if column == request.kind]
    statistic = chosen("statistic", request.statistic_or([*of_the_kind, *means][0]), means)
    classes = request.class_names(statistic)
    shown = request.panels(lambda attribute, name: panels.values(report, attribute, name, statistic), classes)
    samples = [panels.grouped_of(report, panel) for panel in shown]
    rows.draw_distributions(request.sheet, shown, _columns(classes), samples, means[statistic])


def _curves(request: _Request) -> None:
    """A kind that the task brings."""
    report = request.report
    own = panels.task_plots(report)[request.kind]
    plot: CurvePlot | None = own
    if request.statistic not in (None, own.statistic.name):
        plot = own.of(panels.statistic_of(report, request.statistic_or("")))
    if plot is None:
        raise ValueError(f"statistic={request.statistic!r} is for other kinds of plot, not for {request.kind!r}.")
    if reason := plot.why_unavailable(panels.samples_of(report, None)):
        raise ValueError(f"kind={request.kind!r} cannot be drawn: {reason}.")
    classes = request.class_names(plot.statistic.name)
    shown = request.panels(lambda a, name: panels.measured(report, a, name, plot.statistic), classes, len(COLOURS))
    columns = _columns(classes if len(classes) > 1 else shown)
    draw_curves(request.sheet, [panels.chart(report, plot, panel) for panel in shown], columns)


def _heatmap(request: _Request) -> None:
    report, pair = request.report, request.attributes
    if len(set(pair)) != 2 or len(pair) != 2:
        raise ValueError(f"A heat map needs two attributes, as in attribute=('sex', 'age'), but has {pair!r}.")
    statistic = request.statistic_or(report.main[0])
    classes = request.class_names(statistic)
    shown = [replace(crossed(report, pair, name, statistic), attribute=" and ".join(pair)) for name in classes]
    draw_heatmap(request.sheet, shown, _columns(classes), report, pair, request.max_groups or _MOST_CELLS_ON_A_SIDE)


_KINDS = {
    "groups": _groups,
    "contrasts": _contrasts,
    "distribution": _distribution,
    "dice": _distribution,
    "heatmap": _heatmap,
}


def _columns(in_a_row: Sequence[object]) -> int:
    return 2 if len(in_a_row) == 4 else min(len(in_a_row), 3)
