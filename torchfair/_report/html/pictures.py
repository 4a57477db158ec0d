"""Which pictures a page has, as SVG."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from torchfair._report.plots import kinds as plots
from torchfair._report.plots.figures import svg_elements
from torchfair._report.plots.panels import Panels

_RATES = ("tpr", "fpr", "selection_rate")


class Picture(NamedTuple):
    title: str
    width: float  # in points
    height: float
    elements: str


def pictures(report: Panels, attribute: str, finding: dict[str, Any] | None, most_classes: int) -> list[Picture]:
    """`finding` is the attribute's headline, whose statistic and class come first."""
    result = []
    for index, (kind, statistic, class_name) in enumerate(_wanted(report, attribute, finding, most_classes)):
        figure, axes = plots.plot(report, kind, attribute, statistic, class_name, for_browser=True)
        width, height = (round(72 * float(inches), 2) for inches in figure.get_size_inches())
        salt = f"{report.attributes.index(attribute)}-{index}"
        result.append(Picture(axes.get_title().replace("\n", " "), width, height, svg_elements(figure, salt)))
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
    if report.source is not None and not report.why_no_curves():
        for kind, statistic in (("roc", "auc"), ("calibration", "ece")):
            if statistic in report.titles:
                yield kind, None, next(iter(widest), None)
