"""The precision of a statistic that has no influence function, from its values on resampled patients."""

import warnings
from dataclasses import replace

import numpy as np

from torchfair._stats.estimates import MAX_PAIRED_GROUPS, Estimates
from torchfair._stats.results import IntervalOptions, NoIntervalError
from torchfair._stats.samples import Grouped, Samples
from torchfair._stats.statistic import Statistic
from torchfair._stats.variance.clusters import clusters_of

_MAX_CALLS, _MAX_ROWS = 200_000, 2 * 10**9
_FEWEST_PATIENTS = 10
NOT_RESAMPLED = f"fewer than {_FEWEST_PATIENTS} independent samples, or the function fails on over 10% of the resamples"


def from_resamples(
    statistic: Statistic, grouped: Grouped, value: np.ndarray, options: IntervalOptions, repeats: int = 1
) -> tuple[Estimates, np.ndarray | None]:
    """The groups' estimates and their covariance (Efron, Ann Statist 7:1, 1979), in one of `repeats` such calls.

    The variance is NaN for a group that is too small, or on whose resamples the statistic often fails.
    """
    resamples = options.resamples * repeats
    if resamples * grouped.size > _MAX_CALLS or resamples * int(grouped.n.sum()) > _MAX_ROWS:
        raise NoIntervalError(
            f"{options.resamples:,} resamples would call the function more than {_MAX_CALLS:,} times, or on more than "
            f"{_MAX_ROWS:,} samples in all; lower resamples"
        )
    patients = subjects = _patients_among(grouped, np.ones(len(grouped.codes), bool))
    if statistic.needs_labels:  # it may rest on the rarer label alone
        subjects = np.minimum(_patients_among(grouped, grouped["label"]), _patients_among(grouped, ~grouped["label"]))
    subjects = subjects.clip(1)

    errors = _resampled(statistic, grouped, options) - value
    failed = ~np.isfinite(errors)
    usable = (failed.mean(0) <= 0.1) & (patients >= _FEWEST_PATIENTS)
    errors[failed], successes = 0, (~failed).sum(0)
    bias = errors.sum(0) / successes
    errors = np.where(failed | ~usable, 0, errors - bias) / np.sqrt(np.maximum(successes, 1))
    # Resampling sees only part of a function's bias, so what it sees counts double.
    variance = np.where(usable, np.square(errors).sum(0) + (2 * bias) ** 2, np.nan)

    # Its range is taken to reach three deviations of a single patient beyond the groups' values.
    reach = 3 * np.sqrt((variance * subjects).max(where=usable, initial=0))
    if usable.any() and reach <= 1e-12 * np.nanmax(np.abs(value)):
        raise NoIntervalError(
            "the function gives the same value on every resample, so nothing says how far it could vary"
        )
    floor = max(value.min(where=usable, initial=np.inf) - reach, statistic.range[0])
    ceiling = min(value.max(where=usable, initial=-np.inf) + reach, statistic.range[1])
    covariance = None
    if grouped.samples.subjects is not None and grouped.size <= MAX_PAIRED_GROUPS:
        covariance = np.einsum("ri,rj->ij", errors, errors) * (1 - np.eye(grouped.size))
    zeros = np.zeros(grouped.size)
    estimates = Estimates(*[zeros] * len(Estimates._fields))._replace(
        value=value,
        variance=variance,
        subjects=subjects,
        patients=patients,
        freedom=patients - 1,
        floor=zeros + floor,
        ceiling=zeros + ceiling,
        n=grouped.n,
        fewest=patients,
        model_value=value,
    )
    return estimates, covariance


def _patients_among(grouped: Grouped, marked: np.ndarray) -> np.ndarray:
    """How many of each group's patients have a marked sample."""
    clusters = grouped.derived(clusters_of)
    if grouped.samples.subjects is None:
        return grouped.count(marked)
    return clusters.by_group(clusters.totals(marked) > 0)


def _resampled(statistic: Statistic, grouped: Grouped, options: IntervalOptions) -> np.ndarray:
    """(resamples, groups)."""
    samples, generator = grouped.samples, options.generator()
    columns = {name: grouped[name] for name in statistic.columns}
    # Sorted by content, so that the order of the rows cannot matter.
    keys, weight = [*reversed(columns.values()), grouped.codes], samples.weight
    if weight is samples.count:  # such rows are repeated below
        weight = None
    if weight is not None:
        keys.insert(0, weight)
    rows = np.lexsort(keys)
    if samples.count is not None:
        rows = rows.repeat(samples.count[rows])
    subject = np.arange(len(rows))
    if samples.subjects is not None:
        subject = np.unique(samples.subjects[rows], return_inverse=True)[1]
    size, bounds = int(subject.max()) + 1, grouped.codes[rows].searchsorted(np.arange(grouped.size + 1))

    def on_one_group(taken: np.ndarray) -> float:
        drawn = Samples(size=len(taken), columns={name: column[taken] for name, column in columns.items()})
        if weight is not None:
            drawn = replace(drawn, weight=weight[taken], unit=samples.unit)
        try:
            return float(statistic.value(Grouped(drawn, np.zeros(len(taken), np.int64), 1))[0])
        except (ValueError, ArithmeticError, IndexError):  # such as on a resample with one label only
            return np.nan

    results = np.empty((options.resamples, grouped.size))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for resample in results:
            times = np.bincount(generator.integers(size, size=size), minlength=size)[subject]
            for group in range(grouped.size):
                own = slice(bounds[group], bounds[group + 1])
                resample[group] = on_one_group(rows[own].repeat(times[own]))
    return results
