"""Groups' variances -> their effective sample sizes, with the guards that small groups need."""

from typing import Any, NamedTuple

import numpy as np

from torchfair._stats.limits import Shares

MAX_PAIRED_GROUPS = 64  # beyond this, nothing is computed for each pair of groups
_FEWEST_PATIENTS = 3  # with fewer, a group says nothing about its own spread
_FREEDOM_OF_ONE = 4  # so a continuous value of one patient gets a t's heavy tails (Lange et al., JASA 84:881, 1989)
_UNSEEN = 3  # the rule of three: so many may be expected where none was seen (Hanley and Lippman-Hand, JAMA 249:1743)


class Estimates(NamedTuple):
    """Arrays of one shape, whose first axis runs over the groups that are compared."""

    value: np.ndarray
    variance: np.ndarray
    subjects: np.ndarray  # how many independent subjects of equal weight the value is worth
    patients: np.ndarray  # how many it rests on, whatever their weights
    freedom: np.ndarray  # the variance's degrees of freedom
    step: np.ndarray  # how far one sample moves a value that counts; 0 for a continuous value
    binomial: np.ndarray  # not 0 for a plain rate, whose variance follows from its value
    floor: np.ndarray
    ceiling: np.ndarray

    def take(self, index: Any) -> "Estimates":
        return Estimates(*(field[index] for field in self))


def as_shares(groups: Estimates) -> Shares:
    """A group's dispersion is its subjects' variance over the largest that its range allows, that of coin flips.

    A small group that happens to hold no failures looks both better and more precise than it is. So a dispersion
    below that of all groups is moderated towards it (after Smyth, Stat Appl Genet Mol Biol 3:3, 2004), the further the
    more a few unseen patients at the far end of the range would add. One above it stands.
    """
    below, above = groups.value - groups.floor, groups.ceiling - groups.value
    scatter, coin = groups.subjects * groups.variance, below * above + groups.variance
    own = _ratio(scatter, coin, otherwise=0)
    pooled = _ratio((groups.freedom * scatter).sum(0), (groups.freedom * coin).sum(0), otherwise=1)
    expected = np.maximum(pooled, groups.subjects * groups.step)  # the latter if its samples were independent
    people, few = np.minimum(groups.subjects, groups.patients), groups.patients < _FEWEST_PATIENTS
    unseen = _UNSEEN * groups.subjects * np.square(np.maximum(below, above) / people)
    pull = np.where(few, 1, unseen / (unseen + expected * coin))
    dispersion = np.maximum(own, own + pull * (expected - own))

    # Only what a group's dispersion has beyond the expected one rests on that group alone.
    excess = (1 - expected / dispersion).clip(0)
    noise = np.maximum(excess / groups.freedom.clip(1), 1 / groups.freedom.sum(0).clip(1))
    noise = np.where(few & (groups.step == 0), noise.clip(1 / (_FREEDOM_OF_ONE * groups.patients)), noise)
    all_or_nothing = (groups.step > 0) & (np.abs(dispersion - 1) < 1e-7)  # as copies of one image are
    as_coins = (groups.binomial != 0) | all_or_nothing
    trials = np.where(as_coins, groups.subjects, groups.subjects / dispersion)
    noise, own_noise = np.where(as_coins, 0, [noise, 1 / groups.freedom.clip(1)])
    return Shares(groups.value, trials, noise, own_noise, groups.floor, groups.ceiling)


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
