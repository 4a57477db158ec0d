"""Confidence limits of one value, and of the difference or ratio of two.

Every value is treated as a share of an effective number of trials (Korn and Graubard, Survey Methodology 24:193, 1998).
"""

from typing import Any, NamedTuple

import numpy as np

_SEARCHED, _HALVINGS = 16.0, 24  # a test looks for its t between 0 and sinh(16), to six digits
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
        return Shares(-self.value, self.trials, self.noise, self.own_noise, -self.ceiling, -self.floor)

    @property
    def variance(self) -> np.ndarray:
        """With half a trial at each end, so that it is never 0."""
        half = (self.ceiling - self.floor) / (2 * self.trials)
        return (self.value - self.floor + half) * (self.ceiling - self.value + half) / (self.trials + 2)

    def lower(self, z: np.ndarray | float) -> np.ndarray:
        """Jeffreys's limit, `z` normal deviations down. At an end of the range it is the exact one (Brown, Cai and
        DasGupta, Statistical Science 16:101, 2001)."""
        return self._at(_beta_odds(*self._hits_and_misses(0.5), z))

    def upper(self, z: np.ndarray | float) -> np.ndarray:
        return 0.0 - self.mirrored().lower(z)

    def limits(self, tail: float) -> tuple[np.ndarray, np.ndarray]:
        """Each value's own: Clopper and Pearson's (Biometrika 26:404, 1934), widened where `trials` is estimated."""
        from scipy.special import ndtr

        tails = ndtr(-student(normal_quantile(tail), self.own_noise))
        return self._exact_lower(tails), 0.0 - self.mirrored()._exact_lower(tails)

    def _exact_lower(self, tails: np.ndarray) -> np.ndarray:
        from scipy.special import betaincinv

        hits, misses = self._hits_and_misses(0)
        # One patient's t can leave a tail under 1e-60, where SciPy may give NaN. The end of the range is safe.
        share = np.where(hits > 0, np.nan_to_num(betaincinv(hits, misses, tails)), 0)
        return self._at(share / (1 - share))

    def _hits_and_misses(self, added: float) -> tuple[np.ndarray, np.ndarray]:
        width = self.ceiling - self.floor
        hits = np.minimum(self.trials * (self.value - self.floor) / width + added, self.trials)
        return hits, np.maximum(self.trials * (self.ceiling - self.value) / width + 1 - added, 1)

    def _at(self, odds: np.ndarray) -> np.ndarray:
        # Measured from the nearer end, because the other one can be so far away that it swallows every digit.
        above = (self.ceiling - self.floor) / (1 + odds)
        limit = np.where(odds < 1, self.floor + above * odds, self.ceiling - above)
        return np.minimum(limit, self.value)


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
        return self._lowest_difference(self._radius(z, self._share_of_first(1, 1), self.overlap), self._directions())

    def highest_difference(self, z: np.ndarray | float) -> np.ndarray:
        return 0.0 - self.swapped().lowest_difference(z)

    def lowest_ratio(self, z: float) -> np.ndarray:
        """Of first over second, where neither is negative."""
        plain, share = self._share_of_first(1, 1), self._share_of_first(self.second.upper(0), self.first.upper(0))
        overlap = self.overlap * np.sqrt(share * (1 - share) / (plain * (1 - plain)))
        down, up = self._radius(z, share, np.fmin(overlap, self.overlap)) * _directions(share)
        return (self.first.lower(down).clip(0) / self.second.upper(up)).min(0)

    def p_value(self) -> np.ndarray:
        """The smallest error rate whose interval leaves out a difference of 0, so that the two agree."""
        from scipy.special import stdtr

        below = self.first.value < self.second.value
        higher = Shares(*np.where(below, self.second, self.first))
        lower = Shares(*np.where(below, self.first, self.second))
        ordered = Pair(higher, lower, self.overlap)
        directions, reached, step = ordered._directions(), np.zeros(below.shape), _SEARCHED
        for _ in range(_HALVINGS):
            step /= 2
            reached += step * (ordered._lowest_difference(np.sinh(reached + step), directions) > 0)
        t = np.where(reached > 0, np.sinh(reached) / np.sqrt((1 - self.overlap).clip(0)), 0)
        return 2 * stdtr(_freedom(ordered._noise(ordered._share_of_first(1, 1), self.overlap)), -t)

    def _lowest_difference(self, radius: np.ndarray, directions: np.ndarray) -> np.ndarray:
        down, up = radius * directions
        return (self.first.lower(down) - self.second.upper(up)).min(0)

    def _directions(self) -> np.ndarray:
        return _directions(self._share_of_first(1, 1))

    def _share_of_first(self, first_factor: np.ndarray | float, second_factor: np.ndarray | float) -> np.ndarray:
        """In the variance of a sum of the two, each times its factor."""
        first = self.first.variance * np.square(first_factor)
        return first / (first + self.second.variance * np.square(second_factor))

    def _noise(self, share: np.ndarray, overlap: np.ndarray) -> np.ndarray:
        noise = share * self.first.noise + (1 - share) * self.second.noise
        return np.where(overlap == 0, noise, 2 * noise)  # shared patients give their degrees of freedom only once

    def _radius(self, z: np.ndarray | float, share: np.ndarray, overlap: np.ndarray) -> np.ndarray:
        return student(z, self._noise(share, overlap)) * np.sqrt((1 - overlap).clip(0))


def _directions(share: np.ndarray) -> np.ndarray:
    """(2, ways, ...) how to split a distance between two values, around the way that is right in large samples."""
    centre = np.arccos(np.sqrt(share))
    steps = _STEPS.reshape(-1, *[1] * share.ndim)
    angles = centre + steps * np.where(steps < 0, centre, np.pi / 2 - centre)
    return np.array([np.cos(angles), np.sin(angles)])


def normal_quantile(tail: float) -> float:
    from scipy.special import ndtri

    return -float(ndtri(tail))


def student(z: np.ndarray | float, noise: np.ndarray) -> np.ndarray:
    """The quantile of Student's t, with 1 / `noise` degrees of freedom, whose tail is that of the normal `z`."""
    from scipy.special import ndtr, stdtrit

    return -stdtrit(_freedom(noise), ndtr(-z))


def _freedom(noise: np.ndarray) -> np.ndarray:
    return 1 / noise.clip(1e-12, 1)


def _beta_odds(a: np.ndarray, b: np.ndarray, z: np.ndarray | float) -> np.ndarray:
    """The odds of a beta's lower quantile: a ratio of gammas, whose cube roots are nearly normal (Paulson, Ann Math
    Stat 13:233, 1942). It errs towards 0 where `a` is small. One test takes some 400 of these, and SciPy's
    exact quantile is many times slower."""
    a = np.maximum(a, 0.1)
    top_variance, bottom_variance, square = 1 / (9 * a), 1 / (9 * b), np.square(z)
    top, bottom = 1 - top_variance, 1 - bottom_variance
    top_spread, bottom_spread = square * top_variance, square * bottom_variance
    room = np.maximum(top * np.abs(top) - top_spread, 0)
    root = room / (np.abs(top) * bottom + np.sqrt(top_spread * bottom**2 + bottom_spread * room))
    return a / b * root * root * root
