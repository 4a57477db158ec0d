"""Intervals against bands of acceptable values: which checks a report has, and their verdicts."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from torchfair._errors import listed
from torchfair._report import text
from torchfair._report.aggregates import Aggregates
from torchfair._stats.comparison import largest_of, mean_of
from torchfair._stats.intervals.sample_size import Precision, Target, growth_needed
from torchfair._stats.results import Row
from torchfair._stats.statistic import FALSE_ALARMS, MISSES, SELECTION
from torchfair._tasks.catalog import ALIASES, DEFINITIONS, STATISTICS

Bands = Mapping[str, float | Sequence[float] | None]

_say = text.Sentences("checks.j2")

VERDICTS = ("outside", "inconclusive", "undefined", "within")  # in the order in which a class decides for all
_ROUNDING = 1e-12  # 0.4 - 0.3 is on the edge of a band of 0.1, not past it


class Band(NamedTuple):
    low: float
    high: float

    def holds(self, low: float, high: float) -> bool:
        return self.low - _ROUNDING <= low and high <= self.high + _ROUNDING

    def excludes(self, low: float, high: float) -> bool:
        return high < self.low - _ROUNDING or low > self.high + _ROUNDING


@dataclass(frozen=True)
class Check:
    """A metric, or every group's statistic, against its band. The figures are the deciding class's or group's."""

    attribute: str
    metric: str
    title: str
    band: Band
    verdict: str = "inconclusive"
    value: float | None = None
    low: float | None = None
    high: float | None = None
    class_name: str | None = None
    group: str | None = None
    cause: str | None = None  # why it is neither within nor outside, as the template names it
    reason: str | None = None  # why there is no value, or no interval
    unsigned: bool = False  # the metric's signed parts could cancel, so their size is checked
    joint: bool = False  # the interval allows for the number of classes
    also_outside: tuple[str, ...] = ()  # classes
    undefined_classes: tuple[str, ...] = ()
    too_small: tuple[str, ...] = ()  # groups that min_group_size leaves out
    without_value: tuple[str, ...] = ()  # the other groups that were not compared

    @property
    def note(self) -> str | None:
        """What the verdict rests on, where that is not simply the metric's interval, and what it leaves out."""
        return _say("note", self) or None

    def __str__(self) -> str:
        return _say("verdict", self)


class Needed(NamedTuple):
    """Of the samples that a check uses, in its deciding class."""

    cases: int
    today: int
    noun: str


def checks(report: Aggregates, bands: Bands | None = None) -> list[Check]:
    """The default checks, changed by `bands`."""
    given = _given(report, bands or {})
    metric_names = {metric["metric"] for metric in report.metrics}
    found = []
    for attribute in report.attributes:
        metrics = [metric for metric in report.metrics if metric["attribute"] == attribute]
        for metric in metrics:
            if band := given.get(metric["metric"], _default_band(report, metric, metrics)):
                found.append(_of_metric(report, metric, band))
        for name, band in given.items():
            if band and name in report.statistic_names and name not in metric_names:
                found.append(_of_groups(report, attribute, name, band))
    return found


def verdict_counts(of_report: Sequence[Check]) -> str:
    return _say("verdict_counts", len(of_report), Counter(check.verdict for check in of_report))


def objections(report: Aggregates, bands: Bands | None, allow_inconclusive: bool) -> list[str]:
    """Why a report does not pass a gate; nothing if it does."""
    if not report.metrics:
        return [_say("nothing_to_check")]
    found = checks(report, bands)
    held = {check.metric for check in found}
    lines = [_say("not_held", name) for name, band in (bands or {}).items() if band is not None and name not in held]
    # An interval that was not saved says nothing about the data, so it is never let through.
    allowed = [
        check
        for check in found
        if allow_inconclusive and check.verdict == "inconclusive" and check.cause != "not saved"
    ]
    failed = [check for check in found if check.verdict != "within" and check not in allowed]
    if found and not (lines or failed):
        return []
    lines += [_say("objection", check, cases_needed(report, check)) for check in failed]
    lines = [verdict_counts(found), *(f"- {line}" for line in lines)]
    if any(check.metric not in (bands or {}) for check in failed):
        lines.append(_say("hint", {check.verdict for check in failed}, len(report.primary) > 1))
    return lines


