"""What the page says first: who does worst, by how much, and whether that is more than chance."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from torchfair._errors import counted
from torchfair._report import explanation, text
from torchfair._report.build import ByMetric, Row
from torchfair._report.plots.panels import Panels, capitalised
from torchfair._report.verdicts import Check, Checks

_OPENINGS = {
    "more than chance": "By {attributes}, the {subject} differs between groups by more than chance.",
    "could be chance": "By {attributes}, chance could explain the differences in {subject}.",
    "not tested": "By {attributes}, the differences in {subject} have no test against chance.",
    "no evidence": "By {attributes}, everyone gets the same decision, which is not evidence of fairness.",
    "undefined": "By {attributes}, the {metric} is undefined.",
}


class Card(NamedTuple):
    """One attribute's headline finding."""

    finding: Row
    status: str  # a key of _OPENINGS
    subject: str
    claim: str
    paragraph: str
    outside: list[str]  # the titles of its metrics that are outside their bands
    worst_off: list[str]  # who does worst in each statistic that those are made of


def adjusted(intervals: ByMetric) -> ByMetric:
    """With each p-value multiplied by the number of attributes that its metric was tested on (Bonferroni)."""
    tests = Counter(metric for (_, metric), row in intervals.items() if row["p_value"] is not None)
    result = dict(intervals)
    for key, row in intervals.items():
        if row["p_value"] is not None:
            result[key] = row | {"p_value": min(1.0, row["p_value"] * tests[key[1]]), "tests": tests[key[1]]}
    return result


def cards(report: Panels, intervals: ByMetric, verdicts: Checks, confidence: float) -> list[Card]:
    findings, told = report.data["findings"], adjusted(intervals)
    if not findings:
        return []
    # The metric is picked by its name, never by its result, which would make its p-value too small.
    metric = min(findings, key=lambda f: (not f["extremes"], f["metric"] not in explanation.HEADLINES))["metric"]
    result = []
    for finding in (finding for finding in findings if finding["metric"] == metric):
        attribute = finding["attribute"]
        interval = told.get((attribute, metric))
        paragraph = explanation.paragraph(finding, interval, verdicts.get((attribute, metric)), confidence)
        status = _status(finding, interval, confidence)
        if status != _status(finding, alone := intervals.get((attribute, metric)), confidence) and alone:
            paragraph += f" That allows for looking at several attributes; taken alone, p = {alone['p_value']:.3f}."
        outside = [
            (other, check)
            for other in findings
            if other["attribute"] == attribute
            and (check := verdicts.get((attribute, other["metric"])))
            and check.verdict == "outside"
        ]
        claim = capitalised(finding["title"])
        if finding["extremes"]:
            claim = _claim(finding, text.widest(finding))
        card = Card(
            finding,
            status,
            _subject([finding]),
            claim,
            paragraph + _left_out(report, finding),
            [other["title"] for other, _ in outside],
            list(dict.fromkeys(_with_figures(other, check) for other, check in outside if other["extremes"])),
        )
        result.append(card)
    return result


def _status(finding: Row, interval: Row | None, confidence: float) -> str:
    if finding["reason"]:
        return "undefined"
    if finding["uninformative"]:
        return "no evidence"
    if interval is None or interval["p_value"] is None:
        return "not tested"
    if interval["p_value"] < 1 - confidence:
        return "more than chance"
    return "could be chance"


def _subject(findings: Sequence[Row]) -> str:
    titles = [ends["title"] for finding in findings for ends in finding["extremes"]]
    return " or ".join(dict.fromkeys(titles)) or findings[0]["title"]


def _with_figures(finding: Row, check: Check) -> str:
    if check.class_name != finding["class"]:  # the finding's groups are those of another class
        return f"{capitalised(finding['title'])}: {explanation.note(check)}."
    ends = text.widest(finding)
    worst, best = ends["worst"], ends["best"]
    return f'{_claim(finding, ends)}: {worst["value"]:.3f}, against {best["value"]:.3f} for "{best["group"]}".'


def _claim(finding: Row, widest: Row) -> str:
    difference = widest["worst"]["value"] - widest["best"]["value"]
    subject = widest["title"]
    if finding["class"] is not None:
        subject += f" for {finding['class']}"
    if not difference:
        return f"Every compared group has the same {subject}"
    if difference > 0:
        return f'"{widest["worst"]["group"]}" has the highest {subject}'
    return f'"{widest["worst"]["group"]}" has the lowest {subject}'


def _left_out(report: Panels, finding: Row) -> str:
    """The worst group may be one that was not compared."""
    if finding["signed"]:
        return ""
    panels = [report.saved(finding["attribute"], finding["class"], ends["statistic"]) for ends in finding["extremes"]]
    lacking = {point.group for panel in panels for point in panel.points if point.value is None}
    if not lacking:
        return ""
    return f" This leaves out {counted(len(lacking), 'group')} with no value."


def _and(words: Sequence[str]) -> str:
    if len(words) == 1:
        return words[0]
    return f"{', '.join(words[:-1])} and {words[-1]}"


def opening(cards: Sequence[Card]) -> list[str]:
    """Sentences on all the attributes at once, so that none is singled out for its p-value."""
    if not cards:
        return ["No groups were compared."]
    subject = _subject([card.finding for card in cards])
    sentences = [
        sentence.format(subject=subject, metric=cards[0].finding["title"], attributes=_and(attributes))
        for status, sentence in _OPENINGS.items()
        if (attributes := [card.finding["attribute"] for card in cards if card.status == status])
    ]
    # Equal AUCs can hide very unequal decisions, so a failed check comes before anything that reassures.
    if failing := [card.finding["attribute"] for card in cards if card.outside]:
        place = int(any(card.status == "more than chance" for card in cards))
        sentences.insert(place, f"By {_and(failing)}, the model fails at least one fairness check.")
    return sentences
