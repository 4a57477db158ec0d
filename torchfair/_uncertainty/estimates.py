"""Each group's value with its precision, and the confidence limits that follow."""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

MAX_PAIRED_GROUPS = 64  # beyond this, nothing is computed for each pair of groups


class Scale(NamedTuple):
    """The range of a statistic, and how much of a subject at either end of it the data may have missed."""

    floor: float = 0.0
    ceiling: float = 1.0
    unseen: float = 1.0

    @property
    def width(self) -> float:
        return self.ceiling - self.floor


@dataclass(frozen=True)
class Estimates:
    """Arrays run over groups."""

    value: np.ndarray
    variance: np.ndarray
    subjects: np.ndarray  # how many independent subjects of equal weight the group is worth
    freedom: np.ndarray  # the variance's degrees of freedom
    steps: np.ndarray | None  # the value moves in about this many steps; None if it is continuous
    scale: Scale
    kurtosis: float = 3.0  # of a subject's influence: the higher, the less a small group's own variance is worth
    covariance: np.ndarray | None = None  # (groups, groups) with a zero diagonal, where subjects are in several
    rate: bool = False  # one count over another
    binomial: bool = False  # a rate of independent samples: the variance follows from the value

    def take(self, mask: np.ndarray) -> "Estimates":
        return replace(
            self,
            value=self.value[mask],
            variance=self.variance[mask],
            subjects=self.subjects[mask],
            freedom=self.freedom[mask],
            steps=None if self.steps is None else self.steps[mask],
            covariance=None if self.covariance is None else self.covariance[np.ix_(mask, mask)],
        )

    def standardized(self) -> tuple[np.ndarray, np.ndarray]:
        """The value and its variance on a scale from 0 to 1."""
        return ((self.value - self.scale.floor) / self.scale.width).clip(0, 1), self.variance / self.scale.width**2

    def margins(self, tail: float) -> tuple[np.ndarray, np.ndarray]:
        """How far below and how far above each value its limits lie, each missing with probability `tail`."""
        share, variance = self.standardized()
        below, above = (
            (side - _lower_limit(side, variance, self.subjects, self.scale.unseen, tail)).clip(0) * self.scale.width
            for side in (share, 1 - share)
        )
        return below, above

    def limits(self, tail: float) -> tuple[np.ndarray, np.ndarray]:
        below, above = self.margins(tail)
        floor, ceiling, _ = self.scale
        return (self.value - below).clip(floor).clip(max=self.value), (self.value + above).clip(max=ceiling).clip(
            self.value
        )

    def correlation(self) -> np.ndarray | None:
        """Between groups, with a zero diagonal. An unseen subject pulls it towards 0 where subjects are few."""
        if self.covariance is None:
            return None
        deviation = np.sqrt(self.variance + (self.scale.width / 2 / self.subjects) ** 2)
        return self.covariance / np.outer(deviation, deviation)

    def normal_draws(self, generator: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
        """Standard normals, correlated as the groups are."""
        draws, correlation = generator.standard_normal(shape), self.correlation()
        if correlation is None:
            return draws
        # einsum, because a BLAS product can round differently with the number of threads.
        return np.einsum("rj,ij->ri", draws, np.linalg.cholesky(correlation + np.eye(len(correlation))))


def normal_quantile(tail: float) -> float:
    return -NormalDist().inv_cdf(tail)


def _lower_limit(
    mean: np.ndarray, variance: np.ndarray, subjects: np.ndarray, unseen: float, tail: float
) -> np.ndarray:
    """Add an unseen subject at 0, weight all subjects at random, and take a quantile of the resulting mean.

    That mean is close to a beta variable. For a rate and one unseen subject it is one, and this is Clopper-Pearson.
    """
    total = subjects + unseen
    centre = mean * subjects / total
    spread = (subjects**2 * variance + unseen * mean * centre) / (total * (total + 1))
    with np.errstate(divide="ignore", invalid="ignore"):
        concentration = centre * (1 - centre) / spread - 1
        return _beta_quantile(centre * concentration, (1 - centre) * concentration, tail)


def _beta_quantile(a: np.ndarray, b: np.ndarray, tail: float) -> np.ndarray:
    """A beta's odds are a ratio of gammas, whose cube roots are nearly normal. Errs towards 0 where `a` is small."""
    z, a, b = normal_quantile(tail), np.fmax(a, 0.1), np.fmax(b, 0.25)  # the cube roots need a positive mean
    top, top_margin = 1 - 1 / (9 * a), z / np.sqrt(9 * a)
    odds = a / b * lowest_ratio(top, top_margin, 1 - 1 / (9 * b), z / np.sqrt(9 * b), 0.0) ** 3
    return np.where(top > top_margin, odds / (1 + odds), 0.0)


def lowest_ratio(
    top: np.ndarray, below: np.ndarray, bottom: np.ndarray, above: np.ndarray, correlation: np.ndarray | float
) -> np.ndarray:
    """Fieller's lower limit of top / bottom, from the margin `below` the top and the one `above` the bottom."""
    cross, room = top * bottom - correlation * below * above, top**2 - below**2
    with np.errstate(divide="ignore", invalid="ignore"):
        root = room / (cross + np.sqrt((cross**2 - room * (bottom**2 - above**2)).clip(0)))
    return np.where(top > below, root, 0.0)
