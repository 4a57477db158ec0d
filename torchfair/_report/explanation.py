"""A report's checks in plain sentences, and the whole of `explain()`."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from torchfair._errors import listed
from torchfair._report import text
from torchfair._report.aggregates import Aggregates
from torchfair._report.build import ByMetric, Row
from torchfair._report.claims import Claims
from torchfair._report.evidence import Evidence
from torchfair._report.glossary import is_built_in
from torchfair._report.verdicts import Check, Checks, Doubt

_NOTHING_CHECKED = "No metric here has a band, so nothing was checked. Pass bands={metric: limit} to check one."
_DOUBTS = {
    Doubt.NO_VALUE: "it has no value",
    Doubt.SAME_DECISION: "everyone gets the same decision, which is not evidence of fairness",
    Doubt.NO_EVIDENCE: "the groups could not have differed, which is not evidence of fairness",
    Doubt.NOT_SAVED: "there is no interval, as the report was saved without one (call intervals() before saving)",
    Doubt.NO_INTERVAL: "there is no interval",
    Doubt.CROSSES_EDGE: "the interval is partly inside the band and partly outside",
    Doubt.GROUP_WITHOUT_VALUE: "the groups that were compared are within the band, but not all could be",
}
_MOST_NAMED = 20


def explain(report: Aggregates, intervals: ByMetric, checks: Checks, confidence: float) -> str:
    claims = Claims(Evidence(report))
    lines = [" ".join(claims.headline()), ""]
    for attribute in report.attributes:
        lines += _listed(f"By {attribute}:", claims.about(attribute))
    for attribute in report.attributes:
        paragraphs = [
            _paragraph(report, metric, intervals.get(_key(metric)), checks.get(_key(metric)), confidence)
            for metric in report.data["findings"]
            if metric["attribute"] == attribute and (_key(metric) in checks or not is_built_in(metric))
        ]
        lines += _listed(f"Metrics by {attribute}:", paragraphs)
    lines += _listed("Keep in mind:", [*text.favourable_class(report), *report.data["warnings"]])
    return "\n".join(map(text.printable, [*lines, tally(checks.values())]))


def _listed(heading: str, paragraphs: Sequence[str]) -> list[str]:
    if not paragraphs:
        return []
    return [heading, *(f"- {paragraph}" for paragraph in paragraphs), ""]


def _key(metric: Row) -> tuple[str, str]:
    return metric["attribute"], metric["metric"]


def _paragraph(report: Aggregates, metric: Row, interval: Row | None, check: Check | None, confidence: float) -> str:
    """A metric and its check. It names no group, since the ends of a gap may be anyone by luck."""
    if metric["reason"]:
        return f"The {metric['title']} is undefined: {metric['reason']}."
    if check is not None and check.class_name is not None:
        return f"{text.capitalised(metric['title'])}: {_uncapitalised(judgement(check))}"
    decimals = text.decimals_for([metric["value"], (interval or {}).get("high")])
    sentence = f"The {metric['title']} is {text.number(metric['value'], decimals)}"
    if interval and (ends := text.interval(interval["low"], interval["high"], decimals)):
        sentence += f" ({text.percent(confidence)} interval {ends})"
    if len(report.classes) > 1:
        sentence += f" over all {text.class_noun(report.options)[1]}"
    if check is None:
        return f"{sentence}."
    return f"{sentence}. {judgement(check)}"


def _uncapitalised(sentence: str) -> str:
    return sentence[:1].lower() + sentence[1:]


def judgement(check: Check) -> str:
    band = f"the band {check.band.low:g} to {check.band.high:g}"
    sentence = f"It is {check.verdict} {band}"
    if check.doubt:
        sentence = f"The check against {band} is {check.verdict}"
    if details := note(check):
        return f"{sentence}. {text.capitalised(details)}."
    return f"{sentence}."


def note(check: Check) -> str | None:
    """What a verdict rests on, where that is not simply the metric's interval, and what it leaves out."""
    clauses = [_basis(check), _doubt(check)]
    for lead, names in (
        ("also outside in", check.also_outside),
        ("undefined in", check.undefined_classes),
        ("left out for lack of a value:", check.without_value),
        ("left out by min_group_size:", check.too_small),
    ):
        if names:
            clauses.append(f"{lead} {listed(names, _MOST_NAMED)}")
    return "; ".join(filter(None, clauses)) or None


def _basis(check: Check) -> str:
    if check.class_name is None and check.unsigned:
        return f"without its signs it is {_figures(check)}"
    if check.class_name is None:
        return ""
    basis = f'the class "{check.class_name}" decides'
    if check.value is not None:
        basis += f", at {_figures(check)}"
    if check.unsigned:
        basis += " without its signs"
    return basis


def _figures(check: Check) -> str:
    if check.low is None or check.high is None:
        return text.number(check.value)
    interval = f"{check.low:.3f} to {check.high:.3f}"
    if check.joint:
        interval += ", allowing for the number of classes"
    return f"{text.number(check.value)} ({interval})"


def _doubt(check: Check) -> str:
    if check.doubt is None:
        return ""
    if check.reason:
        return f"{_DOUBTS[check.doubt]}, as {check.reason}"
    return _DOUBTS[check.doubt]


def tally(checks: Collection[Check]) -> str:
    if not checks:
        return _NOTHING_CHECKED
    counts = Counter(check.verdict for check in checks)
    passes = f"{counts['within']} of {len(checks)} checks pass"
    others = [f"{counts[verdict]} {verdict}" for verdict in ("outside", "inconclusive", "undefined") if counts[verdict]]
    if others:
        return f"{passes}; {', '.join(others)}."
    return f"{passes}."


def objections(findings: Sequence[Mapping[str, object]], checks: Checks, required: Iterable[str]) -> list[str]:
    """Why a report does not pass a gate; nothing if it does. `required` names the metrics that were given a band."""
    held = {finding["metric"] for finding in findings}
    lines = [
        f"- {metric} has a band, but the report does not hold it. Add it to metrics=, or take it out of bands."
        for metric in required
        if metric not in held
    ]
    for (attribute, metric), check in checks.items():
        if check.verdict == "within":
            continue
        subject = f"{attribute}/{metric}"
        if check.value is not None and not _basis(check):
            subject += f" is {_figures(check)}"
        lines.append(f"- {subject}. {judgement(check)}")
    if not findings:
        return ["The report has no fairness metrics or no samples, so nothing was checked."]
    if lines or not checks:
        return [tally(checks.values()), *lines]
    return []
