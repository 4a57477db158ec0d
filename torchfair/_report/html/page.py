"""A report as one HTML page."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from torchfair._report import explanation, text
from torchfair._report.build import ByMetric, Row
from torchfair._report.html import findings as page_findings
from torchfair._report.html import glossary as page_glossary
from torchfair._report.plots.panels import Panels, capitalised
from torchfair._report.verdicts import Checks

_MOST_GROUPS = 100
_MOST_CLASSES = 50
_MOST_CLASSES_PICTURED = 6
_COUNT_TITLES = {"n": "n", "n_empty": "empty masks"}


def _as_text(value: Any) -> Any:
    if isinstance(value, str) and not isinstance(value, Markup):
        return text.printable(value)
    return value


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: files("torchfair._report.html").joinpath(name).read_text("utf-8")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"number": text.number, "p_value": text.p_value, "capitalised": capitalised}
    environment.filters["note"] = explanation.note
    return environment.get_template("page.html.j2")


def render(report: Panels, intervals: ByMetric, verdicts: Checks, confidence: float, whole_page: bool) -> str:
    """Without `whole_page`, only the element that holds the report, for a notebook."""
    data, adjusted = report.data, page_findings.adjusted(intervals)
    cards = page_findings.cards(report, intervals, verdicts, confidence)
    pictures = _pictures(report, {card.finding["attribute"]: card.finding for card in cards})
    paragraphs = explanation.sentences(data["findings"], adjusted, verdicts, confidence)
    columns = {name: title for name, title in _COUNT_TITLES.items() if data["overall"].get(name) is not None}
    columns |= report.titles
    title, *reading = text.heading(data)
    return _template().render(
        whole_page=whole_page,
        title=title,
        reading=reading,
        data=data,
        report=report,
        opening=page_findings.opening(cards),
        tally=explanation.tally(verdicts.values()),
        cards=cards,
        sections=[_section(report, name, pictures.get(name), paragraphs, intervals) for name in report.attributes],
        columns=columns,
        most_pictured=_MOST_CLASSES_PICTURED,
        intervals=intervals,
        adjusted=adjusted,
        is_adjusted=len(cards) > 1 and any(row["p_value"] is not None for row in intervals.values()),
        verdicts=verdicts,
        confidence=confidence,
        glossary=_glossary(report, columns),
    )


def _pictures(report: Panels, headlines: dict[str, Row]) -> Mapping[str, Any]:
    try:
        from torchfair._report.html.pictures import pictures
    except ImportError:
        return {}
    return pictures(report, headlines, _MOST_CLASSES_PICTURED)


def _section(
    report: Panels, attribute: str, drawn: Any, paragraphs: dict[str, list[str]], intervals: ByMetric
) -> dict[str, Any]:
    rows, panel = report.rows("by_group", attribute), report.saved(attribute, None, report.headline)
    if len(rows) > _MOST_GROUPS:
        panel = panel.at_most(_MOST_GROUPS)
    findings = [finding for finding in report.data["findings"] if finding["attribute"] == attribute]
    reasons = [
        interval["reason"]
        for finding in findings
        if not finding["reason"] and (interval := intervals.get((attribute, finding["metric"]))) and interval["reason"]
    ]
    return {
        "attribute": attribute,
        "pictures": drawn,
        "groups": [rows[point.position] for point in panel.points],
        "note": panel.note,
        "findings": findings,
        "classes": [row for row in report.data["class_summary"] if row["attribute"] == attribute][:_MOST_CLASSES],
        "by_class": {
            (row["group"], row["class"]): row[report.headline]
            for row in report.data["by_class"]
            if row["attribute"] == attribute
        },
        "no_interval": list(dict.fromkeys(reasons)),
        "paragraphs": paragraphs.get(attribute, []),
    }


def _glossary(report: Panels, columns: dict[str, str]) -> dict[str, str]:
    if not report.attributes:
        return {}
    findings, options = report.data["findings"], report.data["metadata"]["options"]
    signed = {finding["metric"] for finding in findings if finding["signed"]}
    descriptions = {"n": page_glossary.SAMPLES} | {
        name: entry["description"] for name, entry in report.glossary.items()
    }
    return {title: descriptions[name] for name, title in columns.items()} | {
        finding["title"]: page_glossary.of_metric(finding, finding["metric"] in signed, options) for finding in findings
    }
