"""Which pictures a page has, as SVG."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from torchfair._report.calibration import why_no_scores
from torchfair._report.evidence import Kind
from torchfair._report.plots import kinds as plots
from torchfair._report.plots.page_sheet import PageSheet
from torchfair._report.plots.panels import Panels

_MOST_STATISTICS = 4
_MANY_GROUPS = 12  # beyond it, curves would show few of them, and a table serves better than more tall pictures


class Picture(NamedTuple):
    title: str
    width: float  # in points
    height: float
    elements: str
    has_curves: bool


def pictures(source: Panels, classes: dict[str, list[str]]) -> dict[str, list[Picture]]:
    """By attribute. `classes` holds those that are to be pictured for each."""
    sheet = PageSheet()
    result: dict[str, list[Picture]] = {attribute: [] for attribute in classes}
    for position, (attribute, drawn) in enumerate(result.items()):
        for kind, statistic, class_name in _wanted(source, attribute, classes[attribute]):
            figure, axes = plots.plot(source, kind, attribute, statistic, class_name, sheet=sheet)
            width, height = (round(72 * float(inches), 2) for inches in figure.get_size_inches())
            elements = sheet.svg_elements(salt=f"{position}-{len(drawn)}")
            drawn.append(Picture(axes.get_title().replace("\n", " "), width, height, elements, kind in plots.CURVES))
    return result


def _wanted(source: Panels, attribute: str, classes: Sequence[str]) -> Iterator[tuple[str, str | None, str | None]]:
    """(kind, statistic, class)."""
    report = source.report
    for name in classes:
        yield "groups", _statistics(source, attribute, name)[0], name
    has_many_groups = len(report.rows(attribute)) > _MANY_GROUPS
    statistics = _statistics(source, attribute, None)[:_MOST_STATISTICS]
    if has_many_groups:
        statistics = statistics[:1]
    if report.has_whole:
        for statistic in sorted(statistics, key=list(report.titles).index):
            yield "groups", statistic, None
    if source.source is None or has_many_groups:
        return
    first_class = next(iter(classes), None)
    for statistic in _statistics(source, attribute, first_class):
        if report.glossary[statistic].mean_of:
            yield "distribution", statistic, first_class
            break
    for kind in ("roc", "calibration"):
        columns = plots.CURVES[kind].statistic.columns
        is_measured = any(each.columns == columns for each in source.live.contents.statistics)
        if is_measured and not why_no_scores(source.live, columns):
            yield kind, None, first_class


def _statistics(source: Panels, attribute: str, class_name: str | None) -> list[str]:
    """Those of the findings, and then the main ones. One that follows prevalence only if there is no other."""
    report = source.report
    findings = [each for each in source.evidence.of(attribute) if each.class_name == class_name]
    found = [each.statistic for each in findings if each.kind is not Kind.BY_PREVALENCE]
    main = [name for name in report.main if not report.glossary[name].follows_prevalence]
    return list(dict.fromkeys([*found, *(main or report.main)]))
