"""A report as one HTML page."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from torchfair._report import explanation, glossary, text
from torchfair._report.aggregates import Aggregates
from torchfair._report.build import ByMetric
from torchfair._report.claims import Claims
from torchfair._report.contrasts import Standardised
from torchfair._report.evidence import Kind
from torchfair._report.html.tables import Tables
from torchfair._report.methods import Methods
from torchfair._report.plots.panels import Panels
from torchfair._report.verdicts import Checks

_MOST_CLASSES_PICTURED = 6
_MOST_PARAGRAPHS = 4
_SAMPLES = "The number of samples, whatever their weights."
_PREVALENCE = "Cases over n. Accuracy, PPV, NPV and the rate of positive decisions move with it, even for a fair model."


class Card(NamedTuple):
    """What one attribute shows."""

    attribute: str
    status: str
    title: str
    paragraphs: list[str]
    folded: list[str]  # further ones
    outside: list[str]  # the titles of its metrics that are outside their bands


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
    environment.filters |= {"figure": text.figure, "capitalised": text.capitalised, "percent": text.percent}
    environment.filters["note"] = explanation.note
    return environment.get_template("page.html.j2")


def render(
    source: Panels,
    intervals: ByMetric,
    verdicts: Checks,
    confidence: float,
    whole_page: bool,
    standardised: Standardised | None,
) -> str:
    """Without `whole_page`, only the element that holds the report, for a notebook."""
    report, claims = source.report, Claims(source.evidence)
    classes = {attribute: _classes_by_interest(source, attribute) for attribute in report.attributes}
    pictures = _pictures(source, {attribute: names[:_MOST_CLASSES_PICTURED] for attribute, names in classes.items()})
    title, *reading = text.heading(report)
    return _template().render(
        whole_page=whole_page,
        title=title,
        reading=reading,
        report=report,
        evidence=source.evidence,
        headline=claims.headline(),
        cards=[_card(claims, attribute, verdicts) for attribute in report.attributes],
        tally=explanation.tally(verdicts.values()),
        sections=[
            _section(source, name, classes[name], pictures.get(name), intervals, standardised)
            for name in report.attributes
        ],
        most_pictured=_MOST_CLASSES_PICTURED,
        class_nouns=text.class_noun(report.options),
        intervals=intervals,
        verdicts=verdicts,
        confidence=confidence,
        methods=Methods(source.evidence),
        glossary=_definitions(report),
    )


def _card(claims: Claims, attribute: str, verdicts: Checks) -> Card:
    outside = [
        metric["title"]
        for metric in claims.report.data["findings"]
        if metric["attribute"] == attribute
        and (check := verdicts.get((attribute, metric["metric"])))
        and check.verdict == "outside"
    ]
    paragraphs, shown = claims.about(attribute), _MOST_PARAGRAPHS
    if len(paragraphs) > shown:
        findings = sum(each.kind is not Kind.BY_PREVALENCE for each in claims.evidence.of(attribute))
        shown = max(1, min(findings, shown))
    status, title = _status(claims, attribute), claims.title(attribute)
    return Card(attribute, status, title, paragraphs[:shown], paragraphs[shown:], outside)


def _status(claims: Claims, attribute: str) -> str:
    leading = claims.leading(claims.evidence.of(attribute))
    if leading is not None and leading.kind is Kind.WORSE:
        return "a group does worse"
    if leading is not None:
        return "groups differ"
    if claims.evidence.is_tested(attribute):
        return "none found"
    return "not tested"


def _classes_by_interest(source: Panels, attribute: str) -> list[str]:
    """Those of the findings, strongest first, and then those with the widest gaps."""
    report = source.report
    names = [name for name in report.parts if name is not None]
    found = [each.class_name for each in source.evidence.of(attribute) if each.kind is not Kind.BY_PREVALENCE]
    widest = sorted(names, key=lambda name: -source.saved(attribute, name, report.main[0]).gap)
    return [name for name in dict.fromkeys([*found, *widest]) if name is not None]


def _pictures(source: Panels, classes: dict[str, list[str]]) -> Mapping[str, Any]:
    try:
        from torchfair._report.html.pictures import pictures
    except ImportError:
        return {}
    return pictures(source, classes)


def _section(
    source: Panels,
    attribute: str,
    classes: list[str],
    drawn: Any,
    intervals: ByMetric,
    standardised: Standardised | None,
) -> dict[str, Any]:
    metrics = [metric for metric in source.report.data["findings"] if metric["attribute"] == attribute]
    rows = [intervals.get((attribute, metric["metric"])) for metric in metrics if not metric["reason"]]
    tables = Tables(source, attribute, classes)
    return {
        "attribute": attribute,
        "pictures": drawn,
        "groups": tables.of_groups(),
        "contrasts": tables.of_contrasts(),
        "standardised": standardised and tables.of_standardised(standardised),
        "further": tables.of_other_statistics(),
        "metrics": metrics,
        "no_interval": list(dict.fromkeys(row["reason"] for row in rows if row and row["low"] is None)),
    }


def _definitions(report: Aggregates) -> dict[str, str | None]:
    if not report.attributes:
        return {}
    meanings: dict[str, str | None] = {"n": _SAMPLES}
    if report.has_cases:
        meanings |= {"Cases": report.glossary[glossary.CASES].description, "Prevalence": _PREVALENCE}
    for name in dict.fromkeys([*report.main, *report.titles, *report.other_counts]):
        meanings[text.capitalised(report.glossary[name].title)] = report.glossary[name].description
    for metric in report.data["findings"]:
        meaning, title = glossary.meaning_of_saved(metric, report.options), text.capitalised(metric["title"])
        if meanings.get(title) not in (None, meaning):  # only some attributes have a privileged group
            title += f" by {metric['attribute']}"
        meanings[title] = meaning
    return {title: meaning for title, meaning in meanings.items() if meaning}
