"""The precision of a user's function, from calling it on resampled subjects."""

import warnings
from dataclasses import replace

import numpy as np
import torch

from torchfair._classification.predictions import BinaryPredictions
from torchfair._classification.ranking import GROUP_SHIFT
from torchfair._core.grouped import Grouped
from torchfair._core.statistic import OnEachGroup
from torchfair._uncertainty.estimates import MAX_PAIRED_GROUPS, Estimates, Scale
from torchfair._uncertainty.results import IntervalOptions, NoIntervalError
from torchfair._uncertainty.rows import Rows, Term, counting_rows

_MAX_CALLS, _MAX_ROWS = 200_000, 2 * 10**9
MIN_SUBJECTS = 10


def from_resamples(statistic: OnEachGroup, grouped: Grouped, value: np.ndarray, plan: IntervalOptions) -> Estimates:
    """The variance is NaN for a group that is too small, or on whose resamples the function often fails."""
    if plan.resamples * grouped.size > _MAX_CALLS or plan.resamples * grouped.samples.size > _MAX_ROWS:
        raise NoIntervalError(
            f"{plan.resamples:,} resamples would call the function more than {_MAX_CALLS:,} times, or on more than "
            f"{_MAX_ROWS:,} samples in all; lower resamples"
        )
    keep = counting_rows(grouped)
    rows, label = Rows.of(grouped, keep), grouped.problem.label[keep].cpu().numpy()
    everyone, *labels = (
        rows.estimates(value, [Term(np.zeros(len(label)), base)], Scale(), False).subjects
        for base in (np.ones_like(label), label, ~label)
    )
    subjects = np.minimum(*labels)  # the function may rest on the rarer label alone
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


def _resampled(statistic: OnEachGroup, grouped: Grouped, plan: IntervalOptions) -> np.ndarray:
    """(resamples, groups)."""

    def forgiving(preds: torch.Tensor, target: torch.Tensor) -> float:
        try:
            return float(statistic.function(preds, target))
        except (ValueError, ArithmeticError, IndexError):  # such as on a resample with one label only
            return np.nan

    problem, samples, generator = grouped.problem, grouped.problem.samples, plan.generator()
    if samples.subjects is None:  # numbered by content, so that the order of the rows cannot matter
        keys = (grouped.codes << GROUP_SHIFT) + problem.rank_and_label
        subject = keys.argsort().argsort()
    else:
        subject = samples.subjects.unique(return_inverse=True)[1]
    size, results = int(subject.max()) + 1, []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for _ in range(plan.resamples):
            times = torch.from_numpy(np.bincount(generator.integers(size, size=size), minlength=size))
            taken = torch.repeat_interleave(times.to(subject.device)[subject])
            drawn = replace(
                samples,
                size=len(taken),
                score=samples.score[taken],
                label=problem.label[taken],
                rows=None,
                subjects=None,
            )
            regrouped = Grouped(
                drawn, BinaryPredictions(drawn, problem.settings), grouped.codes[taken], grouped.size, False
            )
            results.append(OnEachGroup(forgiving)(regrouped))
    return np.array(results)
