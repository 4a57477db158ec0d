"""Each metric's interval against its band. A `Check` holds facts, and `explanation` puts them into words."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any, final

from torchfair._report.aggregates import Aggregates
from torchfair._report.bands import Band, Bands, bands_of
from torchfair._report.build import Row

VERDICTS = ("outside", "inconclusive", "undefined", "within")  # in the order in which a class decides for all


class Doubt(Enum):
    """Why a check is neither within nor outside."""

    NO_VALUE = auto()
    SAME_DECISION = auto()
    NO_EVIDENCE = auto()
    NOT_SAVED = auto()
    NO_INTERVAL = auto()
    CROSSES_EDGE = auto()
    GROUP_WITHOUT_VALUE = auto()


@dataclass(frozen=True)
class Check:
    """One metric of one attribute against its band. With several classes, the figures are the deciding class's."""

    band: Band
    verdict: str
    value: float | None = None
    size: float | None = None  # the value without its direction
    low: float | None = None
    high: float | None = None
    doubt: Doubt | None = None
    reason: str | None = None  # why there is no value, or no interval
    unsigned: bool = False  # the metric's signed parts could cancel, so their size is checked
    class_name: str | None = None
    joint: bool = False  # the interval allows for the number of classes
    also_outside: tuple[str, ...] = ()  # classes
    undefined_classes: tuple[str, ...] = ()
    too_small: tuple[str, ...] = ()  # groups that min_group_size leaves out
    without_value: tuple[str, ...] = ()  # the other groups that were not compared


Checks = dict[tuple[str, str], Check]  # by (attribute, metric)


def checks(data: Mapping[str, Any], bands: Bands | None) -> Checks:
    """A report's verdicts, from what it would save. So a reloaded report has the same."""
    judge, limits = _Judge(data), bands_of(data, bands)
    findings = {(finding["attribute"], finding["metric"]): finding for finding in data["findings"]}
    return {key: judge.check(findings[key], band) for key, band in limits.items()}


@final
class _Judge:
    def __init__(self, data: Mapping[str, Any]) -> None:
        self._report = Aggregates(data)
        self._classes = self._report.classes
        self._intervals = {
            (*_place(row), row["metric"]): row
            for name, table in data.get("intervals", {}).items()
            if name in ("metrics", "class_checks")
            for row in table["rows"]
        }

    def check(self, finding: Row, band: Band) -> Check:
        if finding["reason"]:
            return Check(band, "undefined", doubt=Doubt.NO_VALUE, reason=finding["reason"])
        if not self._classes:
            return self._of_part(finding, None, band)
        worst = _worst([self._of_part(finding, name, band) for name in self._classes], finding)
        if worst.verdict == "within" and self._report.has_whole:
            # Where the groups' samples hold different classes, the whole can be further apart than any class.
            of_whole = self._of_part(finding, None, band)
            if of_whole.verdict != "within":
                return of_whole
        return worst

    def _of_part(self, finding: Row, class_name: str | None, band: Band) -> Check:
        """Of one class, or with None of the whole."""
        place = finding["attribute"], class_name
        interval = self._intervals.get((*place, finding["metric"]))
        facts = finding
        if class_name is not None:
            value = self._report.summary(*place)[finding["metric"]]
            facts = interval or {"value": value, "size": value, "uninformative": finding["uninformative"]}
        check = Check(band, "inconclusive", facts["value"], facts["size"], class_name=class_name)
        if check.value is None:
            return replace(check, verdict="undefined", doubt=Doubt.NO_VALUE)
        if finding["signed"] and len(finding["extremes"]) > 1 and (interval or class_name is None):
            check = replace(check, value=check.size, unsigned=True)
        if not finding["signed"]:  # the privileged and everyone else take in every group
            check = self._with_left_out(check, place, [ends["statistic"] for ends in finding["extremes"]])
        if facts["uninformative"]:
            return replace(check, verdict="undefined", doubt=self._why_uninformative(finding))
        if interval is None:
            return replace(check, doubt=Doubt.NOT_SAVED)
        check = _judged(check, interval)
        # Any one class can make the verdict "outside", so that takes the wider interval. "Within" takes them all,
        # which needs no allowance: an intersection-union test (Berger, Technometrics 24, 1982).
        if check.verdict == "outside" and class_name is not None and len(self._classes) > 1:
            return _judged(replace(check, joint=True), interval | interval["joint"])
        return check

    def _why_uninformative(self, finding: Row) -> Doubt:
        if any(self._report.glossary[ends["statistic"]].reads_decisions for ends in finding["extremes"]):
            return Doubt.SAME_DECISION
        return Doubt.NO_EVIDENCE

    def _with_left_out(self, check: Check, place: tuple[str, str | None], statistics: Sequence[str]) -> Check:
        rows, too_small = self._report.rows(*place), self._report.too_small(*place)
        left_out = [row["group"] for row in rows if any(row[name] is None for name in statistics)]
        return replace(
            check,
            too_small=tuple(group for group in left_out if group in too_small),
            without_value=tuple(group for group in left_out if group not in too_small),
        )


def _place(row: Row) -> tuple[str, str | None]:
    return row["attribute"], row.get("class")


def _judged(check: Check, interval: Row) -> Check:
    low, high = interval["low"], interval["high"]
    if check.unsigned:
        low, high = interval["size_low"], interval["size_high"]
    check = replace(check, verdict="inconclusive", low=low, high=high)
    if low is None or high is None:
        return replace(check, doubt=Doubt.NO_INTERVAL, reason=interval["reason"])
    if check.band.excludes(low, high):
        return replace(check, verdict="outside")
    if not check.band.holds(low, high):
        return replace(check, doubt=Doubt.CROSSES_EDGE)
    # min_group_size is the user's own choice of whom to compare. Any other group that is missing could be the worst.
    if check.without_value:
        return replace(check, doubt=Doubt.GROUP_WITHOUT_VALUE)
    return replace(check, verdict="within")


def _worst(parts: Sequence[Check], finding: Row) -> Check:
    """The class that decides, with what was left out of any class."""

    def order(part: Check) -> tuple[int, float]:
        rank = VERDICTS.index(part.verdict)
        if part.class_name == finding["class"]:  # the one with the worst value
            return rank, -math.inf
        if finding["higher_is_better"]:
            return rank, part.size or 0.0
        return rank, -(part.size or 0.0)

    worst, *others = sorted(parts, key=order)
    if worst.verdict == "undefined" and any(part.verdict == "within" for part in others):
        worst = replace(worst, verdict="inconclusive")
    return replace(
        worst,
        also_outside=tuple(str(part.class_name) for part in others if part.verdict == "outside"),
        undefined_classes=tuple(str(part.class_name) for part in others if part.verdict == "undefined"),
        too_small=tuple(dict.fromkeys(group for part in parts for group in part.too_small)),
        without_value=tuple(dict.fromkeys(group for part in parts for group in part.without_value)),
    )
