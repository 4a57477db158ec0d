"""Confidence limits of one value, and of the difference or ratio of two.

Every value is treated as a share of an effective number of trials (Korn and Graubard, Survey Methodology 24:193, 1998).
"""

import math
from functools import lru_cache
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

EXACT, JEFFREYS = 0.0, 0.5  # the trials that a limit adds in its own favour: Clopper and Pearson's, and Jeffreys's
_LARGEST_Z = 38.0  # beyond it a p-value underflows
_MOST_TO_SUM = 1000  # trials; beyond them the closed form is right to four decimals
_Z_BITS = 24
_STEPS = np.linspace(-1, 1, 7)


class Shares(NamedTuple):
    """Values between `floor` and `ceiling`, each as precise as a share of `trials` coin flips. Arrays of one shape."""

    value: np.ndarray
    trials: np.ndarray
    noise: np.ndarray  # 1 over the degrees of freedom of `trials`; 0 where it is known
    own_noise: np.ndarray  # the same, if the value's own samples alone are trusted for it
    floor: np.ndarray
    ceiling: np.ndarray

    def take(self, index: Any) -> "Shares":
        return Shares(*(field[index] for field in self))

    def mirrored(self) -> "Shares":
        """Of minus each value."""
        return self._replace(value=-self.value, floor=-self.ceiling, ceiling=-self.floor)

    @property
    def variance(self) -> np.ndarray:
        """With half a trial at each end, so that it is never 0."""
        half = (self.ceiling - self.floor) / (2 * self.trials)
        return (self.value - self.floor + half) * (self.ceiling - self.value + half) / (self.trials + 2)

    def lower(self, z: np.ndarray | float, added: float = JEFFREYS) -> np.ndarray:
        """A beta quantile, `z` normal deviations down. At an end of the range it is always the exact limit (Brown, Cai
        and DasGupta, Statistical Science 16:101, 2001)."""
        width = self.ceiling - self.floor
        hits = np.minimum(self.trials * (self.value - self.floor) / width + added, self.trials)
        misses = np.maximum(self.trials * (self.ceiling - self.value) / width + 1 - added, 1)
        odds = _beta_odds(hits, misses, z)
        # Measured from the nearer end, because the other one can be so far away that it swallows every digit.
        limit = np.where(odds < 1, self.floor + width * odds / (1 + odds), self.ceiling - width / (1 + odds))
        return np.minimum(limit, self.value)

    def upper(self, z: np.ndarray | float, added: float = JEFFREYS) -> np.ndarray:
        return 0.0 - self.mirrored().lower(z, added)

    def limits(self, tail: float) -> tuple[np.ndarray, np.ndarray]:
        """Each value's own. For a plain rate they are Clopper and Pearson's."""
        z = student(normal_quantile(tail), self.own_noise)
        low, high, hits = self.lower(z, EXACT), self.upper(z, EXACT), self.value * self.trials
        counted = (self.own_noise == 0) & (self.floor == 0) & (self.ceiling == 1) & (self.trials <= _MOST_TO_SUM)
        counted &= _is_whole(hits) & _is_whole(self.trials)
        counts = np.rint([hits[counted], self.trials[counted]]).astype(int).T.tolist()
        low[counted] = [_exact_lower(count, trials, tail) for count, trials in counts]
        high[counted] = [1 - _exact_lower(trials - count, trials, tail) for count, trials in counts]
        return low, high


