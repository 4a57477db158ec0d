"""The precision of a statistic that has no influence function, from its values on resampled subjects."""

import warnings

import numpy as np

from torchfair._core.samples import Grouped, Influence, Samples
from torchfair._core.statistic import Statistic
from torchfair._uncertainty.estimates import MAX_PAIRED_GROUPS, Estimates, Scale
from torchfair._uncertainty.influence import counting_rows
from torchfair._uncertainty.results import IntervalOptions, NoIntervalError

_MAX_CALLS, _MAX_ROWS = 200_000, 2 * 10**9
MIN_SUBJECTS = 10


def from_resamples(statistic: Statistic, grouped: Grouped, value: np.ndarray, plan: IntervalOptions) -> Estimates:
    """The variance is NaN for a group that is too small, or on whose resamples the statistic often fails."""
    if plan.resamples * grouped.size > _MAX_CALLS or plan.resamples * int(grouped.n.sum()) > _MAX_ROWS:
        raise NoIntervalError(
            f"{plan.resamples:,} resamples would call the function more than {_MAX_CALLS:,} times, or on more than "
            f"{_MAX_ROWS:,} samples in all; lower resamples"
        )
    positions, rows = counting_rows(grouped)

    def subjects_among(base: np.ndarray) -> np.ndarray:
        return rows.estimates(value, [Influence(np.zeros(len(base)), base)], Scale(), False).subjects

    everyone = subjects = subjects_among(np.ones(len(positions), bool))
    if statistic.needs_labels:  # it may rest on the rarer label alone
        label = grouped["label"][positions]
        subjects = np.minimum(subjects_among(label), subjects_among(~label))
    errors = _resampled(statistic, grouped, plan) - value
    failed = ~np.isfinite(errors)
    usable = (failed.mean(0) <= 0.1) & (everyone > MIN_SUBJECTS - 0.5)
    errors[failed], successes = 0, (~failed).sum(0)
    bias = errors.sum(0) / successes
    errors = np.where(failed | ~usable, 0, errors - bias) / np.sqrt(np.maximum(successes, 1))
    # Resampling sees only part of a function's bias, so what it sees counts double.
    variance = np.where(usable, np.square(errors).sum(0) + (2 * bias) ** 2, np.nan)
    if not usable.any():
        return Estimates(value, variance, subjects, everyone - 1, None, Scale())
    reach = 3 * np.sqrt(np.nanmax(variance * subjects))  # three deviations of a single subject
    if reach <= 1e-12 * np.nanmax(np.abs(value)):
        raise NoIntervalError(
            "the function gives the same value on every resample, so nothing says how far it could vary"
        )
    covariance = None
    if rows.subjects is not None and grouped.size <= MAX_PAIRED_GROUPS:
        covariance = np.einsum("ri,rj->ij", errors, errors) * (1 - np.eye(grouped.size))
    scale = Scale(np.nanmin(value) - reach, np.nanmax(value) + reach)
    return Estimates(value, variance, subjects, everyone - 1, None, scale, covariance=covariance)


def _resampled(statistic: Statistic, grouped: Grouped, plan: IntervalOptions) -> np.ndarray:
    """(resamples, groups)."""
    samples, generator = grouped.samples, plan.generator()
    columns = {name: grouped[name] for name in statistic.columns}
    # Sorted by content, so that the order of the rows cannot matter.
    weights = [] if samples.weight is None or samples.weight is samples.count else [samples.weight]
    rows = np.lexsort([*weights, *reversed(columns.values()), grouped.codes])
    if samples.count is not None:
        rows = rows.repeat(samples.count[rows])
    subject = np.arange(len(rows))
    if samples.subjects is not None:
        subject = np.unique(samples.subjects[rows], return_inverse=True)[1]
    size, bounds = int(subject.max()) + 1, grouped.codes[rows].searchsorted(np.arange(grouped.size + 1))

    def on_one_group(taken: np.ndarray) -> float:
        drawn = Samples(
            size=len(taken),
            columns={name: column[taken] for name, column in columns.items()},
            weight=weights[0][taken] if weights else None,
            unit=samples.unit,
        )
        try:
            return float(statistic.value(Grouped(drawn, np.zeros(len(taken), np.int64), 1))[0])
        except (ValueError, ArithmeticError, IndexError):  # such as on a resample with one label only
            return np.nan

    results = np.empty((plan.resamples, grouped.size))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for resample in results:
            times = np.bincount(generator.integers(size, size=size), minlength=size)[subject]
            for group in range(grouped.size):
                own = slice(bounds[group], bounds[group + 1])
                resample[group] = on_one_group(rows[own].repeat(times[own]))
    return results
