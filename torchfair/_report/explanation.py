"""A report's findings in plain sentences."""

from collections import Counter
from collections.abc import Sequence

from torchfair._core.comparison import DEFINITIONS
from torchfair._report import text
from torchfair._report.build import ByMetric, Row

HEADLINES = ("auc_gap", "dice_gap")


def sentences(
    findings: Sequence[Row],
    intervals: ByMetric,
    verdicts: ByMetric,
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


def paragraph(finding: Row, interval: Row | None, verdict: Row | None, confidence: float) -> str:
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
        parts.append(_judgement(verdict, finding))
    return " ".join(filter(None, parts))


def _who(extremes: Row, finding: Row) -> str:
    def name(end: Row) -> str:
        if finding["signed"]:
            return "the privileged" if end["group"] == "privileged" else "everyone else"
        return f'"{end["group"]}"'

    worst, best = extremes["worst"], extremes["best"]
    lead = "The" if finding["class"] is None else f'In the worst class, "{finding["class"]}", the'
    difference = worst["value"] - best["value"]
    if not difference:
        return f"{lead} {extremes['title']} is {worst['value']:.3f} in every group."
    return (
        f"{lead} {extremes['title']} is {abs(difference):.3f} {'higher' if difference > 0 else 'lower'} "
        f"for {name(worst)} ({worst['value']:.3f}, n={worst['n']:,}) "
        f"than for {name(best)} ({best['value']:.3f}, n={best['n']:,})."
    )


def _chance(interval: Row, confidence: float) -> str:
    p_value, chance = interval["p_value"], interval["chance"]
    if p_value is None:
        return f"There is no test against chance: {interval['reason']}." if interval["reason"] else ""
    shown = f"p = {text.p_value(interval)}".replace("= <", "<")
    fair = "" if chance is None else f"; a fair model would show about {chance:.3f} at these group sizes"
    if p_value < 1 - confidence:
        return f"The groups differ by more than chance ({shown}{fair})."
    return f"Chance alone could explain the difference ({shown}{fair})."


def _judgement(verdict: Row, finding: Row) -> str:
    band = f"the band {verdict['band_low']:g} to {verdict['band_high']:g}"
    subject = "It" if verdict["value"] == finding["value"] else f"Without its signs it is {verdict['value']:.3f}, which"
    if verdict["verdict"] == "undefined":
        return f"The check is undefined: {verdict['note']}."
    if verdict["verdict"] == "inconclusive":
        return f"{subject} is outside {band}, but its interval reaches into the band, so the check is inconclusive."
    return f"{subject} is {verdict['verdict']} {band}" + (f" ({verdict['note']})." if verdict["note"] else ".")


def tally(verdicts: Sequence[Row]) -> str:
    if not verdicts:
        return "No metric here has a band, so nothing was checked. Pass bands={metric: limit} to check one."
    counts = Counter(row["verdict"] for row in verdicts)
    unsure = sum(row["verdict"] == "within" and (row["note"] or "").startswith("too little") for row in verdicts)
    passes = f"{counts['within']} of {len(verdicts)} checks pass" + (
        f" ({unsure} on too little data)" if unsure else ""
    )
    others = [f"{counts[verdict]} {verdict}" for verdict in ("outside", "inconclusive", "undefined") if counts[verdict]]
    return passes + (f"; {', '.join(others)}." if others else ".")