class Pair(NamedTuple):
    """Two values. Their limits are combined by propagating imprecision (Newcombe, Commun Stat Theory Methods 40:3154,
    2011): `z` is split between the two in every way, and the furthest result is kept."""

    first: Shares
    second: Shares
    overlap: np.ndarray  # the share of their summed variances that cancels in a difference, as patients are in both

    def swapped(self) -> "Pair":
        return Pair(self.second, self.first, self.overlap)

    def lowest_difference(self, z: np.ndarray | float) -> np.ndarray:
        """Of first minus second."""
        down, up = self._splits(z, self._share_of_first(1, 1), self.overlap)
        return (self.first.lower(down) - self.second.upper(up)).min(0)

    def highest_difference(self, z: np.ndarray | float) -> np.ndarray:
        return 0.0 - self.swapped().lowest_difference(z)

    def lowest_ratio(self, z: float) -> np.ndarray:
        """Of first over second, where neither is negative."""
        plain, share = self._share_of_first(1, 1), self._share_of_first(self.second.upper(0), self.first.upper(0))
        overlap = self.overlap * np.sqrt(share * (1 - share) / (plain * (1 - plain)))
        down, up = self._splits(z, share, np.fmin(overlap, self.overlap))
        return (self.first.lower(down).clip(0) / self.second.upper(up)).min(0)

    def z_score(self) -> np.ndarray:
        """The largest `z` whose limits leave out a difference of 0, so that a test and its interval agree."""
        below = self.first.value < self.second.value
        higher = Shares(*np.where(below, self.second, self.first))
        lower = Shares(*np.where(below, self.first, self.second))
        ordered = Pair(higher, lower, self.overlap)
        # A search on one fixed grid. Few pairs try many points in a round, since a round costs more than a point.
        bits = next(bits for bits in (6, 4, 2, 1) if below.size << bits <= 512 or bits == 1)
        points = np.arange(1, 2**bits).reshape(-1, *[1] * below.ndim)
        z, step = np.zeros(below.shape), _LARGEST_Z
        for _ in range(_Z_BITS // bits):
            step /= 2**bits
            z += step * (ordered.lowest_difference(z + step * points) > 0).sum(0)
        return z

    def _share_of_first(self, first_factor: np.ndarray | float, second_factor: np.ndarray | float) -> np.ndarray:
        """In the variance of a sum of the two, each times its factor."""
        first = self.first.variance * np.square(first_factor)
        return first / (first + self.second.variance * np.square(second_factor))

    def _splits(self, z: np.ndarray | float, share: np.ndarray, overlap: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Ways to split `z`, along a new first axis, around the one that is right in large samples."""
        noise = share * self.first.noise + (1 - share) * self.second.noise
        noise = np.where(overlap == 0, noise, 2 * noise)  # shared patients give their degrees of freedom only once
        radius = student(z, noise) * np.sqrt((1 - overlap).clip(0))
        centre = np.arccos(np.sqrt(share))
        steps = _STEPS.reshape(-1, *[1] * radius.ndim)
        angles = centre + steps * np.where(steps < 0, centre, np.pi / 2 - centre)
        return radius * np.cos(angles), radius * np.sin(angles)


def normal_quantile(tail: float) -> float:
    return -NormalDist().inv_cdf(tail)


def p_values(z: np.ndarray) -> np.ndarray:
    """Two-sided."""
    return np.vectorize(math.erfc, otypes=[float])(z / math.sqrt(2))


def student(z: np.ndarray | float, noise: np.ndarray) -> np.ndarray:
    """The quantile of Student's t, with 1 / `noise` degrees of freedom, whose tail is that of the normal `z`.

    Wallace's approximation (Ann Math Stat 30:1121, 1959), which errs on the wide side.
    """
    noise = noise.clip(1e-12, 1)
    return np.sqrt(np.expm1(np.minimum(np.square(z) * noise / (1 - noise / 2), 100)) / noise)


def _is_whole(values: np.ndarray) -> np.ndarray:
    return np.abs(values - np.rint(values)) < 1e-9


@lru_cache(maxsize=2**14)
def _exact_lower(hits: int, trials: int, tail: float) -> float:
    """The rate at which so many hits or more have the chance `tail` (Clopper and Pearson, Biometrika 26:404, 1934)."""
    if not hits:
        return 0.0
    more = np.arange(hits, trials)
    log_ways = math.lgamma(trials + 1) - math.lgamma(hits + 1) - math.lgamma(trials - hits + 1)
    rate = hits / (trials + 1)
    for _ in range(50):  # Newton's method on the logarithms, where the function is concave
        over_first = 1 + np.cumprod((trials - more) / (more + 1) * (rate / (1 - rate))).sum()
        log_chance = log_ways + hits * math.log(rate) + (trials - hits) * math.log1p(-rate) + math.log(over_first)
        step = (math.log(tail) - log_chance) * over_first / hits
        rate *= math.exp(min(step, 0.5 * -math.log(rate)))  # never as far as 1
        if abs(step) < 1e-10:
            break
    return rate


def _beta_odds(a: np.ndarray, b: np.ndarray, z: np.ndarray | float) -> np.ndarray:
    """The odds of a beta's lower quantile: a ratio of gammas, whose cube roots are nearly normal (Paulson, Ann Math
    Stat 13:233, 1942). It errs towards 0 where `a` is small."""
    a = np.maximum(a, 0.1)
    top, bottom = 1 - 1 / (9 * a), 1 - 1 / (9 * b)
    top_spread, bottom_spread = np.square(z) / (9 * a), np.square(z) / (9 * b)
    room = (top * np.abs(top) - top_spread).clip(0)
    root = room / (np.abs(top) * bottom + np.sqrt(top_spread * bottom**2 + bottom_spread * room))
    return a / b * root * root * root
