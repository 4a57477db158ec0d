"""What a report's contrasts show. A `Finding` holds facts, and `claims` puts them into words.

Every comparison of a report is one family with one adjustment, so a fair model has a finding anywhere, of any kind, no
more often than the confidence allows.
"""

import math
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple, TypeVar, final

from torchfair._report.aggregates import Aggregates
from torchfair._report.build import ReportBuilder, Row
from torchfair._report.contrasts import rows_for_findings
from torchfair._stats.results import IntervalOptions

Item = TypeVar("Item")

_SAVED = (
    *("attribute", "group", "class", "statistic", "reference", "value", "reference_value", "difference", "low", "high"),
    *("p_value", "adjusted_p", "z", "test", "worse", "n", "reference_n", "events", "reference_events", "reason"),
)


class Kind(IntEnum):
    """In the order in which findings are told."""

    WORSE = 0
    BETTER = 1  # than several groups pooled, which says of none of them that it does worse
    DIFFERENT = 2  # in a statistic that has no better direction
    BY_PREVALENCE = 3  # in a statistic that differs with prevalence, even for a fair model


class Side(NamedTuple):
    group: str | None  # None for all the other groups pooled
    value: float
    n: int | None  # the samples that the statistic uses
    events: int | None  # a plain rate's numerator


@dataclass(frozen=True)
class Finding:
    """A difference that its own adjusted test shows. It is the subject's value minus the other's."""

    attribute: str
    class_name: str | None  # None for the only class, or for the mean over the classes
    statistic: str
    kind: Kind
    subject: Side
    other: Side
    difference: float
    low: float
    high: float
    adjusted_p: float
    z: float
    test: int  # shared by comparisons that mirror each other

    @property
    def rank(self) -> tuple[int, float, float]:
        """The strongest first. `z` has a ceiling, and past it the interval says how strong."""
        width = max(self.high - self.low, math.ulp(0))
        return self.kind, -self.z, -abs(self.difference) / width


class Margin(NamedTuple):
    """The largest shortfall that any interval allows, or without a better direction the largest difference."""

    statistic: str
    size: float
    attribute: str
    group: str
    class_name: str | None


def saved_family(source: ReportBuilder, options: IntervalOptions) -> list[Row]:
    return [{name: row[name] for name in _SAVED} for row in rows_for_findings(source, options)]


