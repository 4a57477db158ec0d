"""The samples as statistics see them: named columns on the host, split into groups."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, final

import numpy as np

from torchfair._data.covariates import Covariate
from torchfair._data.groups.attributes import Attribute
from torchfair._data.groups.unscored import Unscored
from torchfair._data.host import HostBatch
from torchfair._data.sums import group_sums
from torchfair._errors import Message

Derived = TypeVar("Derived")


@dataclass(frozen=True, eq=False, kw_only=True)
class Samples:
    """The rows of a batch that count for one class, or for all."""

    size: int
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)
    lacking: Mapping[str, str] = field(default_factory=dict)  # why a column cannot be had, by its name
    rows: np.ndarray | None = None  # positions in the batch; None for all of its rows
    count: np.ndarray | None = None  # how many samples each row stands for; None for 1
    weight: np.ndarray | None = None  # count or sample_weight as int64, so that sums are exact; None for 1
    unit: float = 1.0  # the sample_weight that a `weight` of 1 stands for
    subjects: np.ndarray | None = None  # int64 codes of `subject_ids`, from 0
    uninformative: str | None = None  # why equal groups would be no evidence of fairness

    def __getitem__(self, column: str) -> np.ndarray:
        return self.columns[column]

    @property
    def decided(self) -> np.ndarray | None:
        """Marks the samples that have a decision, where some lack one."""
        return None

    def lacks(self, column: str) -> str | None:
        """Why the column cannot be had."""
        return self.lacking.get(column)

    @property
    def can_merge(self) -> bool:
        """Whether rows that agree in the columns of a statistic are alike to it."""
        return True

    def no_evidence(self, columns: Sequence[str], grouped: "Grouped", compared: np.ndarray) -> str | None:
        """Why the `compared` groups would be equal in a statistic of these columns, however unfair the model."""
        return self.uninformative

    def single_weight(self) -> int:
        """The weight of one observation, for a quantile. Only the ratios of weights matter, so it is the lightest."""
        if self.weight is None or self.weight is self.count:
            return 1
        return int(self.weight.min(where=self.weight > 0, initial=np.iinfo(np.int64).max))


class Influence(NamedTuple):
    """One term of a statistic's error, with an entry for each sample.

    To first order, a group's error is `sum(weight * deviation) / sum(weight * base)` over its samples, added up over
    the terms. `base` is 0 for a sample that the term does not rest on.
    """

    deviation: np.ndarray
    base: np.ndarray

    def times(self, factor: float) -> "Influence":
        """The term of a statistic that is `factor` times as large."""
        return Influence(self.deviation * factor, self.base)


@final
class Grouped:
    """Samples split into groups. `grouped["label"]` is a column, and the methods give an array over the groups.

    Every sum allows for `sample_weight`, and has the same bits in any order of the samples.
    """

    def __init__(self, samples: Samples, codes: np.ndarray, size: int, origin: "Grouped | None" = None) -> None:
        self.samples = samples
        self.codes = codes
        """Each sample's group, from 0; `size` for a sample that has none."""
        self.size = size
        self.origin = origin
        """The groups that these were pooled or stratified from, if any."""
        self._derived: dict[tuple[Hashable, ...], Any] = {}

    def __getitem__(self, column: str) -> np.ndarray:
        return self.samples[column]

    @cached_property
    def n(self) -> np.ndarray:
        """The number of samples in each group, whatever their weights."""
        return self._sums(self.samples.count)

    def count(self, marked: np.ndarray) -> np.ndarray:
        """The number of marked samples in each group, whatever their weights."""
        if marked.dtype == bool and marked.all():
            return self.n
        if self.samples.count is None:
            return self._sums(marked)
        return self._sums(marked * self.samples.count)

    def total(self, values: np.ndarray) -> np.ndarray:
        """Each group's weighted sum of `values`."""
        return self._weighted_sums(values) * self.samples.unit

    def mean(self, values: np.ndarray, among: np.ndarray | None = None) -> np.ndarray:
        """Each group's weighted mean of `values`, over the samples that `among` marks. NaN where there are none."""
        if among is None:
            return self._weighted_sums(values) / self._mass
        return self._weighted_sums(_zero_outside(values, among)) / self._weighted_sums(among)

    def influence_on_mean(self, values: np.ndarray, among: np.ndarray | None = None) -> Influence:
        """Each sample's influence on `mean(values, among)`."""
        deviation = values - self.for_each_sample(self.mean(values, among))
        if among is None:
            return Influence(deviation, np.ones(len(deviation), bool))
        return Influence(_zero_outside(deviation, among), among)

    def for_each_sample(self, by_group: np.ndarray) -> np.ndarray:
        """Each sample's entry of an array over the groups; 0 where it has no group, or the entry is not finite."""
        return np.append(finite(by_group), 0).take(self.codes)

    def members(self, order: np.ndarray | None = None) -> list[np.ndarray]:
        """The positions of each group's samples, in the given order of all positions or else in their own."""
        if order is None:
            order = np.arange(len(self.codes))
        codes = self.codes[order].astype(np.min_scalar_type(self.size))  # narrow ones sort in linear time
        order = order[codes.argsort(kind="stable")]
        return np.split(order, self._sums(None).cumsum())[: self.size]

    def derived(self, function: Callable[..., Derived], *arguments: Hashable) -> Derived:
        """`function(self, *arguments)`, worked out once for all the statistics that ask."""
        key = function, *arguments
        if key not in self._derived:
            self._derived[key] = function(self, *arguments)
        return self._derived[key]

    def regrouped(self, codes: np.ndarray, size: int) -> "Grouped":
        """The same samples in `size` groups. `codes` has each group's new code, which is `size` for none."""
        return Grouped(self.samples, np.append(codes, size).take(self.codes), size, self.origin or self)

    @cached_property
    def _mass(self) -> np.ndarray:
        if self.samples.weight is self.samples.count:
            return self.n
        return self._sums(self.samples.weight)

    def _weighted_sums(self, values: np.ndarray) -> np.ndarray:
        if values.dtype is not np.dtype(bool):
            values = values.astype(np.float64, copy=False)  # a whole number times a weight could overflow
        if self.samples.weight is None:
            return self._sums(values)
        return self._sums(values * self.samples.weight)

    def _sums(self, values: np.ndarray | None) -> np.ndarray:
        return group_sums(self.codes, self.size + 1, values)[: self.size]


