"""Rows -> the precision of each group's value, from the influence that each subject has on it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from torchfair._core.samples import Influence
from torchfair._table.sums import group_sums as sums
from torchfair._uncertainty.estimates import MAX_PAIRED_GROUPS, Estimates, Scale


@dataclass(frozen=True)
class WeightedRows:
    groups: int
    codes: np.ndarray
    weight: np.ndarray  # int64, of the whole row
    count: np.ndarray  # int64: how many independent samples share that weight
    subjects: np.ndarray | None = None

    def total(self, values: np.ndarray) -> np.ndarray:
        """Each group's weighted sum."""
        return sums(self.codes, self.groups, self.weight * values.astype(np.float64, copy=False))

    def estimates(self, value: np.ndarray, terms: list[Influence], scale: Scale, discrete: bool) -> Estimates:
        # Shares are scaled to about 1 in every group, because `sums` is precise relative to its largest input.
        size = np.maximum(sums(self.codes, self.groups, self.count), 1).astype(np.float64)
        influence, concentration, steps = np.zeros(len(self.codes)), [], np.ones(self.groups)
        for deviation, base in terms:
            totals = self.total(base)
            share = self.weight / self.count * (size / np.where(totals > 0, totals, np.inf))[self.codes]
            influence += share * deviation / scale.width
            concentration.append(self._power_sum(self._by_subject(share * base), 2) / size**2)
            if discrete:
                steps *= size**2 / sums(self.codes, self.groups, self.count * np.square(share * base))
        influence = self._by_subject(influence)
        subjects, variance = 1 / np.sum(concentration, 0), self._power_sum(influence, 2) / size**2
        known = np.isfinite(subjects) & ~np.isnan(value)
        second = (subjects**2 * variance)[known].sum()
        fourth = ((subjects / size) ** 4 * self._power_sum(influence, 4))[known].sum()
        covariance, rate = self._covariance(influence), discrete and len(terms) == 1
        return Estimates(
            value,
            variance * scale.width**2,
            subjects,
            (1 / np.max(concentration, 0) - 1).clip(0),
            np.floor(steps * (1 + 1e-9)).clip(1) if discrete else None,
            scale,
            max(subjects[known].sum() * fourth / second**2, 3.0) if second > 1e-100 else 3.0,
            None if covariance is None else covariance / np.outer(size, size) * scale.width**2,
            rate=rate,
            binomial=rate and self.subjects is None,
        )

    @cached_property
    def _visits(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The subject and group of each pair of them that occurs, sorted by subject; and each row's pair."""
        assert self.subjects is not None
        pairs, index = np.unique(self.subjects * self.groups + self.codes, return_inverse=True)
        return pairs // self.groups, pairs % self.groups, index

    def _by_subject(self, values: np.ndarray) -> np.ndarray:
        return values if self.subjects is None else sums(self._visits[2], len(self._visits[0]), values)

    def _power_sum(self, by_subject: np.ndarray, power: int) -> np.ndarray:
        powers = np.square(by_subject) if power == 2 else np.square(np.square(by_subject))
        if self.subjects is None:
            return sums(self.codes, self.groups, self.count * powers)
        return sums(self._visits[1], self.groups, powers)

    def _covariance(self, by_subject: np.ndarray) -> np.ndarray | None:
        if self.subjects is None or self.groups > MAX_PAIRED_GROUPS:
            return None
        subject, group, _ = self._visits
        products = np.zeros(self.groups**2)
        for distance in range(1, self.groups):
            first = np.flatnonzero(subject[:-distance] == subject[distance:])
            if not len(first):
                break
            second = first + distance
            cells = group[first] * self.groups + group[second]
            products += sums(cells, self.groups**2, by_subject[first] * by_subject[second])
        upper = products.reshape(self.groups, self.groups)
        return upper + upper.T if upper.any() else None
