"""Quantiles of weighted samples, and the statistic `Median`."""

from dataclasses import dataclass
from typing import final

import numpy as np

from torchfair._stats.samples import Grouped
from torchfair._stats.statistic import Statistic


def quantiles(values: np.ndarray, weight: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """The inverse of the weighted distribution function, averaged where it is flat: NumPy's "averaged_inverted_cdf"."""
    order = np.argsort(values)
    cumulative = weight[order].cumsum()
    shares = cumulative / cumulative[-1]
    below, above = shares.searchsorted(levels - 1e-12), shares.searchsorted(levels + 1e-12)
    return (values[order[below]].astype(np.float64) + values[order[above]]) / 2


@final
@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Median(Statistic):
    """The median of one column, over the samples where it is not NaN. It is shown, and never tested."""

    name: str
    title: str
    description: str
    column: str
    higher_is_better: bool | None
    is_distance: bool = False
    undefined_when: str = "no weight"
    no_interval: str | None = "a median has no test, and an interval only from 6 independent samples"

    def __post_init__(self) -> None:
        object.__setattr__(self, "columns", (self.column,))

    def value(self, grouped: Grouped) -> np.ndarray:
        medians = np.full(grouped.size, np.nan)
        for group, (values, weight, _) in self._known(grouped).items():
            (medians[group],) = quantiles(values, weight, np.array([0.5]))
        return medians

    def limits(self, grouped: Grouped, confidence: float) -> tuple[np.ndarray, np.ndarray]:
        """The order statistics of the sign test, at Kish's effective number of subjects."""
        from scipy.stats import binom

        low, high = np.full((2, grouped.size), np.nan)
        for group, (values, weight, subjects) in self._known(grouped).items():
            shares = np.bincount(np.unique(subjects, return_inverse=True)[1], weight / weight.sum())
            n = int(1 / (shares**2).sum() + 1e-6)
            rank = binom.ppf((1 - confidence) / 2, n, 0.5)
            if rank >= 1:
                level = (rank - 0.5) / n
                low[group], high[group] = quantiles(values, weight, np.array([level, 1 - level]))
        return low, high

    def _known(self, grouped: Grouped) -> dict[int, tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """The values, weights and subjects of each group that has any."""
        samples, values = grouped.samples, grouped[self.column]
        weight = np.ones(samples.size, np.int64) if samples.weight is None else samples.weight
        subjects = np.arange(samples.size) if samples.subjects is None else samples.subjects
        known = ~np.isnan(values) & (weight > 0)
        of_groups = [rows[known[rows]] for rows in grouped.members()]
        return {
            group: (values[rows], weight[rows], subjects[rows]) for group, rows in enumerate(of_groups) if len(rows)
        }