def finite(values: np.ndarray) -> np.ndarray:
    """With 0 in place of NaN and infinity."""
    known = np.isfinite(values)
    if known.all():
        return values
    return np.where(known, values, 0)


def positions(rows: np.ndarray | None) -> np.ndarray | slice:
    """An index for `Samples.rows`."""
    if rows is None:
        return slice(None)
    return rows


def _zero_outside(values: np.ndarray, among: np.ndarray) -> np.ndarray:
    return np.where(among, values, values.dtype.type(0))


@dataclass(eq=False)
class Cohort:
    """All the samples of one `compute`, and how they were read."""

    attributes: list[Attribute] = field(default_factory=list)
    covariates: dict[str, Covariate] = field(default_factory=dict)  # over the same rows as the attributes
    everyone: Samples | None = None  # each sample once
    whole: Samples | None = None  # what the headline is computed on; None where it is averaged over `classes`
    classes: dict[str, Samples] = field(default_factory=dict)
    truth: Sequence[str] = ()  # the columns that no model can change
    batch: HostBatch | None = None  # what `Samples.rows` and `Attribute.codes` refer to
    ignored: HostBatch | None = None  # rows that were dropped before the groups were found
    repeats: int = 0  # rows that were left out because they held a sample a second time
    possible_repeats: int = 0  # rows that were kept, though they may hold a sample a second time
    unscored: list[Unscored] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)
    metadata: dict[str, Any] = field(default_factory=dict)

    def note(self, code: str, *texts: str) -> None:
        self.messages += [Message("note", code, text) for text in texts]

    def warn(self, code: str, *texts: str) -> None:
        self.messages += [Message("warning", code, text) for text in texts]

    @property
    def size(self) -> int:
        """The number of rows that `Samples.rows` and `Attribute.codes` refer to."""
        return len(self.attributes[0].codes)

    @property
    def parts(self) -> list[Samples]:
        """The samples whose results make the headline: the whole, or each class."""
        if self.whole is None:
            return list(self.classes.values())
        return [self.whole]

    def parts_of(self, per_class: bool) -> list[Samples]:
        """`parts`; but each sample once for a statistic that is not `per_class`."""
        if per_class or self.everyone is None:
            return self.parts
        return [self.everyone]
