"""`FairnessReport.plot`: from its arguments to panels, and from panels to a figure."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from torchfair._data.groups.grouping import require_integer
from torchfair._report.calibration import why_no_scores
from torchfair._report.plots import lines, rows
from torchfair._report.plots.figures import COLOURS, Plot, Sheet
from torchfair._report.plots.heatmap import crossed, draw_heatmap
from torchfair._report.plots.panels import Panel, Panels, chosen
from torchfair._stats.statistic import Statistic
from torchfair._tasks.classification.catalog import AUC, OBSERVED_EXPECTED

_MOST_ROWS, _MOST_CELLS_ON_A_SIDE, _MOST_CLASSES = 40, 15, 12

Names = str | Sequence[str] | None


class Curves(NamedTuple):
    draw: Callable[[Sheet, Sequence[Panel], int, Panels], None]
    statistic: Statistic  # a group has a curve if it has this


CURVES = {
    "roc": Curves(lines.draw_roc, AUC),
    "pr": Curves(lines.draw_precision_recall, AUC),
    "threshold": Curves(lines.draw_thresholds, AUC),
    "calibration": Curves(lines.draw_calibration, OBSERVED_EXPECTED),
}


class Layout(NamedTuple):
    panels: list[Panel]  # attribute by attribute
    classes: int
    note: str  # on the classes that are not shown


@dataclass(frozen=True)
class Request:
    """The arguments of `plot`, checked."""

    source: Panels
    kind: str
    named_attributes: list[str]
    statistic: str | None
    named_classes: list[str]
    groups: list[str] | None
    max_groups: int | None

    @property
    def attributes(self) -> list[str]:
        return self.named_attributes or self.source.report.attributes

    def statistic_or(self, default: str) -> str:
        if self.statistic is None:
            return default
        return self.source.report.statistic_named(self.statistic)

    def layout(self, make: Callable[[str, str | None], Panel], most_groups: int, each_class: bool = False) -> Layout:
        """A panel for each attribute and class, with the groups that were asked for."""
        layout = self.by_class(lambda name: [make(attribute, name) for attribute in self.attributes], each_class)
        panels = layout.panels
        if self.groups is not None:
            panels = [panel.only(self.groups) for panel in panels]
        limit = self.max_groups or len(self.groups or []) or most_groups
        return layout._replace(panels=[panel.at_most(limit) for panel in panels])

    def by_class(self, make: Callable[[str | None], list[Panel]], each_class: bool = False) -> Layout:
        report = self.source.report
        if not self.named_classes and report.has_whole and not each_class:
            return Layout(make(None), 1, "")
        each, note = [make(name) for name in self.named_classes or report.classes], ""
        if not self.named_classes and len(each) > _MOST_CLASSES:
            note = f"The {_MOST_CLASSES} of {len(each):,} classes with the widest gaps"
            each = sorted(each, key=lambda panels: -max(panel.gap for panel in panels))[:_MOST_CLASSES]
        return Layout([panel for panels in zip(*each, strict=True) for panel in panels], len(each), note)


def plot(
    source: Panels,
    kind: str,
    attribute: Names = None,
    statistic: str | None = None,
    class_name: Names = None,
    groups: Sequence[str] | None = None,
    max_groups: int | None = None,
    sheet: Sheet | None = None,
) -> Plot:
    draw, report = _KINDS[chosen("kind", kind, _KINDS)], source.report
    if max_groups is not None:
        require_integer("max_groups", max_groups, 2, None)
    if not report.attributes:
        raise ValueError("There is nothing to plot: the report has no samples.")
    attributes = _named("attribute", attribute, report.attributes)
    classes = _named("class_name", class_name, report.classes)
    request = Request(source, kind, attributes, statistic, classes, _as_list(groups), max_groups)
    if groups is not None and (len(request.attributes) > 1 or draw is _heatmap):
        raise ValueError("groups picks among one attribute's groups. Name the attribute, for any kind but 'heatmap'.")
    sheet = sheet or Sheet()
    return sheet.finish(draw(request, sheet).note)


def _groups(request: Request, sheet: Sheet) -> Layout:
    source = request.source
    statistic = request.statistic_or(source.report.main[0])
    layout = request.layout(lambda attribute, name: source.saved(attribute, name, statistic), _MOST_ROWS)
    rows.draw_groups(sheet, layout.panels, _columns(layout.classes))
    return layout


def _contrasts(request: Request, sheet: Sheet) -> Layout:
    source = request.source
    found = [each.statistic for each in source.evidence.findings if each.attribute in request.attributes]
    statistic = request.statistic_or([*found, *source.report.main][0])
    each_class = len(source.report.classes) > 1
    layout = request.layout(lambda a, name: source.differences(a, name, statistic), _MOST_ROWS, each_class)
    rows.draw_contrasts(sheet, layout.panels, _columns(layout.classes))
    return layout


def _distribution(request: Request, sheet: Sheet) -> Layout:
    source, glossary = request.source, request.source.report.glossary
    means = [name for name, entry in glossary.items() if entry.mean_of]
    if not means:
        raise ValueError(f"kind={request.kind!r} needs a segmentation report, or one of a regression or of scores.")
    of_the_kind = [name for name in means if glossary[name].mean_of == request.kind]
    statistic = source.statistic(chosen("statistic", request.statistic_or([*of_the_kind, *means][0]), means))
    layout = request.layout(lambda attribute, name: source.measured(attribute, name, statistic), _MOST_ROWS)
    rows.draw_distributions(sheet, layout.panels, _columns(layout.classes), source, statistic.columns[0])
    return layout


def _curves(request: Request, sheet: Sheet) -> Layout:
    source, (draw, statistic) = request.source, CURVES[request.kind]
    if request.statistic not in (None, statistic.name):
        raise ValueError(f"statistic is for pictures with a row or a cell for each group, not for {request.kind!r}.")
    if reason := why_no_scores(source.live, statistic.columns):
        raise ValueError(f"kind={request.kind!r} needs a classifier's scores and labels, but {reason}.")
    layout = request.layout(lambda attribute, name: source.measured(attribute, name, statistic), len(COLOURS))
    across = layout.classes
    if across == 1:
        across = len(layout.panels)
    draw(sheet, layout.panels, _columns(across), source)
    return layout


def _heatmap(request: Request, sheet: Sheet) -> Layout:
    source = request.source
    pair = request.named_attributes or request.attributes[:2]
    if len(set(pair)) != 2 or len(pair) != 2:
        raise ValueError(f"A heat map needs two attributes, as in attribute=('sex', 'age'), but has {pair!r}.")
    statistic = request.statistic_or(source.report.main[0])
    layout = request.by_class(lambda name: [crossed(source, pair, name, statistic)])
    limit = request.max_groups or _MOST_CELLS_ON_A_SIDE
    draw_heatmap(sheet, layout.panels, _columns(layout.classes), source.report, pair, limit)
    return layout


_KINDS = {
    "groups": _groups,
    "contrasts": _contrasts,
    **dict.fromkeys(CURVES, _curves),
    "distribution": _distribution,
    "dice": _distribution,
    "heatmap": _heatmap,
}


def _as_list(names: object) -> list[str] | None:
    if names is None:
        return None
    if isinstance(names, str) or not isinstance(names, Iterable):
        return [str(names)]
    return [str(name) for name in names]


def _named(argument: str, given: Names, known: list[str]) -> list[str]:
    return [chosen(argument, name, known) for name in _as_list(given) or []]


def _columns(panels: int) -> int:
    if panels == 4:
        return 2
    return min(panels, 3)