def cases_needed(report: Aggregates, check: Check) -> Needed | None:
    """For an inconclusive gap or ratio: the size at which it would usually be within, if the groups were equal."""
    if check.cause != "crosses an edge" or check.group is not None or check.without_value or check.undefined_classes:
        return None
    metric = next(row for row in report.metrics if (row["attribute"], row["metric"]) == (check.attribute, check.metric))
    entries, metadata = [report.glossary[name] for name in metric["statistics"]], report.data["metadata"]
    if any(entry.method == "median" for entry in entries):
        return None
    # A rule that is applied in each group moves their errors, as when it gives all the same sensitivity.
    if metadata.get("threshold_by") and metadata["threshold_rule"] and any(each.reads_decisions for each in entries):
        return None
    names: list[str | None] = [*_classes(report, metric["statistics"])]
    rows = {name: report.find("precision", check.metric, (check.attribute, name)) for name in names or [None]}
    classes = {name: [Precision(**each) for each in row["statistics"]] for name, row in rows.items() if row}
    target = _target(metric, check.band)
    if target is None or len(classes) < len(rows) or check.class_name not in classes:
        return None
    growth = growth_needed(list(classes.values()), target, report.confidence)
    if growth is None or _would_join(report, check, growth):
        return None
    today = sum(part.n for part in classes[check.class_name])
    nouns: dict[tuple[str | None, ...], str] = {(MISSES,): "cases", (FALSE_ALARMS,): "non-cases"}
    noun = nouns.get(tuple(entry.rate_of for entry in entries), "samples")
    return Needed(math.ceil(float(f"{growth * today:.3g}")), today, noun)


def _target(metric: Row, band: Band) -> Target | None:
    """None if equal groups are not inside the band."""
    is_ratio, is_signed = metric["comparison"] == "ratio", metric["signed"] and len(metric["statistics"]) == 1
    counts_down = bool(metric["higher_is_better"]) and not is_signed  # from 1
    if is_ratio:
        below, above = (math.log(end) if end > 0 else -math.inf for end in band)
    else:
        below, above = (end - counts_down for end in band)
    below, above = (above, -below) if counts_down else (-below, above)
    if above <= 0 or below < 0 or (is_signed and below == 0):
        return None
    takes_largest = metric["metric"] in DEFINITIONS and DEFINITIONS[metric["metric"]].combine is largest_of
    return Target(below, above, is_ratio, is_signed, largest_of if takes_largest else mean_of)


def _would_join(report: Aggregates, check: Check, growth: float) -> bool:
    """Whether a group that is too small to show anything today would then reach `min_group_size`."""
    if not check.too_small:
        return False
    least = report.options["min_group_size"]
    if isinstance(least, dict):
        least = least.get(check.attribute) or min(filter(None, least.values()))
    rows = report.rows(check.attribute, check.class_name)
    return any(row["n"] * growth >= least for row in rows if row["group"] in check.too_small)


def _default_band(report: Aggregates, metric: Row, beside: list[Row]) -> Band | None:
    """Only primary statistics have one. `beside` holds the other metrics of the attribute."""
    entries = [report.glossary[name] for name in metric["statistics"] if name in report.glossary]
    measured, primary = (
        {entry.rate_of for entry in entries},
        {report.glossary[name].rate_of for name in report.primary},
    )
    if metric["comparison"] == "ratio" and entries[0].ideal == 1 and metric["statistics"][0] in report.primary:
        return Band(0.8, 1.25)
    if measured == {SELECTION} and SELECTION in primary and _wants_parity(report, metric):
        return {"gap": Band(-0.1, 0.1), "ratio": Band(0.8, 1.2)}.get(metric["comparison"])
    if metric["comparison"] != "gap" or not measured <= primary & {MISSES, FALSE_ALARMS}:
        return None
    gaps = [each["statistics"][0] for each in beside if each["comparison"] == "gap" and len(each["statistics"]) == 1]
    if len(entries) > 1 and measured <= {report.glossary[name].rate_of for name in gaps}:  # its parts are checked
        return None
    if metric["higher_is_better"]:
        return Band(0.9, 1.0)
    return Band(-0.1, 0.1)


