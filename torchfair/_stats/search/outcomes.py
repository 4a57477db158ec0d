"""A statistic as a value for each sample, which is what the search takes the means of."""

import math
from typing import NamedTuple

import numpy as np

from torchfair._data.sums import group_sums
from torchfair._stats.evaluation import Evaluation
from torchfair._stats.samples import Cohort, Grouped, Samples
from torchfair._stats.search.permutation import Outcomes
from torchfair._stats.statistic import Statistic, values_of

_PROBES = 4
_INSTEAD = "Search a mean over samples: a rate such as sensitivity, Dice, an error, or a loss such as 'brier'."


class UnsearchableError(ValueError):
    """Of a statistic."""


class SampleValues(NamedTuple):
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


def require_searchable(statistic: Statistic) -> None:
    if statistic.compares_pairs:
        raise UnsearchableError(
            f"{statistic.name!r} cannot be searched: it compares pairs of samples and is no mean over them, and no "
            f"test of such a search has held its level. {_INSTEAD}"
        )
    if statistic.no_interval:
        raise UnsearchableError(f"{statistic.name!r} cannot be searched: {statistic.no_interval}. {_INSTEAD}")
    if statistic.higher_is_better is None and statistic.ideal is None:
        raise UnsearchableError(
            f"Neither a higher nor a lower {statistic.name!r} is known to be worse. Declare higher_is_better."
        )


def sample_values(evaluation: Evaluation, statistic: Statistic, samples: Samples) -> SampleValues | None:
    """Each sample's value as a group of its own. Their means must give the statistic of any other groups."""
    if math.isnan(evaluation.values(statistic, evaluation.grouped(samples, None))[0]):
        return None
    if samples.count is not None:
        raise ValueError("The search needs each sample, and this report kept only counts. Pass sample_ids.")
    not_a_mean = UnsearchableError(f"{statistic.name!r} cannot be searched: it is no mean over samples. {_INSTEAD}")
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
        terms = SampleValues(rows, values[kept] ** power, weights[kept], subjects, power)
        if len(kept) and np.allclose(terms.statistic(probes[kept], _PROBES), expected, 1e-6, rounding, equal_nan=True):
            return terms
    raise not_a_mean


def outcomes_of(cohort: Cohort, statistic: Statistic, classes: list[SampleValues]) -> Outcomes:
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


def inside_and_outside(classes: list[SampleValues], inside: np.ndarray) -> list[float]:
    """The statistic's means over the classes that both have."""
    by_class = np.array([terms.statistic(1 - inside[terms.rows], 2) for terms in classes])
    in_both = by_class[~np.isnan(by_class).any(1)]
    if not len(in_both):
        return [math.nan, math.nan]
    return in_both.mean(0).tolist()
