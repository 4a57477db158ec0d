"""What the contrasts of the primary statistics show, and what they leave open. `lines` puts it into words.

They share one adjustment, so a fair model has a finding anywhere in a report no more often than the confidence allows.
"""

import math
from dataclasses import dataclass, replace
from itertools import permutations
from statistics import fmean
from typing import NamedTuple

from torchfair._report.aggregates import Aggregates
from torchfair._report.glossary import CASES
from torchfair._stats.results import Row
from torchfair._stats.statistic import FALSE_ALARMS, MISSES, SELECTION

LARGE = 0.1
"""A gap that matters: in points for a statistic in [0, 1], and as a share of the value for any other."""
WORTH_TELLING = 1 / 3
"""The share of a larger finding under which a line leaves one out."""
_LARGE_RATIO = 0.2  # as between 0.8 and 1
_CLEAR_Z = 1.96


@dataclass(frozen=True)
class Contrast:
    """A group against its reference. Where the two are named and one is worse off, that one is `group`."""

    attribute: str
    class_name: str | None  # None for the only class, or for all of them together
    statistic: str
    group: str
    reference: str | None  # None for the other groups
    value: float
    reference_value: float
    difference: float
    low: float
    high: float
    adjusted_p: float = 1.0
    n: int | None = None  # the samples that the statistic uses
    reference_n: int | None = None
    events: int | None = None  # a plain rate's numerator
    reference_events: int | None = None
    is_worse: bool = False
    size: float = 0.0  # the limit nearest to no difference: in points, or as a share of the larger side

    def mirrored(self) -> "Contrast":
        assert self.reference is not None
        sides = {"group": self.reference, "reference": self.group}
        for name in ("value", "n", "events"):
            sides |= {name: getattr(self, f"reference_{name}"), f"reference_{name}": getattr(self, name)}
        return replace(self, difference=-self.difference, low=-self.high, high=-self.low, **sides)  # type: ignore[arg-type]


Finding = Contrast
_FROM_ROW = (
    *("statistic", "group", "reference", "value", "reference_value", "difference", "low", "high", "adjusted_p"),
    *("n", "reference_n", "events", "reference_events"),
)


def primary_rows(report: Aggregates, attribute: str, class_name: str | None) -> list[Row]:
    return [row for row in _tests(report, attribute) if row["class"] == class_name]


def _tests(report: Aggregates, attribute: str) -> list[Row]:
    """Without a difference in all classes together that the classes themselves do not bear out.

    A group whose samples alone hold a hard organ has a lower mean over organs, however fair the model is.
    """
    rows = report.tests(attribute)
    if not report.has_whole or all(row["class"] is None for row in rows):
        return rows
    in_classes: dict[tuple[str, str], list[float]] = {}
    for row in rows:
        if row["class"] is not None and row["difference"] is not None:
            in_classes.setdefault((row["group"], row["statistic"]), []).append(row["difference"])

    def is_from_class_mix(row: Row) -> bool:
        if row["class"] is not None or row["low"] is None or not report.glossary[row["statistic"]].per_class:
            return False
        like_for_like = fmean(in_classes.get((row["group"], row["statistic"]), [0]))
        return row["low"] > max(like_for_like, 0) or row["high"] < min(like_for_like, 0)

    return [row for row in rows if not is_from_class_mix(row)]


def has_class_mix(report: Aggregates, attribute: str) -> bool:
    return len(_tests(report, attribute)) < len(report.tests(attribute))


def is_finding(report: Aggregates, row: Row) -> bool:
    return row["adjusted_p"] is not None and row["adjusted_p"] < 1 - report.confidence


def findings(report: Aggregates) -> list[Finding]:
    """Each once: first those where a group is worse off, and the largest first."""
    return sorted((each for attribute in report.attributes for each in findings_of(report, attribute)), key=rank)


def findings_of(report: Aggregates, attribute: str) -> list[Finding]:
    found: dict[tuple[object, ...], Finding] = {}
    for row in _tests(report, attribute):
        if is_finding(report, row):
            comparison = row["class"], row["statistic"], frozenset([row["group"], row["reference"]])
            found.setdefault(comparison, _contrast(report, row))
    # A group that is behind makes each of the others look ahead, which is no further finding.
    behind = {(each.class_name, each.statistic) for each in found.values() if each.is_worse}
    behind = {place for place in behind if not may_be_a_harm(report, place[1])}
    kept = [each for each in found.values() if each.is_worse or (each.class_name, each.statistic) not in behind]
    return sorted(kept, key=rank)