def _wants_parity(report: Aggregates, metric: Row) -> bool:
    """A perfect diagnosis fails it wherever prevalence differs, so `privileged` asks for it in its attribute only."""
    if metric["signed"] or "privileged" not in report.options or report.design["primary_is_chosen"]:
        return True
    return not report.has_cases or report.options.get("favorable_outcome") == 0


def _given(report: Aggregates, bands: Bands) -> dict[str, Band | None]:
    """Those for what the report holds. One set of bands may serve several reports, so other known names pass."""
    best_at_zero = {
        name: report.glossary[own].higher_is_better is False or report.glossary[own].ideal == 0
        for name, own in report.statistic_names.items()
    }
    best_at_zero |= {metric["metric"]: not metric["higher_is_better"] for metric in report.metrics}
    for name in bands:
        statistic = name.removeprefix("worst_group_").removesuffix("_gap")
        if name not in (*best_at_zero, *DEFINITIONS) and statistic not in (
            *report.statistic_names,
            *STATISTICS,
            *ALIASES,
        ):
            raise ValueError(f"bands names {name!r}, which is none of {listed(sorted(best_at_zero), 50)}.")
    return {name: _band(name, band, best_at_zero[name]) for name, band in bands.items() if name in best_at_zero}


def _band(name: str, band: float | Sequence[float] | None, best_at_zero: bool) -> Band | None:
    """From a pair, one number for what is best at 0, or None for no check."""
    if band is None:
        return None
    ends = np.asarray(band, dtype=float).ravel().tolist()
    if len(ends) == 1 and not best_at_zero:
        raise ValueError(f"{name!r} is not best at 0, so its band must be (low, high), such as (0.8, 1).")
    if len(ends) == 1:
        ends = [-ends[0], ends[0]]
    if len(ends) != 2 or not ends[0] <= ends[1]:
        raise ValueError(f"The band of {name!r} must be (low, high) or a positive number, but it is {band!r}.")
    return Band(*ends)


def _classes(report: Aggregates, statistics: Sequence[str]) -> list[str]:
    """Those that are each checked on their own."""
    if all(report.glossary[name].per_class for name in statistics if name in report.glossary):
        return report.classes
    return []


def _of_metric(report: Aggregates, metric: Row, band: Band) -> Check:
    blank = Check(metric["attribute"], metric["metric"], metric["title"], band)
    if metric["reason"]:
        return replace(blank, verdict="undefined", cause="no value", reason=metric["reason"])
    classes = _classes(report, metric["statistics"])
    if not classes:
        return _metric_in(report, metric, blank)
    worst = _worst([_metric_in(report, metric, replace(blank, class_name=name)) for name in classes])
    if worst.verdict == "within" and report.has_whole:
        # Where the groups' samples hold different classes, the whole can be further apart than any class.
        of_whole = _metric_in(report, metric, blank)
        if of_whole.verdict != "within":
            return of_whole
    return worst


def _metric_in(report: Aggregates, metric: Row, check: Check) -> Check:
    """In the class of `check`, or in the whole."""
    place = check.attribute, check.class_name
    interval = report.find("metrics" if check.class_name is None else "class_checks", check.metric, place)
    facts = interval or metric
    check = replace(check, value=report.metric_values(*place)[check.metric])
    if check.value is None:
        return replace(check, verdict="undefined", cause="no value")
    if metric["signed"] and len(metric["statistics"]) > 1 and (interval or check.class_name is None):
        check = replace(check, value=facts["size"], unsigned=True)
    if not metric["splits_by_privilege"]:  # the privileged and everyone else take in every group
        check = _with_left_out(report, check, [ends["statistic"] for ends in metric["extremes"]])
    if facts["uninformative"]:
        of_decisions = any(report.glossary[name].reads_decisions for name in metric["statistics"])
        return replace(check, verdict="undefined", cause="same decision" if of_decisions else "no evidence")
    check = _judged(check, interval)
    # Any one class can make the verdict "outside", so that takes the wider interval. "Within" takes them all,
    # which needs no allowance: an intersection-union test (Berger, Technometrics 24, 1982).
    if check.verdict == "outside" and check.class_name is not None and len(report.classes) > 1:
        return _judged(replace(check, joint=True), report.find("joint_checks", check.metric, place))
    return check


