"""Findings in plain sentences. The page, `explain()` and the printed tables all take theirs from here."""

from collections.abc import Collection, Iterable, Sequence
from typing import final

from torchfair._errors import counted
from torchfair._report import text
from torchfair._report.evidence import Evidence, Finding, Kind, Margin, Side
from torchfair._report.glossary import CASES

NOT_SAVED = "This report was saved without its contrasts, so no difference between groups was tested."
_NO_GROUPS = "No groups were compared."
_NOT_EQUAL = "That does not show that the groups are equal."
_CAVEATS = {
    Kind.BY_PREVALENCE: "Unequal prevalence alone can cause such a difference.",
    Kind.DIFFERENT: "The report does not judge either direction of this figure as worse.",
}
_MOST_FINDINGS = 8  # of an attribute, beside the strongest of each class
_MOST_CLASSES = 12  # that each get a sentence although nothing was found


@final
class Claims:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.report = evidence, evidence.report
        self._classes = text.class_noun(self.report.options)[1]

    def headline(self) -> list[str]:
        """The strongest finding and what else there is; or that there is none, and what is still possible."""
        evidence = self.evidence
        if not self.report.attributes:
            return [_NO_GROUPS]
        if not evidence.is_saved:
            return [NOT_SAVED]
        leading, quiet = self.leading(evidence.findings), list(filter(self._is_quiet, self.report.attributes))
        sentences = []
        if leading is not None:
            sentences.append(f"By {leading.attribute}, {self.claim(leading)}, by more than chance.")
            sentences += _caveat(leading) + self._also_worse(leading)
        if quiet:
            sentences.append(f"By {text.joined(quiet)}, {self._none_found(quiet)}.")
        if quiet and leading is None:
            sentences += [_NOT_EQUAL, self._still_possible(evidence.margins(quiet, evidence.classes))]
        if any(map(evidence.untested, quiet)):
            sentences.append("Some groups or statistics could not be tested.")
        return sentences + self._without_tests()

    def _is_quiet(self, attribute: str) -> bool:
        """Whether it was tested, and nothing was found of what the report can show."""
        findings = self.evidence.of(attribute)
        if self.evidence.can_show_worse:
            findings = [each for each in findings if each.kind is Kind.WORSE]
        return self.evidence.is_tested(attribute) and not findings

    def _also_worse(self, leading: Finding) -> list[str]:
        worse = [each for each in self.evidence.findings if each.kind is Kind.WORSE]
        classes = {each.class_name for each in worse if each.attribute == leading.attribute} - {leading.class_name}
        attributes = {each.attribute for each in worse} - {leading.attribute}
        places = []
        if classes := classes - {None}:
            places.append(f"in {text.quoted((name for name in self.report.classes if name in classes), 6)}")
        if attributes:
            places.append(f"by {text.joined(name for name in self.report.attributes if name in attributes)}")
        if not places:
            return []
        return [f"A group also does worse {', and '.join(places)}."]

    def _without_tests(self) -> list[str]:
        evidence, sentences = self.evidence, []
        no_evidence = list(filter(evidence.uninformative, self.report.attributes))
        if no_evidence:
            sentences.append(f"By {text.joined(no_evidence)}, {self._no_evidence(no_evidence[0])}.")
        others = [name for name in self.report.attributes if not (name in no_evidence or evidence.is_tested(name))]
        if untested := [name for name in others if not self.leading(evidence.of(name))]:
            sentences.append(f"By {text.joined(untested)}, {self._no_test(untested)}.")
        return sentences

    def _no_test(self, attributes: Sequence[str]) -> str:
        if any(map(self.evidence.of, attributes)):
            return f"no difference in {self._any_of(self.evidence.telling)} could be tested"
        return "no difference could be tested"

    def _any_of(self, statistics: Iterable[str]) -> str:
        return text.joined((self.report.titles[name] for name in statistics), last="or")

    def leading(self, findings: Sequence[Finding]) -> Finding | None:
        """The strongest. One that may only reflect prevalence leads only where nothing else was measured."""
        if not findings or (findings[0].kind is Kind.BY_PREVALENCE and self.evidence.can_show_worse):
            return None
        return findings[0]

    def title(self, attribute: str) -> str:
        """What an attribute shows, in a line."""
        evidence = self.evidence
        if not evidence.is_saved:
            return "Not tested"
        if leading := self.leading(evidence.of(attribute)):
            return text.capitalised(self.claim(leading))
        if evidence.is_tested(attribute):
            return text.capitalised(self._none_found([attribute]))
        if evidence.uninformative(attribute):
            return "No evidence either way"
        return text.capitalised(self._no_test([attribute]))

    def about(self, attribute: str) -> list[str]:
        """A paragraph for each finding, and for what was not found. The first is about the title."""
        evidence = self.evidence
        if not evidence.is_saved:
            return self._observed(attribute)
        findings = evidence.of(attribute)
        plain = [each for each in findings if each.kind is not Kind.BY_PREVALENCE or not evidence.can_show_worse]
        paragraphs = self.told(plain)
        paragraphs += self._not_found(attribute, findings)
        paragraphs += self._by_prevalence([each for each in findings if each not in plain])
        if evidence.uninformative(attribute):
            paragraphs.append(f"{text.capitalised(self._no_evidence(attribute))}.")
        return paragraphs + self._untested(attribute)

    def told(self, findings: Sequence[Finding]) -> list[str]:
        """The strongest of these findings, and that of each class."""
        shown, classes = [], set()
        for position, finding in enumerate(findings):
            if position < _MOST_FINDINGS or finding.class_name not in classes:
                shown.append(finding)
            classes.add(finding.class_name)
        paragraphs, kinds = [], set()
        for finding in shown:
            paragraphs.append(self.sentence(finding))
            if finding.kind not in kinds:
                paragraphs[-1] = " ".join([paragraphs[-1], *_caveat(finding)])
            kinds.add(finding.kind)
        if len(findings) > len(shown):
            paragraphs.append(f"This leaves out {counted(len(findings) - len(shown), 'weaker finding')}.")
        return paragraphs

    def claim(self, finding: Finding) -> str:
        direction = _direction(finding.difference)
        subject, other = (self._name(finding, side) for side in (finding.subject, finding.other))
        return f"{self._subject(finding)} is {direction} for {subject} than for {other}"

    def _name(self, finding: Finding, side: Side) -> str:
        if side.group is not None:
            return f'"{side.group}"'
        if self.report.glossary[finding.statistic].compares_pairs:
            return "the other groups on average"
        return "the other groups"

    def sentence(self, finding: Finding) -> str:
        """With its counts, its interval and its test."""
        decimals = text.decimals_for([finding.difference])
        subject, other = (self._side(finding, side, decimals) for side in (finding.subject, finding.other))
        nearest, furthest = sorted([abs(finding.low), abs(finding.high)])
        interval = text.interval(nearest, furthest, text.decimals_for([min(nearest * 10, abs(finding.difference))]))
        sentence = (
            f"{text.capitalised(self._subject(finding))} is {text.number(abs(finding.difference), decimals)} "
            f"{_direction(finding.difference)} for {subject} than for {other}: "
            f"{text.percent(self.evidence.confidence)} interval {interval}, adjusted {self._p(finding.adjusted_p)}."
        )
        for mirror in self.evidence.mirrors(finding):
            values = (text.number(side.value, decimals) for side in (mirror.subject, mirror.other))
            sentence += f" The {self.report.titles[mirror.statistic]} is {' against '.join(values)}."
        return sentence

    def _p(self, p_value: float) -> str:
        if p_value < 0.001:
            return "p < 0.001"
        if round(p_value, 3) >= round(1 - self.evidence.confidence, 12):
            return f"p < {1 - self.evidence.confidence:g}"
        return f"p = {p_value:.3f}"

    def _subject(self, finding: Finding) -> str:
        subject = f"the {self.report.titles[finding.statistic]}"
        if finding.class_name is not None:
            return f'in "{finding.class_name}", {subject}'
        if len(self.evidence.classes) > 1:
            return f"averaged over the {self._classes}, {subject}"
        return subject

    def _side(self, finding: Finding, side: Side, decimals: int) -> str:
        figures = [text.number(side.value, decimals)]
        if finding.class_name is not None or len(self.evidence.classes) == 1:
            figures += self._counts(finding, side)
        return f"{self._name(finding, side)} ({', '.join(figures)})"

    def _counts(self, finding: Finding, side: Side) -> list[str]:
        if side.n is None:
            return []
        if side.events is not None:
            return [f"{side.events:,} of {side.n:,}"]
        rows = [row for row in self.report.rows(finding.attribute, finding.class_name) if row.get(CASES) is not None]
        if side.group is None:
            rows = [row for row in rows if row["group"] != finding.subject.group]
        else:
            rows = [row for row in rows if row["group"] == side.group]
        swapped = self.report.options.get("favorable_outcome") == 0  # and so is what counts as a case
        if swapped or sum(row["n"] for row in rows) != side.n:
            return [f"n={side.n:,}"]
        return [f"n={side.n:,}", f"cases={sum(row[CASES] for row in rows):,}"]

    def _none_found(self, attributes: Sequence[str]) -> str:
        """With the statistics that were tested, since others may differ."""
        if not self.evidence.can_show_worse:
            return self._nobody(attributes)
        margins = self.evidence.margins(attributes, self.evidence.classes)
        return f"{self._nobody(attributes)} in {self._any_of(each.statistic for each in margins)}"

    def _nobody(self, attributes: Sequence[str]) -> str:
        if not self.evidence.can_show_worse:
            return "no difference between groups was found"
        if any(each.kind is Kind.BETTER for attribute in attributes for each in self.evidence.of(attribute)):
            return "no single group was found to do worse"
        return "no group was found to do worse"

    def _not_found(self, attribute: str, findings: Sequence[Finding]) -> list[str]:
        """What is still possible in the classes where nothing was found."""
        evidence = self.evidence
        if evidence.can_show_worse:
            findings = [each for each in findings if each.kind <= Kind.BETTER]
        found = {each.class_name for each in findings}
        quiet = [name for name in evidence.classes if name not in found and evidence.margins([attribute], [name])]
        batches = [[name] for name in quiet]
        if len(quiet) > _MOST_CLASSES:
            batches = [quiet]
        elif len(quiet) > 1 and not found:
            batches.insert(0, quiet)
        paragraphs = []
        for classes in batches:
            lead = text.capitalised(self._in(classes, found) + self._nobody([attribute]))
            margins = evidence.margins([attribute], classes)
            paragraphs.append(f"{lead}. {self._still_possible(margins, attribute, classes)}")
        return paragraphs

    def _in(self, classes: Sequence[str | None], with_findings: Collection[str | None]) -> str:
        if classes == [None]:
            return ""
        where = text.quoted(classes)
        if len(classes) == len(self.evidence.classes):
            where = f"each of the {len(classes)} {self._classes}"
        if None in with_findings:  # the mean over the classes shows what this one does not
            return f"in {where} on its own, "
        return f"in {where}, "

    def _still_possible(
        self, margins: Sequence[Margin], attribute: str | None = None, classes: Sequence[str | None] = ()
    ) -> str:
        """The attribute and a single class are named only if the reader does not know them yet."""
        phrases = []
        for margin in margins:
            where = f'"{margin.group}"'
            if attribute is None and len(self.report.attributes) > 1:
                where = f"{margin.attribute} {where}"
            if margin.class_name is not None and len(classes) != 1:
                where += f' in "{margin.class_name}"'
            size = text.number(margin.size, text.decimals_for([margin.size]))
            phrases.append(f"{size} in {self.report.titles[margin.statistic]} ({where})")
        if self.evidence.can_show_worse:
            return f"A group could still be behind by up to {text.joined(phrases)}."
        return f"A group could still differ by up to {text.joined(phrases)}."

    def _by_prevalence(self, findings: Sequence[Finding]) -> list[str]:
        """The strongest, and the names of the rest. Calibration, which has no better direction, is told apart."""
        undirected = [each for each in findings if self.report.glossary[each.statistic].higher_is_better is None]
        paragraphs = []
        for alike in filter(None, [undirected, [each for each in findings if each not in undirected]]):
            sentences = [self.sentence(alike[0]), *_caveat(alike[0])]
            if others := list(dict.fromkeys(self.report.titles[each.statistic] for each in alike))[1:]:
                sentences.append(f"There are such differences in {text.joined(others)} too.")
            paragraphs.append(" ".join(sentences))
        return paragraphs

    def _no_evidence(self, attribute: str) -> str:
        if any(self.report.glossary[name].reads_decisions for name in self.evidence.uninformative(attribute)):
            return "everyone gets the same decision, so equal rates are not evidence of fairness"
        return "the groups could not have differed, so equal values are not evidence of fairness"

    def _untested(self, attribute: str) -> list[str]:
        rows = self.evidence.untested(attribute)
        if not self.evidence.is_tested(attribute):
            return [f"{text.capitalised(self._no_test([attribute]))}: {row['reason']}." for row in rows[:1]]
        by_reason: dict[str, list[dict[str, str]]] = {}
        for row in rows:
            by_reason.setdefault(row["reason"], []).append(row)
        lead, paragraphs = "Not tested", []
        if len(self.evidence.classes) > 1:
            lead += f", in some {self._classes}"
        for reason, alike in by_reason.items():
            titles = text.joined(dict.fromkeys(self.report.titles[row["statistic"]] for row in alike))
            groups = text.quoted(dict.fromkeys(row["group"] for row in alike))
            paragraphs.append(f"{lead}: the {titles} of {groups} ({reason}).")
        return paragraphs

    def _observed(self, attribute: str) -> list[str]:
        """The range of the first statistic, for a report that has no tests."""
        statistic, paragraphs = self.report.main[0], []
        for class_name in self.evidence.classes[:_MOST_CLASSES]:
            rows = [row for row in self.report.rows(attribute, class_name) if row[statistic] is not None]
            rows.sort(key=lambda row: row[statistic])
            if not rows or rows[0][statistic] == rows[-1][statistic]:
                continue
            decimals = text.decimals_for([rows[-1][statistic] - rows[0][statistic]])
            lowest, highest = (
                f'"{row["group"]}" ({text.number(row[statistic], decimals)})' for row in (rows[0], rows[-1])
            )
            subject = self.report.titles[statistic]
            if class_name is not None:
                subject += f' in "{class_name}"'
            observed = f"In these samples the {subject} is lower for {lowest} than for {highest}."
            paragraphs.append(f"{observed} That was not tested, and may be chance.")
        return paragraphs


def _caveat(finding: Finding) -> list[str]:
    if finding.kind in _CAVEATS:
        return [_CAVEATS[finding.kind]]
    return []


def _direction(difference: float) -> str:
    if difference > 0:
        return "higher"
    return "lower"
