"""The calibration intercept and slope: logistic regressions of the label on the logit (Cox, Biometrika 45:562, 1958).

The intercept is fitted with the slope held at 1, as Van Calster et al. advise (BMC Medicine 17:230, 2019).
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from torchfair._data.sums import group_sums
from torchfair._errors import plural
from torchfair._stats.samples import Grouped
from torchfair._tasks.classification.predictions import predictions_of

FEWEST_OF_A_LABEL = 5  # independent samples; with fewer, a normal interval cannot be trusted
_TOO_FEW = f"an interval needs {FEWEST_OF_A_LABEL} independent samples of each label"
_SATURATED = 60.0  # a logit this far from 0 is a probability of 0 or 1 to any sum


class Coefficient(NamedTuple):
    value: float = math.nan
    error: float = math.nan  # the standard error
    freedom: float = math.inf  # its degrees of freedom
    reason: str | None = None  # why a number is NaN, or what it leaves out


class GroupLogits(NamedTuple):
    """One group's rows that have weight, in an order that depends only on their values."""

    logit: np.ndarray  # infinite where the probability is 0 or 1
    label: np.ndarray
    weight: np.ndarray
    repeats: np.ndarray  # how many independent samples share that weight
    subjects: np.ndarray | None

    def take(self, rows: np.ndarray) -> "GroupLogits":
        subjects = self.subjects
        if subjects is not None:
            subjects = subjects[rows]
        return GroupLogits(self.logit[rows], self.label[rows], self.weight[rows], self.repeats[rows], subjects)

    def independent(self, marked: np.ndarray) -> int:
        if self.subjects is None:
            return int(self.repeats[marked].sum())
        return len(np.unique(self.subjects[marked]))


def of_each_group(grouped: Grouped) -> Iterator[GroupLogits]:
    samples = predictions_of(grouped)
    weight = count = np.ones(samples.size)
    if samples.weight is not None:
        weight = samples.weight / samples.weight.max(initial=1)
    if samples.count is not None:
        count = samples.count.astype(np.float64)
    logit = samples["score"].astype(np.float64)
    if samples.score_type != "logit":
        with np.errstate(divide="ignore"):
            logit = np.log(samples["probability"]) - np.log1p(-samples["probability"])
    everyone = GroupLogits(logit, samples["label"], weight, count, samples.subjects)
    order = samples.order.rows
    order = order[np.lexsort([weight[order], samples["label"][order], logit[order]])]  # quick, as only ties move
    for rows in grouped.members(order):
        yield everyone.take(rows[weight[rows] > 0])


def intercept(group: GroupLogits) -> Coefficient:
    """What must be added to every logit for the expected number of cases to be the observed one. 0 is ideal."""
    from scipy.optimize import brentq
    from scipy.special import expit

    if group.label.all() or not group.label.any():
        return Coefficient(reason="one label only")
    cases = (group.weight * group.label).sum()

    def surplus(shift: float) -> float:
        return (group.weight * expit(group.logit + shift)).sum() - cases

    finite = group.logit[np.isfinite(group.logit)]
    low, high = -finite.max(initial=0) - _SATURATED, -finite.min(initial=0) + _SATURATED
    rounding = 1e-12 * group.weight.sum()
    if surplus(low) > -rounding or surplus(high) < rounding:
        return Coefficient(reason="the probabilities of exactly 0 or 1 leave no intercept that fits")
    shift = brentq(surplus, low, high, xtol=1e-11, maxiter=1000)
    return _with_error(shift, group, expit(group.logit + shift), np.ones(len(group.logit)))


def slope(group: GroupLogits) -> Coefficient:
    """1 is ideal; below 1, the probabilities are too extreme. Those of exactly 0 or 1 have no logit, and no part."""
    certain = np.isinf(group.logit)
    wrong = int(group.repeats[certain & (group.label != (group.logit > 0))].sum())
    found = _slope_of_finite(group.take(~certain))
    if wrong and found.reason is None:
        return found._replace(reason=f"it leaves out {plural(wrong, 'sample')} whose probability of 0 or 1 was wrong")
    return found


def _slope_of_finite(group: GroupLogits) -> Coefficient:
    cases, others = group.logit[group.label], group.logit[~group.label]
    if not len(cases) or not len(others):
        return Coefficient(reason="one label only among the probabilities between 0 and 1")
    if np.ptp(group.logit) == 0:
        return Coefficient(reason="every probability is the same")
    if cases.min() >= others.max() or others.min() >= cases.max():
        return Coefficient(reason="the scores separate the labels, so the slope is infinite")
    return _fitted_slope(group)


def _fitted_slope(group: GroupLogits) -> Coefficient:
    from scipy.optimize import minimize
    from scipy.special import expit, log_expit

    share, sign, scale = group.weight / group.weight.sum(), 2.0 * group.label - 1, group.logit.std()
    design = np.stack([np.ones(len(share)), (group.logit - group.logit.mean()) / scale])

    def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        margin = sign * (coefficients @ design)
        return -share @ log_expit(margin), -design @ (share * sign * expit(-margin))

    def curvature(coefficients: np.ndarray) -> np.ndarray:
        fitted = expit(coefficients @ design)
        return (design * (share * fitted * (1 - fitted))) @ design.T

    # This method calls no LAPACK routine, whose last digits can differ between processes.
    fit = minimize(loss, np.zeros(2), method="trust-ncg", jac=True, hess=curvature, options={"gtol": 1e-10})
    if not np.abs(fit.jac).max() < 1e-7:  # rounding of the loss may stop it before gtol
        return Coefficient(reason="the fit did not converge")
    fitted = expit(fit.x @ design)
    centred = group.logit - np.average(group.logit, weights=share * fitted * (1 - fitted))
    return _with_error(float(fit.x[1] / scale), group, fitted, centred)


def _with_error(value: float, group: GroupLogits, fitted: np.ndarray, regressor: np.ndarray) -> Coefficient:
    """The larger of the model's standard error, which is steadier in small groups, and the sandwich, which also holds
    where the model is wrong or patients repeat (Liang and Zeger, Biometrika 73:13, 1986)."""
    if min(group.independent(group.label), group.independent(~group.label)) < FEWEST_OF_A_LABEL:
        return Coefficient(value, reason=_TOO_FEW)
    information = group.weight * fitted * (1 - fitted) * regressor**2
    scores = group.weight * (group.label - fitted) * regressor
    by_model = (group.weight / group.repeats * information).sum()
    by_sandwich, freedom = (scores**2 / group.repeats).sum(), math.inf
    if group.subjects is not None:
        by_sandwich, freedom = _of_clusters(group.subjects, scores, information)
    return Coefficient(value, math.sqrt(max(by_model, by_sandwich)) / information.sum(), freedom)


def _of_clusters(subjects: np.ndarray, scores: np.ndarray, information: np.ndarray) -> tuple[float, float]:
    """The middle of the sandwich, corrected for each patient's leverage, and its degrees of freedom, as Kauermann and
    Carroll advise (JASA 96:1387, 2001). The sums are sorted because the patients' codes depend on their order."""
    patients, codes = np.unique(subjects, return_inverse=True)
    leverage = group_sums(codes, len(patients), information) / information.sum()
    squares = group_sums(codes, len(patients), scores) ** 2 / (1 - leverage).clip(1e-12)
    return np.sort(squares).sum(), max(1 / np.sort(leverage**2).sum() - 1, 1.0)