def may_be_a_harm(report: Aggregates, statistic: str) -> bool:
    """Whether it is the rate of positive decisions, and nobody has said which decision is favourable."""
    return report.glossary[statistic].rate_of == SELECTION and "favorable_outcome" not in report.options


def rank(finding: Finding) -> tuple[bool, float]:
    return not finding.is_worse, -finding.size


def _contrast(report: Aggregates, row: Row) -> Contrast:
    entry = report.glossary[row["statistic"]]
    contrast = Contrast(row["attribute"], row["class"], **{name: row[name] for name in _FROM_ROW})
    shortfall = 0.0
    if contrast.difference:
        shortfall = entry.lead(contrast.reference_value, contrast.value)
    # The privileged are not called worse off for getting fewer positive decisions.
    is_neutral = entry.rate_of == SELECTION and "privileged" in report.options
    if shortfall < 0 and contrast.reference is not None and not is_neutral:
        contrast, shortfall = contrast.mirrored(), -shortfall
    size = entry.size_of(max(contrast.low, -contrast.high, 0), contrast.value, contrast.reference_value)
    return replace(contrast, is_worse=shortfall > 0, size=size)


def informative_rows(report: Aggregates, attribute: str) -> list[Row]:
    """The tests, without those of groups that `min_group_size` leaves out or that could not have differed."""
    uninformative = uninformative_statistics(report, attribute)
    too_small = {name: report.too_small(attribute, name) for name in (None, *report.classes)}
    return [
        row
        for row in _tests(report, attribute)
        if row["statistic"] not in uninformative and row["group"] not in too_small[row["class"]]
    ]


def uninformative_statistics(report: Aggregates, attribute: str) -> set[str]:
    """Those in which the groups could not have differed, as when everyone gets the same decision."""
    metrics = [row for row in report.metrics if row["attribute"] == attribute and row["uninformative"]]
    names = {name for row in metrics for name in row["statistics"]}
    if any(report.glossary[name].reads_decisions for name in names):
        names |= {name for name in report.titles if report.glossary[name].reads_decisions}
    return names


def open_contrasts(report: Aggregates, attribute: str) -> list[Contrast]:
    """Those that were tested, and are no finding."""
    rows = informative_rows(report, attribute)
    return [_contrast(report, row) for row in rows if row["p_value"] is not None and not is_finding(report, row)]


def widest_possible(report: Aggregates, attribute: str, tested: list[Contrast]) -> Contrast:
    """The contrast that allows the largest gap, or any two groups that allow a larger one."""
    widest = max(tested, key=lambda each: possible_gap(report, each))
    if possible_gap(report, widest) >= 1 or len(report.rows(attribute)) < 3:
        return widest
    # Two groups on either side of the rest are further from each other than from the rest.
    for class_name, statistic in dict.fromkeys((each.class_name, each.statistic) for each in tested):
        place = attribute, class_name
        own = [report.find("groups", statistic, place, row["group"]) for row in report.rows(*place)]
        pairs = permutations([row for row in own if row is not None and row["low"] is not None], 2)
        if pair := max(pairs, key=lambda pair: _most_ahead(*pair), default=None):
            first, second = pair
            sides = first["group"], second["group"], first["value"], second["value"], first["value"] - second["value"]
            limits = -_most_ahead(second, first), _most_ahead(first, second)
            between = Contrast(attribute, class_name, statistic, *sides, *limits)
            widest = max(widest, between, key=lambda each: possible_gap(report, each))
    return widest


def _most_ahead(first: Row, second: Row) -> float:
    """The upper limit of a difference, from its sides' own limits."""
    margin = math.hypot(first["high"] - first["value"], second["value"] - second["low"])
    return first["value"] - second["value"] + margin


def observed_gap(report: Aggregates, contrast: Contrast) -> float:
    """As a multiple of a large gap."""
    return _relative(report, contrast, abs(contrast.difference))


def possible_gap(report: Aggregates, contrast: Contrast) -> float:
    """The most that the interval allows, as a multiple of a large gap."""
    return _relative(report, contrast, max(contrast.high, -contrast.low))


def _relative(report: Aggregates, contrast: Contrast, gap: float) -> float:
    entry = report.glossary[contrast.statistic]
    large = LARGE * max(abs(contrast.value), abs(contrast.reference_value))
    if entry.is_share:
        large = LARGE
    elif entry.ideal == 1:
        large *= _LARGE_RATIO / LARGE
    elif entry.ideal == 0:  # a signed error is near 0, so the unsigned error sets its scale
        large = LARGE * unsigned_error(report)
    if not large:
        return math.inf if gap else 0
    return gap / large


