"""All the groups of an attribute together: each one's precision, and each against the others."""

from functools import cached_property
from typing import final

import numpy as np

from torchfair._stats.bootstrap import from_resamples
from torchfair._stats.estimates import MAX_PAIRED_GROUPS, Estimates, as_shares, overlap
from torchfair._stats.influence import NO_RANGE, Expansion
from torchfair._stats.limits import Pair, Shares, normal_quantile, p_values
from torchfair._stats.multiplicity import error_for_each, smallest_of
from torchfair._stats.results import IntervalOptions, NoIntervalError
from torchfair._stats.samples import Grouped
from torchfair._stats.statistic import Statistic
from torchfair._stats.visits import sum_of_others, visits_of


@final
class Groups:
    """Their values of one statistic. `covariance` has a zero diagonal, and is None unless patients are in several."""

    def __init__(self, estimates: Estimates, covariance: np.ndarray | None) -> None:
        self.estimates, self.covariance = estimates, covariance
        self.value, self.size = estimates.value, len(estimates.value)
        self._taken: dict[bytes, Groups] = {}

    @classmethod
    def of(cls, statistic: Statistic, grouped: Grouped, options: IntervalOptions) -> "Groups":
        if statistic.no_interval:
            raise NoIntervalError(statistic.no_interval)
        expansion = Expansion(statistic, grouped)
        if not expansion.has_influence:
            return cls(*from_resamples(statistic, grouped, expansion.value, options))
        support = expansion.support(expansion.value, expansion.sizes)
        if not (support.floor < support.ceiling).any():
            raise NoIntervalError(NO_RANGE)
        visits = grouped.derived(visits_of)
        influence, covariance = visits.totals(expansion.influence()), None
        if visits.patient is not None and grouped.size <= MAX_PAIRED_GROUPS:
            covariance = visits.covariance(influence) * np.sqrt(np.outer(support.inflation, support.inflation))
        return cls(support.estimates(visits.by_group(np.square(influence))), covariance)

    def take(self, mask: np.ndarray) -> "Groups":
        key = mask.tobytes()
        if key not in self._taken:
            covariance = self.covariance
            if covariance is not None:
                covariance = covariance[np.ix_(mask, mask)]
            self._taken[key] = Groups(self.estimates.take(mask), covariance)
        return self._taken[key]

    @cached_property
    def shares(self) -> Shares:
        return as_shares(self.estimates)

    @cached_property
    def pairs(self) -> Pair:
        """Every two groups, both ways round. The first pair is groups 0 and 1."""
        first, second = np.nonzero(~np.eye(self.size, dtype=bool))
        shared = np.zeros(len(first))
        if self.covariance is not None:
            shared = overlap(
                2 * self.covariance[first, second], self.estimates.take(first), self.estimates.take(second)
            )
        return Pair(self.shares.take(first), self.shares.take(second), shared)

    @cached_property
    def against_others(self) -> Pair:
        """Each group, and the mean of the others weighted by their precision."""
        if self.size == 2:
            return self.pairs
        shares, weight = self.shares, self.shares.trials
        others = sum_of_others(weight)
        value, noise = (sum_of_others(weight * field) / others for field in (shares.value, shares.noise))
        rest = shares._replace(value=value.clip(shares.floor, shares.ceiling), trials=others, noise=noise)
        if self.covariance is None:
            return Pair(shares, rest, np.zeros(self.size))
        with_rest = np.einsum("ij,j->i", self.covariance, weight)
        within_rest = ((with_rest * weight).sum() - 2 * weight * with_rest) / others**2
        variance = sum_of_others(weight**2 * self.estimates.variance) / others**2
        cancelled = 2 * with_rest / others - within_rest
        return Pair(shares, rest, overlap(cancelled, self.estimates, self.estimates._replace(variance=variance)))

    @cached_property
    def p_value(self) -> float:
        """Against "all are equal": that of the group that differs most from the others, allowing for their number."""
        return float(smallest_of(p_values(self.against_others.z_score().max()), self._tests))

    def critical_z(self, error: float) -> float:
        """What a group's difference from the others must reach for `p_value` to be below `error`."""
        return normal_quantile(error_for_each(error, self._tests) / 2)

    @property
    def _tests(self) -> int:
        if self.size == 2:  # each against the other is one test
            return 1
        return self.size

    def normal_draws(self, generator: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
        """Standard normals, correlated as the groups are."""
        draws = generator.standard_normal(shape)
        if self.covariance is None:
            return draws
        deviation = np.sqrt(self.estimates.variance + 1e-4 * self.shares.variance)  # keeps a correlation below 1
        correlation = self.covariance / np.outer(deviation, deviation) + np.eye(self.size)
        # einsum, because a BLAS product can round differently with the number of threads.
        return np.einsum("rj,ij->ri", draws, np.linalg.cholesky(correlation))

    def fair_draws(self, generator: np.random.Generator, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        """Values that groups of this precision would show if they shared one true value, and their pooled value."""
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
