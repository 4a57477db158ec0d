"""What a fair model would show: every group with the same true value, each as precise as it is here."""

from typing import NamedTuple

import numpy as np

from torchfair._uncertainty.estimates import Estimates
from torchfair._uncertainty.results import IntervalOptions

_TRUST = 5  # times the kurtosis: how many subjects a group needs before its own low variance counts half
_TINY = 1e-12


class FairModel(NamedTuple):
    values: np.ndarray  # (resamples, groups)
    overall: np.ndarray  # (resamples,) the statistic on all groups together
    departures: np.ndarray  # (resamples,) how unusual the groups are
    observed: np.ndarray  # the same for the real groups


def fair_model(groups: Estimates, plan: IntervalOptions, *stream: int) -> FairModel:
    generator, shape = plan.generator(2, *stream), plan.shape_of_draws(len(groups.value))
    value, (trials, noise) = groups.standardized()[0], _trials(groups)
    common = np.clip(np.average(value, weights=trials), _TINY, 1 - _TINY)
    # A beta-binomial with the variance of `trials` coin flips: binomial for a plain rate, beta for a mean.
    grain = 0 if groups.steps is None else 1 / groups.steps
    overdispersion = ((1 / trials - grain) / np.maximum(1 - grain, _TINY)).clip(_TINY, 1 - 1e-6)
    concentration = 1 / overdispersion - 1
    draws = generator.beta(common * concentration, (1 - common) * concentration, shape)
    if groups.steps is not None:
        draws = generator.binomial(groups.steps.astype(np.int64), draws) / groups.steps
    if groups.covariance is not None:  # each group keeps its draws, in the order of correlated normals
        ranks = groups.normal_draws(generator, shape).argsort(0).argsort(0)
        draws = np.take_along_axis(np.sort(draws, 0), ranks, 0)
    observed = _deviances(value, trials)
    if not groups.binomial:  # Student's t to a normal score, since the variances are estimates
        freedom = _degrees_of_freedom(trials, noise)
        observed = np.maximum(freedom - 0.5, 0) * np.log1p(observed / freedom)
    overall, (floor, _, _), width = np.average(draws, -1, trials), groups.scale, groups.scale.width
    departures = _departure(_deviances(draws, trials), draws > overall[:, None])
    return FairModel(floor + width * draws, floor + width * overall, departures, _departure(observed, value > common))


def p_value(models: list[FairModel]) -> float:
    """How often a fair model has, in any of the statistics and classes, groups as unusual as the most unusual here."""
    departures = np.max([model.departures for model in models], 0)
    observed = np.max([model.observed for model in models])
    return (1 + int((departures >= observed - 1e-6).sum())) / (1 + len(departures))


def _trials(groups: Estimates) -> tuple[np.ndarray, np.ndarray]:
    """How many coin flips each group is as precise as; and the noise in that, as 1 / degrees of freedom.

    A dispersion is a subject's variance over a coin flip's. A small group that happens to hold no failures looks both
    better and more precise than it is, so a dispersion below the expected one is pulled up, while one above it stands.
    """
    (value, variance), subjects, freedom = groups.standardized(), groups.subjects, groups.freedom
    unbiased = np.where(freedom > 1e-6, variance * (freedom + 1) / freedom.clip(_TINY), 0)
    scatter, coin = subjects * unbiased, value * (1 - value) + unbiased
    expected, common = _expected_dispersion(groups, scatter, coin), np.average(value, weights=subjects)
    prior = _TRUST * groups.kurtosis * max(common * (1 - common), _TINY)
    dispersion = np.maximum(
        scatter / coin.clip(_TINY), (freedom * scatter + prior * expected) / (freedom * coin + prior)
    )
    noise = (1 - expected / dispersion) / freedom.clip(1)
    if groups.steps is None:  # one or two subjects can be further out than a beta allows: match their kurtosis with a t
        tails = (groups.kurtosis - 3) / (freedom + 1) ** 2
        noise = np.maximum(noise, 1 / max(freedom.sum(), 1)) + tails / (6 + 4 * tails)
    else:  # part of a count's variance follows from its value, and only the rest is estimated
        estimated = (1 - subjects / groups.steps / expected).clip(0.5) if groups.rate else 0.5
        noise = np.maximum(noise, estimated / max(freedom.sum(), 1))
    return (subjects / dispersion).clip(1, groups.steps), noise


def _expected_dispersion(groups: Estimates, scatter: np.ndarray, coin: np.ndarray) -> np.ndarray:
    """What each group's would be if a subject's samples were as much alike as they are over all groups."""
    information = groups.freedom * coin
    if information.sum() <= _TINY:
        return np.ones_like(coin)
    independent = np.zeros_like(coin) if groups.steps is None else (groups.subjects / groups.steps).clip(max=1)
    pooled, least = (groups.freedom * scatter).sum() / information.sum(), np.average(independent, weights=information)
    # A few equal values do not show that there is no variance.
    alike = np.clip((pooled - least) / max(1 - least, 1e-6), min(groups.subjects.sum() ** -2, 1), 1)
    return independent + (1 - independent) * alike


def _degrees_of_freedom(trials: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Of each group's difference from the rest."""
    share = trials / trials.sum()
    rest = ((share * noise).sum() - share * noise) / (1 - share)
    return 1 / ((1 - share) * noise + share * rest)


def _departure(deviances: np.ndarray, above: np.ndarray) -> np.ndarray:
    """The most unusual group above the rest, plus the most unusual one below."""
    return (deviances * above).max(-1) + (deviances * ~above).max(-1)


def _deviances(values: np.ndarray, trials: np.ndarray) -> np.ndarray:
    """Each group against the rest: a squared z-score for large groups, with lighter tails than one for tiny ones."""
    total, hits = trials.sum(), values * trials
    all_hits = hits.sum(-1, keepdims=True)
    apart = trials * _entropy(values) + (total - trials) * _entropy((all_hits - hits) / (total - trials))
    return (2 * (total * _entropy(all_hits / total) - apart)).clip(0)


def _entropy(share: np.ndarray) -> np.ndarray:
    share = share.clip(1e-300, 1 - 2**-53)
    return -share * np.log(share) - (1 - share) * np.log1p(-share)
