"""`worst_subgroups`: a statistic as a value for each sample, and what the search finds as rows."""

import math
from typing import Any, NamedTuple

import numpy as np

from torchfair._data.batch import CATEGORICAL, COVARIATE
from torchfair._data.groups.grouping import require_integer
from torchfair._data.sums import group_sums
from torchfair._data.values import plain
from torchfair._errors import Message, issue_warnings, listed
from torchfair._report.analysis import Analysis
from torchfair._stats.evaluation import Evaluation
from torchfair._stats.intervals.group_rows import Row
from torchfair._stats.samples import Cohort, Grouped, Samples
from torchfair._stats.search.permutation import Outcomes, search
from torchfair._stats.search.rules import members
from torchfair._stats.statistic import Statistic, values_of
from torchfair._tasks.contents import by_name

SUBGROUP_COLUMNS: dict[str, Any] = {"rule": object, "conditions": object, "n": int}
SUBGROUP_COLUMNS |= dict.fromkeys(["value", "reference_value", "difference", "adjusted_p"], float)
RESAMPLES = 199
_PROBES = 4
_MOST_CODES = 20  # as for an attribute, more different numbers are a measure
_INSTEAD = "Search a mean over samples: a rate such as sensitivity, Dice, an error, or a loss such as 'brier'."


class Searched(NamedTuple):
    title: str  # of the statistic
    rows: list[Row]


class _UnsearchableError(ValueError):
    """Of a statistic."""


class _Terms(NamedTuple):
    """In one class, the statistic to the `power` is the weighted mean of `values`."""

    rows: np.ndarray
    values: np.ndarray
    weights: np.ndarray
    subjects: np.ndarray | None
    power: int  # 2 for a root mean square

    def means(self, codes: np.ndarray, size: int) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return group_sums(codes, size, self.weights * self.values) / group_sums(codes, size, self.weights)

    def statistic(self, codes: np.ndarray, size: int) -> np.ndarray:
        return self.means(codes, size) ** (1 / self.power)


