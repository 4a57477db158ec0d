"""`Estimates` as shares of an effective number of trials, with the variance of small groups moderated."""

import numpy as np

from torchfair._stats.estimates import Estimates
from torchfair._stats.intervals.limits import Pair, Shares

_FEWEST_PATIENTS = 3  # with fewer, a group says nothing about its own spread
_FREEDOM_OF_ONE = 4  # so a continuous value of one patient gets a t's heavy tails (Lange et al., JASA 84:881, 1989)
_UNSEEN = 3  # the rule of three: so many may be expected where none was seen (Hanley and Lippman-Hand, JAMA 249:1743)


def as_shares(groups: Estimates) -> Shares:
    """The first axis runs over the groups that are compared.

    A group's dispersion is its subjects' variance over the largest that its range allows, that of coin flips.

    A small group that happens to hold no failures looks both better and more precise than it is. So a dispersion
    below the pooled one is moderated towards it (after Smyth, Stat Appl Genet Mol Biol 3:3, 2004). The pull is the
    share of the variance that a few unseen patients, at the far end of the range, would add.
    """
    below, above = groups.value - groups.floor, groups.ceiling - groups.value
    scatter, coin = groups.subjects * groups.variance, below * above + groups.variance
    own = _ratio(scatter, coin, otherwise=0)
    total_scatter, total_coin, total_freedom = (
        np.where(groups.has_limits, groups.freedom * amount, 0).sum(0) for amount in (scatter, coin, 1)
    )
    pooled = _ratio(total_scatter, total_coin, otherwise=1)
    expected = np.maximum(pooled, groups.subjects * groups.step)  # the latter if its samples were independent
    people, few = np.minimum(groups.subjects, groups.patients), groups.patients < _FEWEST_PATIENTS
    unseen = _UNSEEN * groups.subjects * np.square(np.maximum(below, above) / people)
    pull = np.where(few, 1, unseen / (unseen + expected * coin))
    dispersion = np.maximum(own, own + pull * (expected - own))

    # Only what a group's dispersion has beyond the expected one rests on that group alone.
    excess = (1 - expected / dispersion).clip(0)
    noise = np.maximum(excess / groups.freedom.clip(1), 1 / total_freedom.clip(1))
    noise = np.where(few & (groups.step == 0), noise.clip(1 / (_FREEDOM_OF_ONE * groups.patients)), noise)
    all_or_nothing = (groups.step > 0) & (np.abs(dispersion - 1) < 1e-7)  # as copies of one image are
    as_coins = (groups.binomial != 0) | all_or_nothing
    trials = np.where(as_coins, groups.subjects, groups.subjects / dispersion)
    noise, own_noise = np.where(as_coins, 0, [noise, 1 / groups.freedom.clip(1)])
    return Shares(groups.value, trials, noise, own_noise, groups.floor, groups.ceiling)


def as_pair(both: Estimates) -> Pair:
    """The first axis holds the groups, then their references."""
    shares = as_shares(both)
    return Pair(shares.take(0), shares.take(1), overlap(2 * both.covariance[0], both.take(0), both.take(1)))


def own_limits(groups: Estimates, confidence: float) -> np.ndarray:
    """(2, ...) each group's interval, with no correction for their number. The first axis runs over the groups."""
    limits, known = np.full((2, *groups.value.shape), np.nan), groups.has_limits
    limits[:, known] = as_shares(groups).take(known).limits((1 - confidence) / 2)
    return limits


def overlap(cancelled: np.ndarray, first: Estimates, second: Estimates) -> np.ndarray:
    """`Pair.overlap`, where shared patients take `cancelled` off the variance of the difference.

    Counts get one more pair that disagrees, so that agreement in all is not taken for certainty (Agresti and Min,
    Statistics in Medicine 24:729, 2005).
    """
    variance = first.variance + second.variance + np.square(np.maximum(first.step, second.step))
    share = np.sign(cancelled) * _ratio(np.abs(cancelled), variance, otherwise=0)
    few = np.minimum(first.patients, second.patients) < _FEWEST_PATIENTS
    return np.where(few, share.clip(max=0), share)


def _ratio(top: np.ndarray, bottom: np.ndarray, otherwise: float) -> np.ndarray:
    known = (top > 0) & (bottom > 0)
    return np.where(known, top / np.where(known, bottom, 1), otherwise)