@final
class Evidence:
    def __init__(self, report: Aggregates) -> None:
        self.report = report
        table = report.table("family")
        self.is_saved = table is not None
        table = table or {"confidence": IntervalOptions().confidence, "rows": []}
        self.confidence: float = table["confidence"]
        self._all_rows: list[Row] = table["rows"]
        self._rows: dict[tuple[str, str | None], list[Row]] = {}
        for row in self._all_rows:
            self._rows.setdefault((row["attribute"], row["class"]), []).append(row)
        self.classes: list[str | None] = [None]
        """Those that are tested each on its own."""
        if len(report.classes) > 1:
            self.classes = list(report.classes)

    def rows(self, attribute: str, class_name: str | None) -> list[Row]:
        return self._rows.get((attribute, class_name), [])

    def is_shown(self, row: Row) -> bool:
        """Whether a comparison's adjusted test shows a difference."""
        return row["adjusted_p"] is not None and row["adjusted_p"] < 1 - self.confidence

    @property
    def tests(self) -> int:
        return len({row["test"] for row in self._all_rows} - {None})

    @cached_property
    def findings(self) -> list[Finding]:
        """Each once, and the strongest first."""
        found = _first_of_each(self._every_finding, lambda each: (each.test, each.class_name, each.statistic))
        found = [each for each in found if not self._is_a_mirror(each)]
        return _without_implied(found)

    @cached_property
    def _every_finding(self) -> list[Finding]:
        return sorted(map(self._finding, filter(self.is_shown, self._all_rows)), key=lambda each: each.rank)

    def of(self, attribute: str) -> list[Finding]:
        return [finding for finding in self.findings if finding.attribute == attribute]

    def worse_in(self, attribute: str, statistics: Collection[str]) -> Finding | None:
        """The strongest finding that a group does worse in one of these statistics."""
        found = (each for each in self._every_finding if each.kind is Kind.WORSE and each.attribute == attribute)
        return next((each for each in found if each.statistic in statistics), None)

    def _finding(self, row: Row) -> Finding:
        subject = Side(row["group"], row["value"], row["n"], row["events"])
        other = Side(row["reference"], row["reference_value"], row["reference_n"], row["reference_events"])
        figures = row["difference"], row["low"], row["high"]
        is_behind = row["worse"] != "reference"
        if not is_behind and other.group is not None:
            subject, other, is_behind = other, subject, True
            figures = -row["difference"], -row["high"], -row["low"]
        place = row["attribute"], row["class"], row["statistic"]
        kind = self._kind(row["statistic"], is_behind)
        return Finding(*place, kind, subject, other, *figures, row["adjusted_p"], row["z"], row["test"])

    def _kind(self, statistic: str, is_behind: bool) -> Kind:
        entry = self.report.glossary[statistic]
        if entry.follows_prevalence:
            return Kind.BY_PREVALENCE
        if entry.higher_is_better is None:
            return Kind.DIFFERENT
        if is_behind:
            return Kind.WORSE
        return Kind.BETTER

    @cached_property
    def _by_comparison(self) -> dict[tuple[object, ...], list[Finding]]:
        found: dict[tuple[object, ...], list[Finding]] = {}
        for finding in self._every_finding:
            found.setdefault(_comparison(finding), []).append(finding)
        return found

    def mirrors(self, finding: Finding) -> list[Finding]:
        """The same comparison in statistics that are told with it, as the false positive rate is with specificity."""
        same = self._by_comparison[_comparison(finding)]
        lesser = [each for each in same if self._prominence(each) < self._prominence(finding)]
        return _first_of_each(lesser, lambda each: each.statistic)

    def _is_a_mirror(self, finding: Finding) -> bool:
        same = self._by_comparison[_comparison(finding)]
        return any(self._prominence(each) > self._prominence(finding) for each in same)

    def _prominence(self, finding: Finding) -> tuple[bool, bool]:
        entry = self.report.glossary[finding.statistic]
        return entry.is_main, bool(entry.higher_is_better)

    @cached_property
    def can_show_worse(self) -> bool:
        """Whether the report tested a statistic in which a group could be found to do worse."""
        return any(row["p_value"] is not None and row["statistic"] in self._of_performance for row in self._all_rows)

    @cached_property
    def _of_performance(self) -> list[str]:
        return [name for name in self.report.main if self._kind(name, True) is Kind.WORSE]

    @property
    def telling(self) -> list[str]:
        """The statistics by which a reader would judge that the groups are alike."""
        if self.can_show_worse:
            return self._of_performance
        return self.report.main

    def uninformative(self, attribute: str) -> set[str]:
        """The statistics in which the groups could not have differed."""
        metrics = [row for row in self.report.data["findings"] if row["attribute"] == attribute]
        named = {ends["statistic"] for row in metrics if row["uninformative"] for ends in row["extremes"]}
        if any(self.report.glossary[name].reads_decisions for name in named):
            return named | {name for name in self.report.titles if self.report.glossary[name].reads_decisions}
        return named

    def _telling_rows(self, attribute: str, classes: Iterable[str | None]) -> list[Row]:
        statistics = set(self.telling) - self.uninformative(attribute)
        return [row for name in classes for row in self.rows(attribute, name) if row["statistic"] in statistics]

    def is_tested(self, attribute: str) -> bool:
        return any(row["p_value"] is not None for row in self._telling_rows(attribute, self.classes))

    def untested(self, attribute: str) -> list[Row]:
        return [row for row in self._telling_rows(attribute, self.classes) if row["p_value"] is None]

    def margins(self, attributes: Iterable[str], classes: Iterable[str | None]) -> list[Margin]:
        """For each statistic, how large a gap is still possible anywhere in these attributes and classes."""
        classes = list(classes)
        rows = [row for attribute in attributes for row in self._telling_rows(attribute, classes)]
        margins = [margin for row in rows if row["p_value"] is not None for margin in self._margins(row)]
        widest = _first_of_each(sorted(margins, key=lambda each: -each.size), lambda each: each.statistic)
        return sorted(widest, key=lambda each: self.report.main.index(each.statistic))

    def _margins(self, row: Row) -> Iterator[Margin]:
        higher_is_better = self.report.glossary[row["statistic"]].higher_is_better
        of_group, of_reference = -row["low"], row["high"]
        if higher_is_better is False:
            of_group, of_reference = of_reference, of_group
        if higher_is_better is None or not self.can_show_worse:
            of_group = max(of_group, of_reference)
        for group, size in ((row["group"], of_group), (row["reference"], of_reference)):
            if group is not None:
                yield Margin(row["statistic"], max(size, 0.0), row["attribute"], group, row["class"])


def _comparison(finding: Finding) -> tuple[object, ...]:
    return finding.test, finding.class_name, finding.subject.group, finding.kind


def _first_of_each(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[Item]:
    first: dict[Hashable, Item] = {}
    for item in items:
        first.setdefault(key(item), item)
    return list(first.values())


def _without_implied(findings: list[Finding]) -> list[Finding]:
    """Without one group's lead where another's lag is told, and a mean over classes that a class shows more clearly."""
    lags, in_a_class, kept = set(), set(), []
    for each in findings:
        place = each.attribute, each.class_name, each.statistic
        subject = each.attribute, each.subject.group, each.statistic, each.difference > 0
        if each.kind is Kind.BETTER and place in lags:
            continue
        if each.class_name is None and subject in in_a_class:
            continue
        if each.kind is Kind.WORSE:
            lags.add(place)
        if each.class_name is not None:
            in_a_class.add(subject)
        kept.append(each)
    return kept
