"""Sums by patient. Patients are independent, and a patient's samples are not."""

import math
from functools import cached_property
from typing import final

import numpy as np

from torchfair._data.sums import group_sums
from torchfair._stats.samples import Grouped, finite


@final
class Clusters:
    """A cluster is one patient's rows in one group. Without subject ids, each row is one."""

    def __init__(self, codes: np.ndarray, size: int, subjects: np.ndarray | None, count: np.ndarray | None) -> None:
        self.size, self.group, self._count = size, codes, count
        self._of_row: np.ndarray | None = None
        self.patient: np.ndarray | None = None  # in increasing order; None unless some patient is in several groups
        if subjects is None:
            return
        pairs, self._of_row = np.unique(subjects * (size + 1) + codes, return_inverse=True)
        patient, self.group = np.divmod(pairs, size + 1)
        if (patient[1:] == patient[:-1]).any():
            self.patient = patient

    @property
    def patients(self) -> np.ndarray:
        """How many clusters each group has."""
        return group_sums(self.group, self.size + 1)[: self.size]

    @cached_property
    def _root_of_count(self) -> np.ndarray:
        assert self._count is not None
        return np.sqrt(self._count)

    def totals(self, by_row: np.ndarray) -> np.ndarray:
        """Each cluster's. Squared, that of a row which stands for many samples is the sum of their squares."""
        if self._of_row is not None:
            return group_sums(self._of_row, len(self.group), by_row)
        if self._count is not None:
            return by_row / self._root_of_count
        return by_row

    def by_group(self, by_cluster: np.ndarray) -> np.ndarray:
        return group_sums(self.group, self.size + 1, by_cluster)[: self.size]

    def powers(self, by_cluster: np.ndarray) -> list[np.ndarray]:
        """Each group's sums of the 2nd to 5th powers of amounts that are not negative, to about nine digits."""
        largest, by_cluster = np.zeros(self.size + 1), by_cluster.astype(np.float64, copy=False)
        np.maximum.at(largest, self.group, by_cluster)
        unit = np.ldexp(1.0, np.frexp(largest)[1])
        power = scaled = by_cluster / unit.take(self.group)
        samples = len(scaled)
        if self._count is not None:
            power, samples = scaled * self._count, int(self._count.sum())
        shift, sums = math.ldexp(1.5, samples.bit_length()), []
        for exponent in range(2, 6):
            power = power * scaled
            on_grid = power + shift  # so coarse that no partial sum rounds, whatever their order
            on_grid -= shift
            sums.append((np.bincount(self.group, on_grid, self.size + 1) * unit**exponent)[:-1])
        return sums

    def by_patient(self, by_cluster: np.ndarray) -> np.ndarray:
        if self.patient is None:
            return by_cluster
        return group_sums(self.patient, int(self.patient[-1]) + 1, by_cluster)

    def of_own_group(self, by_group: np.ndarray) -> np.ndarray:
        """Each cluster's entry; 0 where it has no group, or the entry is not finite."""
        return np.append(finite(by_group), 0).take(self.group)

    def covariance(self, by_cluster: np.ndarray) -> np.ndarray:
        """(groups, groups) with a zero diagonal."""
        assert self.patient is not None
        width = self.size + 1
        products = np.zeros(width**2)
        for distance in range(1, width):
            first = np.flatnonzero(self.patient[:-distance] == self.patient[distance:])
            if not len(first):
                break
            second = first + distance
            cells = self.group[first] * width + self.group[second]
            products += group_sums(cells, width**2, by_cluster[first] * by_cluster[second])
        upper = products.reshape(width, width)[:-1, :-1]
        return upper + upper.T


def clusters_of(grouped: Grouped) -> Clusters:
    return Clusters(grouped.codes, grouped.size, grouped.samples.subjects, grouped.samples.count)


def sum_of_others(values: np.ndarray) -> np.ndarray:
    """Along the last axis. There is no subtraction, which would lose the digits of small groups beside a huge one."""
    sums = np.zeros(values.shape)
    sums[..., 1:] = values[..., :-1].cumsum(-1)
    sums[..., :-1] += values[..., :0:-1].cumsum(-1)[..., ::-1]
    return sums


def inner_products(vectors: list[np.ndarray]) -> np.ndarray:
    """Of every two vectors, with the same bits in any order of their entries and on any number of threads.

    Each vector is split into two of whole numbers, small enough that no partial sum of their products rounds.
    """
    number, length = len(vectors), len(vectors[0])
    base = 2.0 ** ((52 - length.bit_length()) // 2)
    digits, units = np.empty((2 * number, length)), np.empty(number)
    for index, vector in enumerate(vectors):
        largest = max(vector.max(initial=0), -vector.min(initial=0))
        units[index] = math.ldexp(1 / base, math.frexp(largest)[1])
        scaled = vector / units[index]
        np.rint(scaled, out=digits[index])
        scaled -= digits[index]
        scaled *= base
        np.rint(scaled, out=digits[number + index])
    products = (digits @ digits.T).reshape(2, number, 2, number)
    joined = products[0, :, 0] + (products[0, :, 1] + products[1, :, 0] + products[1, :, 1] / base) / base
    return joined * np.outer(units, units)
