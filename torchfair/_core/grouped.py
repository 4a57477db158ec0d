"""Samples split into groups, with the sums that statistics are made of."""

from functools import cached_property
from typing import NamedTuple, final

import numpy as np
from torch import Tensor

from torchfair._classification.predictions import BinaryPredictions
from torchfair._classification.ranking import Ranking
from torchfair._core.samples import Samples, Values
from torchfair._options import WITH_LABELS
from torchfair._table.device import group_sums


class Confusion(NamedTuple):
    """Weighted counts for each group, where "positive" is the favourable outcome."""

    tn: np.ndarray
    fp: np.ndarray
    fn: np.ndarray
    tp: np.ndarray


@final
class Grouped:
    def __init__(
        self, samples: Samples, problem: BinaryPredictions | None, codes: Tensor, size: int, everyone: bool
    ) -> None:
        """`codes` holds each sample's group, or `size` for none. `everyone` says that all are in group 0."""
        self.samples, self.codes, self.size = samples, codes, size
        self._problem, self._everyone = problem, everyone
        self._positive_shares: dict[float | str, np.ndarray] = {}

    @property
    def problem(self) -> BinaryPredictions:
        assert self._problem is not None
        return self._problem

    @property
    def values(self) -> Values:
        assert isinstance(self.samples, Values)
        return self.samples

    def _sums(self, values: Tensor | None) -> np.ndarray:
        return group_sums(self.codes, self.size + 1, values)[: self.size].cpu().numpy()

    @cached_property
    def n(self) -> np.ndarray:
        """Samples in each group, whatever their weights."""
        return self._sums(self.samples.count)

    @cached_property
    def _mass(self) -> np.ndarray:
        return self.n if self.samples.weight is self.samples.count else self._sums(self.samples.weight)

    def count(self, marked: Tensor) -> np.ndarray:
        return self._sums(marked.long() if self.samples.count is None else marked * self.samples.count)

    def mean(self, values: Tensor) -> np.ndarray:
        weight = self.samples.weight
        return self._sums(values.double() if weight is None else values.double() * weight) / self._mass

    @cached_property
    def ranking(self) -> Ranking:
        if self._everyone:
            return self.problem.ranking
        return Ranking.of(self.problem.rank_and_label, self.samples.weight, self.codes, self.size)

    @cached_property
    def confusion(self) -> Confusion:
        decisions = self.problem.decisions(WITH_LABELS)
        if decisions is None:
            return Confusion(*np.full((4, self.size), np.nan))
        cells = (self.codes * 4).add_(self.problem.label, alpha=2).add_(decisions)
        counts = group_sums(cells, 4 * (self.size + 1), self.samples.weight).view(-1, 4)[: self.size]
        tn, fp, fn, tp = counts.cpu().numpy().T * self.samples.unit
        return Confusion(tn, fp, fn, tp) if self.problem.settings.favorable_outcome else Confusion(tp, fn, fp, tn)

    def positive_share(self, default: float | str) -> np.ndarray:
        """The weighted share of each group that gets a positive decision; NaN where there is no threshold."""
        if default not in self._positive_shares:
            decisions = self.problem.decisions(default)
            self._positive_shares[default] = np.full(self.size, np.nan) if decisions is None else self.share(decisions)
        return self._positive_shares[default]

    def share(self, marked: Tensor) -> np.ndarray:
        """The weighted share of each group that is marked."""
        weight = self.samples.weight
        return self._sums(marked.long() if weight is None else marked * weight) / self._mass
