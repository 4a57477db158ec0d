"""The groups that a metric compares: in pairs, each against the others, and as a fair model would show them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, final

import numpy as np

from torchfair._stats.estimates import MAX_PAIRED_GROUPS, Estimates
from torchfair._stats.intervals.limits import Pair, Shares, normal_quantile
from torchfair._stats.intervals.moderation import as_pair, as_shares, overlap
from torchfair._stats.intervals.multiplicity import error_for_each, smallest_of
from torchfair._stats.variance.estimation import Estimation


@final
class ComparedGroups:
    """Their values of one statistic, as (groups, classes), or (groups,) for one class."""

    def __init__(self, both: Estimates, covariance: np.ndarray | None) -> None:
        self._both, self.covariance = both, covariance
        self.estimates = both.take(0)
        self.value, self.size = self.estimates.value, len(self.estimates.value)
        self.gap_limits: dict[float, tuple[np.ndarray, np.ndarray]] = {}  # by error rate; the odds metrics share them
        self._of_class: dict[int, ComparedGroups] = {}

    @classmethod
    def of(cls, found: Estimation, classes: Sequence[int]) -> "ComparedGroups":
        """Those that have a value, which must be the same in all these classes."""
        covariance, columns = found.covariance, np.array(classes)
        groups = ~np.isnan(found.both.value[0, :, classes[0]])
        if covariance is not None:
            covariance = covariance[np.ix_(groups, groups, columns)]
        return cls(found.both.take((slice(None), *np.ix_(groups, columns))), covariance)

    def of_class(self, position: int) -> "ComparedGroups":
        if position not in self._of_class:
            index: Any = ..., position
            covariance = None if self.covariance is None else self.covariance[index]
            self._of_class[position] = ComparedGroups(self._both.take(index), covariance)
        return self._of_class[position]

    @cached_property
    def shares(self) -> Shares:
        return as_shares(self.estimates)

    @cached_property
    def pairs(self) -> Pair:
        """Every two groups, both ways round. The first pair is groups 0 and 1.

        Of many groups, only those whose value or limit is an extreme, at the worst correlation that they could have.
        """
        members = np.arange(self.size)
        if self.size > MAX_PAIRED_GROUPS:
            ends = [end(z) for end in (self.shares.lower, self.shares.upper) for z in range(6)]
            members = np.union1d([np.argmin(ends, 1), np.argmax(ends, 1)], [0, 1])
        first, second = (members[index] for index in np.nonzero(~np.eye(len(members), dtype=bool)))
        shared = np.full(self.value[first].shape, -1.0 if self.size > MAX_PAIRED_GROUPS else 0.0)
        if self.covariance is not None:
            estimates = self.estimates
            shared = overlap(2 * self.covariance[first, second], estimates.take(first), estimates.take(second))
        return Pair(self.shares.take(first), self.shares.take(second), shared)

    @property
    def number_of_pairs(self) -> int:
        return self.size * (self.size - 1) // 2

    @cached_property
    def tested(self) -> tuple[Pair, int]:
        """What the test of "all are equal" looks at, and how many tests that is.

        It is each group against the mean of the others, where that has a variance. Resampling gives it none.
        """
        if self.size == 2 or not self._both.has_limits.all():
            return self.pairs, self.number_of_pairs
        return as_pair(self._both), self.size

    @cached_property
    def p_value(self) -> np.ndarray:
        """That of the group that differs most from the others, allowing for their number."""
        pair, tests = self.tested
        return smallest_of(pair.p_value().min(0), tests)

    def critical_z(self, error: float) -> float:
        """What one of the `tested` differences must reach for `p_value` to be below `error`."""
        return normal_quantile(error_for_each(error, self.tested[1]) / 2)

    def normal_draws(self, generator: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
        """For one class: standard normals, correlated as the groups are."""
        draws = generator.standard_normal(shape)
        if self.covariance is None:
            return draws
        deviation = np.sqrt(self.estimates.variance + 1e-4 * self.shares.variance)  # keeps a correlation below 1
        correlation = self.covariance / np.outer(deviation, deviation) + np.eye(self.size)
        # einsum, because a BLAS product can round differently with the number of threads.
        return np.einsum("rj,ij->ri", draws, np.linalg.cholesky(correlation))

    def fair_draws(self, generator: np.random.Generator, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        """For one class: what groups of this precision would show if they shared one true value, and all pooled."""
        trials, floor, width = self.shares.trials, self.shares.floor, self.shares.ceiling - self.shares.floor
        common = np.average((self.value - floor) / width, weights=trials).clip(1e-15, 1 - 1e-15)
        if self.estimates.binomial.all():
            draws = generator.binomial(trials.astype(np.int64), common, shape) / trials
        else:
            concentration = (trials - 1).clip(1e-6)
            draws = generator.beta(common * concentration, (1 - common) * concentration, shape)
        if self.covariance is not None:  # each group keeps its draws, in the order of correlated normals
            ranks = self.normal_draws(generator, shape).argsort(0).argsort(0)
            draws = np.take_along_axis(np.sort(draws, 0), ranks, 0)
        values = floor + width * draws
        return values, np.average(values, -1, trials)