def subgroup_rows(
    analysis: Analysis | None,
    given: Any,
    depth: int = 3,
    top: int = 3,
    class_name: Any = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> list[Row]:
    depth, top = require_integer("depth", plain(depth), 1, 3), require_integer("top", plain(top), 1)
    resamples, seed = require_integer("resamples", plain(resamples), 0), require_integer("seed", plain(seed), 0)
    analysis = _with_samples(analysis)
    statistic = _statistic(analysis, given)
    _require_searchable(statistic)
    parts = _parts(analysis.cohort, statistic, class_name)
    classes = [terms for samples in parts if (terms := _terms(analysis.evaluation, statistic, samples))]
    if not classes:
        reason = analysis.evaluation.unavailable(statistic, parts[0]) or statistic.why_undefined(parts[0])
        raise _UnsearchableError(f"The {statistic.name!r} of these samples is undefined: {reason}.")
    issue_warnings(_about_measures_as_text(analysis.cohort), "nan")
    rows = []
    for found in search(
        analysis.evaluation, _outcomes(analysis.cohort, statistic, classes), depth, top, resamples, seed
    ):
        inside = members(found.rule)
        value, reference_value = _inside_and_outside(classes, inside)
        held_out, held_out_reference = _inside_and_outside(classes, found.held_out)
        cells = (
            " and ".join(column.text(index) for column, index in found.rule),
            {column.name: column.condition(index) for column, index in found.rule},
            int(inside.sum()),
            value,
            reference_value,
            held_out - held_out_reference,
            found.adjusted_p,
        )
        rows.append(dict(zip(SUBGROUP_COLUMNS, cells, strict=True)))
    return rows


def searched(analysis: Analysis | None, asked: Any) -> list[Searched]:
    """For a page's argument `subgroups`."""
    if asked is None or asked is False:
        return []
    analysis = _with_samples(analysis)
    if asked is not True:
        statistics = [_statistic(analysis, each) for each in (asked if isinstance(asked, list | tuple) else [asked])]
        return [Searched(each.title or each.name, subgroup_rows(analysis, each)) for each in statistics]
    found, refusals = [], []
    for statistic in analysis.primary:
        try:
            found += searched(analysis, statistic)
        except _UnsearchableError as error:
            refusals.append(error)
    if not found:
        raise refusals[0]
    return found


def _with_samples(analysis: Analysis | None) -> Analysis:
    if analysis is None:
        raise ValueError("The search for subgroups needs the samples, and a saved report holds only aggregates.")
    if not analysis.cohort.attributes:
        raise ValueError("The search for subgroups needs samples, and this report has none.")
    return analysis


def _statistic(analysis: Analysis, given: Any) -> Statistic:
    assert analysis.cohort.batch is not None
    catalog = analysis.task.catalog(analysis.cohort.batch.columns)
    known = by_name(catalog, analysis.contents.statistics)
    statistic = known.get(given) if isinstance(given, str) else given
    if not isinstance(statistic, Statistic) or not {*statistic.columns} <= catalog.columns:
        raise ValueError(f"The search takes one statistic, and {given!r:.80} is not among {listed(known, 40)}.")
    return statistic


def _require_searchable(statistic: Statistic) -> None:
    if statistic.compares_pairs:
        raise _UnsearchableError(
            f"{statistic.name!r} cannot be searched: it compares pairs of samples and is no mean over them, and no "
            f"test of such a search has held its level. {_INSTEAD}"
        )
    if statistic.no_interval:
        raise _UnsearchableError(f"{statistic.name!r} cannot be searched: {statistic.no_interval}. {_INSTEAD}")
    if statistic.higher_is_better is None and statistic.ideal is None:
        raise _UnsearchableError(
            f"Neither a higher nor a lower {statistic.name!r} is known to be worse. Declare higher_is_better."
        )


def _about_measures_as_text(cohort: Cohort) -> list[Message]:
    assert cohort.batch is not None
    names = [
        name
        for name, covariate in cohort.covariates.items()
        if sum(category[:1].isdecimal() for category in covariate.categories or ()) > _MOST_CODES
        and CATEGORICAL + COVARIATE + name not in cohort.batch.info.flags
    ]
    if not names:
        return []
    text = (
        f"No range of {listed(names)} was searched, because text and dates are categories. Pass a measure or a time as "
        "numbers, with NaN for a missing one, or declare codes with a categorical dtype."
    )
    return [Message("warning", "measure_as_text", text)]


def _parts(cohort: Cohort, statistic: Statistic, class_name: Any) -> list[Samples]:
    if class_name is None:
        return cohort.parts_of(statistic.per_class)
    if not statistic.per_class:
        raise ValueError(f"{statistic.name!r} judges all classes at once. Leave out class_name.")
    if str(class_name) not in cohort.classes:
        raise ValueError(f"class_name is {class_name!r}, but the classes are {listed(cohort.classes, 20) or 'none'}.")
    return [cohort.classes[str(class_name)]]


def _terms(evaluation: Evaluation, statistic: Statistic, samples: Samples) -> _Terms | None:
    """Each sample's value as a group of its own. Their means must give the statistic of any other groups."""
    if math.isnan(evaluation.values(statistic, evaluation.grouped(samples, None))[0]):
        return None
    if samples.count is not None:
        raise ValueError("The search needs each sample, and this report kept only counts. Pass sample_ids.")
    not_a_mean = _UnsearchableError(f"{statistic.name!r} cannot be searched: it is no mean over samples. {_INSTEAD}")
    each = np.arange(samples.size)
    try:
        values = values_of(Grouped(samples, each, samples.size), statistic)
    except (ValueError, ZeroDivisionError) as error:  # a user's function that needs several samples
        raise not_a_mean from error
    weights = np.ones(samples.size) if samples.weight is None else samples.weight * samples.unit
    kept = np.flatnonzero(~np.isnan(values) & (weights > 0))
    rows = kept if samples.rows is None else samples.rows[kept]
    subjects = None if samples.subjects is None else samples.subjects[kept]
    probes = np.random.default_rng(0).integers(_PROBES, size=samples.size)
    expected = values_of(Grouped(samples, probes, _PROBES), statistic)
    rounding = 1e-6 * np.abs(values[kept]).sum() / max(len(kept), 1)  # a user's function may work in float32
    for power in (1, 2):
        terms = _Terms(rows, values[kept] ** power, weights[kept], subjects, power)
        if len(kept) and np.allclose(terms.statistic(probes[kept], _PROBES), expected, 1e-6, rounding, equal_nan=True):
            return terms
    raise not_a_mean


def _outcomes(cohort: Cohort, statistic: Statistic, classes: list[_Terms]) -> Outcomes:
    """A sample's value is its mean over the classes, each centred, so that a mix of hard classes is no finding."""
    size = len(cohort.attributes[0].codes)
    total, weights, count, ties = np.zeros((4, size))
    subjects = np.zeros(size, np.int64)
    means = [terms.means(np.zeros(len(terms.rows), np.int64), 1)[0] for terms in classes]
    for terms, mean, mark in zip(classes, means, np.random.default_rng(0).random((len(classes), 2)), strict=True):
        total[terms.rows] += terms.values + (np.mean(means) - mean)
        weights[terms.rows] += terms.weights
        count[terms.rows] += 1
        ties[terms.rows] += mark[0] + mark[1] * terms.values
        if terms.subjects is not None:
            subjects[terms.rows] = terms.subjects
    rows = np.flatnonzero(count)
    values, weights, subjects = total[rows] / count[rows], weights[rows] / count[rows], subjects[rows]
    two_sided = statistic.higher_is_better is None
    if two_sided:
        values = values - (statistic.ideal or 0)
    elif statistic.higher_is_better:
        values = -values
    if classes[0].subjects is None:
        return Outcomes(rows, values, weights, weights, None, ties[rows], two_sided)
    of_patients = weights
    if cohort.metadata.get("weighting") != "subject":
        of_patients = weights / np.bincount(subjects)[subjects]
    return Outcomes(rows, values, of_patients, weights, subjects, ties[rows], two_sided)


def _inside_and_outside(classes: list[_Terms], inside: np.ndarray) -> list[float]:
    """The statistic's means over the classes that both have."""
    by_class = np.array([terms.statistic(1 - inside[terms.rows], 2) for terms in classes])
    in_both = by_class[~np.isnan(by_class).any(1)]
    if not len(in_both):
        return [math.nan, math.nan]
    return in_both.mean(0).tolist()