def unsigned_error(report: Aggregates) -> float:
    """1 if the report has none, as for an error that is relative already."""
    for name in report.titles:
        entry = report.glossary[name]
        if entry.higher_is_better is False and not (entry.is_share or entry.unit):
            return report.data["overall"][name]
    return 1


def is_off_ideal(report: Aggregates, finding: Finding) -> bool:
    """Whether the group's own interval shows that, as two groups can differ and each be near enough."""
    ideal = report.glossary[finding.statistic].ideal
    own = report.find("groups", finding.statistic, (finding.attribute, finding.class_name), finding.group)
    if not finding.is_worse or own is None or own["low"] is None:
        return False
    return not own["low"] <= ideal <= own["high"]


def counterparts(report: Aggregates, finding: Finding, among: list[Contrast]) -> list[Contrast]:
    """Other groups that go the opposite way: in the other kind of error, in the sign of a bias, or in selection."""
    entry = report.glossary[finding.statistic]
    others = [each for each in among if each.class_name == finding.class_name and each.group != finding.group]
    if _is_shifted(report, finding):
        (opposite,) = {MISSES, FALSE_ALARMS} - {entry.rate_of}
        return [each for each in others if each.is_worse and report.glossary[each.statistic].rate_of == opposite]
    others = [each for each in others if each.statistic == finding.statistic]
    others = [each for each in others if each.difference * finding.difference < 0]
    if may_be_a_harm(report, finding.statistic):
        return others
    if entry.ideal is None:
        return []
    if finding.reference is not None and finding in among:  # a pair has one finding for both its sides
        beyond = (finding.value - entry.ideal) * (finding.reference_value - entry.ideal) < 0
        is_alike = entry.distance(finding.reference_value) > WORTH_TELLING * entry.distance(finding.value)
        others += [replace(finding.mirrored(), is_worse=True)] * (beyond and is_alike)
    return [each for each in others if is_off_ideal(report, each)]


def _is_shifted(report: Aggregates, finding: Finding) -> bool:
    """Whether the group has more of one kind of error than its reference, and fewer of the other."""
    kind = report.glossary[finding.statistic].rate_of
    if not finding.is_worse or kind not in (MISSES, FALSE_ALARMS):
        return False
    return any(
        each.difference != 0 and (each.group == finding.group) != each.is_worse
        for each in _of_the_same_pair(report, finding)
        if report.glossary[each.statistic].rate_of in {MISSES, FALSE_ALARMS} - {kind}
    )


def _of_the_same_pair(report: Aggregates, finding: Finding) -> list[Contrast]:
    rows = primary_rows(report, finding.attribute, finding.class_name)
    sides = {finding.group, finding.reference}
    return [
        _contrast(report, row)
        for row in rows
        if {row["group"], row["reference"]} == sides and row["p_value"] is not None
    ]


class Prevalences(NamedTuple):
    group: str
    own: float
    reference: float
    is_calibrated_alike: bool  # the interval for observed/expected holds no difference, and no large one


def prevalence_behind(report: Aggregates, finding: Finding) -> Prevalences | None:
    """The two sides' prevalences, if a calibrated model would show this shift.

    That takes a clear difference in prevalence, with more misses where it is lower, and none found in calibration.
    It also takes one threshold for all.
    """
    if report.data["metadata"].get("threshold_by"):
        return None
    is_of_classes = finding.class_name is None and len(report.classes) > 1
    if is_of_classes or report.design["weighted"] or not _is_shifted(report, finding):
        return None
    rows = primary_rows(report, finding.attribute, finding.class_name)
    if any(is_finding(report, row) for row in rows if report.glossary[row["statistic"]].ideal == 1):
        return None
    calibration = [each for each in _of_the_same_pair(report, finding) if report.glossary[each.statistic].ideal == 1]
    groups = [row for row in report.rows(finding.attribute, finding.class_name) if row[CASES] is not None]
    own = [row for row in groups if row["group"] == finding.group]
    others = [row for row in groups if row["group"] != finding.group and finding.reference in (None, row["group"])]
    if not calibration or not own or not others:
        return None
    (cases, n), (other_cases, other_n) = (
        [sum(row[key] for row in side) for key in (CASES, "n")] for side in (own, others)
    )
    pooled = (cases + other_cases) / (n + other_n)
    z = (cases / n - other_cases / other_n) / math.sqrt(pooled * (1 - pooled) * (1 / n + 1 / other_n))
    if report.glossary[finding.statistic].rate_of == MISSES:
        z = -z
    if z < _CLEAR_Z:
        return None
    is_alike = all(each.size == 0 and possible_gap(report, each) < 1 for each in calibration)
    return Prevalences(finding.group, cases / n, other_cases / other_n, is_alike)
