"""Which pictures a page has, as SVG."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from torchfair._report.plots import kinds as plots
from torchfair._report.plots.page_sheet import PageSheet
from torchfair._report.plots.panels import Panels

_RATES = ("tpr", "fpr", "selection_rate")


class Picture(NamedTuple):
    title: str
    width: float  # in points
    height: float
    elements: str


def pictures(report: Panels, headlines: Mapping[str, dict[str, Any]], most_classes: int) -> dict[str, list[Picture]]:
    """By attribute. `headlines` holds each one's finding, whose statistic and class come first."""
    sheet = PageSheet()
    result: dict[str, list[Picture]] = {attribute: [] for attribute in report.attributes}
    for position, (attribute, drawn) in enumerate(result.items()):
        for kind, statistic, class_name in _wanted(report, attribute, headlines.get(attribute), most_classes):
            figure, axes = plots.plot(report, kind, attribute, statistic, class_name, sheet=sheet)
            width, height = (round(72 * float(inches), 2) for inches in figure.get_size_inches())
            elements = sheet.svg_elements(salt=f"{position}-{len(drawn)}")
            drawn.append(Picture(axes.get_title().replace("\n", " "), width, height, elements))
    return result


def _wanted(
    report: Panels, attribute: str, finding: dict[str, Any] | None, most_classes: int
) -> Iterator[tuple[str, str | None, str | None]]:
    """(kind, statistic, class)."""
    extremes, worst_class = [], None
    if finding:
        extremes, worst_class = finding["extremes"], finding["class"]
    told = [ends["statistic"] for ends in extremes] or [report.headline]
    if report.has_whole:
        for statistic in dict.fromkeys([*told, *(rate for rate in _RATES if rate in report.titles)]):
            yield "groups", statistic, None
    if report.source is not None and report.data["task"] == "segmentation":
        yield "dice", None, None
    gaps = {name: report.saved(attribute, name, told[0]).gap for name in report.classes}
    widest = sorted(gaps, key=lambda name: (name != worst_class, -gaps[name]))[:most_classes]
    for name in widest:
        yield "groups", told[0], name
    if report.source is not None:
        for kind, statistic in (("roc", "auc"), ("calibration", "ece")):
            if statistic in report.titles and not report.why_no_curves(statistic):
                yield kind, None, next(iter(widest), None)