def _of_groups(report: Aggregates, attribute: str, name: str, band: Band) -> Check:
    """Every group's own interval must be in the band."""
    statistic = report.statistic_names[name]
    blank = Check(attribute, name, f"{report.titles[statistic]} of every group", band)
    classes: list[str | None] = [*_classes(report, [statistic])]
    return _worst([_groups_in(report, statistic, replace(blank, class_name=each)) for each in classes or [None]])


def _groups_in(report: Aggregates, statistic: str, blank: Check) -> Check:
    place = blank.attribute, blank.class_name
    blank = _with_left_out(report, blank, [statistic])
    of_groups = [
        _judged(
            replace(blank, group=row["group"], value=row[statistic]),
            report.find("groups", statistic, place, row["group"]),
        )
        for row in report.rows(*place)
        if row[statistic] is not None
    ]
    if not of_groups:
        return replace(blank, verdict="undefined", cause="no value")
    worst = min(of_groups, key=_order)
    if worst.verdict == "outside":  # any group could seem so by luck
        ends = report.find("ranges", statistic, place)
        if ends is None or not blank.band.excludes(ends["above"], ends["below"]):
            return replace(worst, verdict="inconclusive", cause="may be luck")
    return worst


def _with_left_out(report: Aggregates, check: Check, statistics: Sequence[str]) -> Check:
    rows, too_small = (
        report.rows(check.attribute, check.class_name),
        report.too_small(check.attribute, check.class_name),
    )
    left_out = [row["group"] for row in rows if any(row[name] is None for name in statistics)]
    return replace(
        check,
        too_small=tuple(group for group in left_out if group in too_small),
        without_value=tuple(group for group in left_out if group not in too_small),
    )


def _judged(check: Check, interval: Row | None) -> Check:
    if interval is None:
        return replace(check, verdict="inconclusive", cause="not saved")
    low, high = interval["low"], interval["high"]
    if check.unsigned:
        low, high = interval["size_low"], interval["size_high"]
    check = replace(check, verdict="inconclusive", low=low, high=high)
    if low is None or high is None:
        return replace(check, cause="no interval", reason=interval["reason"])
    if check.band.excludes(low, high):
        return replace(check, verdict="outside")
    if not check.band.holds(low, high):
        return replace(check, cause="crosses an edge")
    # min_group_size is the user's own choice of whom to compare. Any other group that is missing could be the worst.
    if check.without_value:
        return replace(check, cause="group without value")
    return replace(check, verdict="within")


def _order(check: Check) -> tuple[int, float]:
    """The worst verdict first, and then the value that is furthest past an edge of the band, or nearest to one."""
    if check.value is None:
        return VERDICTS.index(check.verdict), math.inf
    low, high = check.band
    room = min(check.value - low, high - check.value)
    if room >= 0 and high == 1:  # that edge is only the best value
        room = check.value - low
    elif room >= 0 and low == 0:
        room = high - check.value
    return VERDICTS.index(check.verdict), room


def _worst(of_classes: Sequence[Check]) -> Check:
    """The class that decides, with what was left out of any class."""
    worst, *others = sorted(of_classes, key=_order)
    if worst.verdict == "undefined" and any(each.verdict == "within" for each in others):
        worst = replace(worst, verdict="inconclusive")
    return replace(
        worst,
        also_outside=tuple(str(each.class_name) for each in others if each.verdict == "outside"),
        undefined_classes=tuple(str(each.class_name) for each in others if each.verdict == "undefined"),
        too_small=tuple(dict.fromkeys(group for each in of_classes for group in each.too_small)),
        without_value=tuple(dict.fromkeys(group for each in of_classes for group in each.without_value)),
    )
