"""A report's findings in plain sentences."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from torchfair._catalog import DEFINITIONS
from torchfair._errors import listed
from torchfair._report import text
from torchfair._report.build import ByMetric, Row
from torchfair._report.verdicts import Check, Checks, Doubt

HEADLINES = ("auc_gap", "dice_gap")
_NOTHING_CHECKED = "No metric here has a band, so nothing was checked. Pass bands={metric: limit} to check one."
_DOUBTS = {
    Doubt.NO_VALUE: "it has no value",
    Doubt.SAME_DECISION: "everyone gets the same decision, which is not evidence of fairness",
    Doubt.NOT_SAVED: "there is no interval, as the report was saved without one (call intervals() before saving)",
    Doubt.NO_INTERVAL: "there is no interval",
    Doubt.CROSSES_EDGE: "the interval is partly inside the band and partly outside",
    Doubt.GROUP_WITHOUT_VALUE: "the groups that were compared are within the band, but not all could be",
}
_MOST_NAMED = 20


def sentences(
    findings: Sequence[Row],
    intervals: ByMetric,
    verdicts: Checks,
    confidence: float,
) -> dict[str, list[str]]:
    """A paragraph for each finding worth telling, by attribute."""
    told = [
        finding
        for finding in findings
        if _key(finding) in verdicts or finding["metric"] in HEADLINES or finding["metric"] not in DEFINITIONS
    ]
    paragraphs: dict[str, list[str]] = {}
    for finding in told or findings:
        told_as = paragraph(finding, intervals.get(_key(finding)), verdicts.get(_key(finding)), confidence)
        paragraphs.setdefault(finding["attribute"], []).append(told_as)
    return paragraphs


def _key(finding: Row) -> tuple[str, str]:
    return finding["attribute"], finding["metric"]


def paragraph(finding: Row, interval: Row | None, verdict: Check | None, confidence: float) -> str:
    if finding["reason"]:
        return f"The {finding['title']} is undefined: {finding['reason']}."
    spread = ""
    if interval and None not in (interval["low"], interval["high"]):
        spread = f" ({100 * confidence:g}% interval {interval['low']:.3f} to {interval['high']:.3f})"
    parts = [f"The {finding['title']} is {finding['value']:.3f}{spread}."]
    parts += [_who(extremes, finding) for extremes in finding["extremes"]]
    if interval and not finding["uninformative"]:
        parts.append(_chance(interval, confidence))
    if verdict:
        parts.append(judgement(verdict))
    return " ".join(filter(None, parts))


def _who(extremes: Row, finding: Row) -> str:
    worst, best = extremes["worst"], extremes["best"]
    subject = f"The {extremes['title']}"
    if finding["class"] is not None:
        subject = f'In the worst class, "{finding["class"]}", the {extremes["title"]}'
    difference = worst["value"] - best["value"]
    if not difference:
        return f"{subject} is {worst['value']:.3f} in every group."
    direction = "lower"
    if difference > 0:
        direction = "higher"
    return (
        f"{subject} is {abs(difference):.3f} {direction} "
        f"for {_name(worst, finding)} ({worst['value']:.3f}, n={worst['n']:,}) "
        f"than for {_name(best, finding)} ({best['value']:.3f}, n={best['n']:,})."
    )


def _name(end: Row, finding: Row) -> str:
    if not finding["signed"]:
        return f'"{end["group"]}"'
    if end["group"] == "privileged":
        return "the privileged"
    return "everyone else"


def _chance(interval: Row, confidence: float) -> str:
    p_value, chance = interval["p_value"], interval["chance"]
    if p_value is None and interval["reason"]:
        return f"There is no test against chance: {interval['reason']}."
    if p_value is None:
        return ""
    shown = f"p = {text.p_value(interval)}".replace("= <", "<")
    if chance is not None:
        shown += f"; a fair model would show about {chance:.3f} at these group sizes"
    if p_value < 1 - confidence:
        return f"The groups differ by more than chance ({shown})."
    return f"Chance alone could explain the difference ({shown})."


def judgement(check: Check) -> str:
    band = f"the band {check.band.low:g} to {check.band.high:g}"
    sentence = f"It is {check.verdict} {band}"
    if check.doubt:
        sentence = f"The check against {band} is {check.verdict}"
    if details := note(check):
        return f"{sentence}. {details[0].upper()}{details[1:]}."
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
