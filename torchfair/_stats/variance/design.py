"""`Design`: which samples of which classes and models are in which groups, and what the groups are compared with."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, final

import numpy as np

from torchfair._data.groups.attributes import Attribute
from torchfair._stats.evaluation import Evaluation, once
from torchfair._stats.samples import Grouped, Samples, positions
from torchfair._stats.variance.clusters import Clusters


class Model(NamedTuple):
    """One model's samples of one class. Groups under min_group_size have none."""

    grouped: Grouped
    rows: np.ndarray | None  # their positions among the design's rows; None for all of those, in order


@final
@dataclass(frozen=True, eq=False)
class Design:
    classes: list[list[Model]]  # for each, the report's own model and any baseline
    codes: np.ndarray  # each row's group; `size` for none
    pool: np.ndarray  # a mask of groups: a group's reference is the others among them
    subjects: np.ndarray | None  # of the rows
    count: np.ndarray | None
    has_mean: bool  # whether the mean over the classes is estimated too
    joint: bool  # False where each class has rows of its own, so that nothing says how the classes go together
    is_merged: bool = False  # it comes from `merged`, which found that no column is lacking
    _merged: dict[frozenset[str], "Design"] = field(default_factory=dict, init=False)

    @property
    def size(self) -> int:
        return len(self.pool)

    @property
    def has_baseline(self) -> bool:
        return len(self.classes[0]) > 1

    @cached_property
    def clusters(self) -> Clusters:
        return Clusters(self.codes, self.size, self.subjects, self.count)

    @cached_property
    def present(self) -> np.ndarray:
        """A mask of the groups that have samples in some class."""
        return np.any([models[0].grouped.n > 0 for models in self.classes], 0)

    @cached_property
    def partner(self) -> np.ndarray | None:
        """Where every reference is a single group: each group's."""
        members = np.flatnonzero(self.pool & self.present)
        if len(members) == 1:
            return np.full(self.size, members[0])
        if len(members) == 2 == self.present.sum():
            return np.where(np.arange(self.size) == members[0], members[1], members[0])
        return None

    def can_give(self, columns: Collection[str], model: Model) -> bool:
        samples = model.grouped.samples
        return samples.size > 0 and (self.is_merged or not any(map(samples.lacks, columns)))

    def by_cluster(self, by_sample: np.ndarray, model: Model) -> np.ndarray:
        if model.rows is None:
            return self.clusters.totals(by_sample)
        by_row = np.zeros(len(self.codes))
        by_row[model.rows] = by_sample
        return self.clusters.totals(by_row)

    def only(self, group: int) -> "Design":
        """That group as group 0, and its reference pooled as group 1."""
        new_codes = np.where(self.pool, 1, 2)
        new_codes[group] = 0
        classes = [
            [Model(grouped.regrouped(new_codes, 2), rows) for grouped, rows in models] for models in self.classes
        ]
        return replace(
            self, classes=classes, codes=np.append(new_codes, 2).take(self.codes), pool=np.array([False, True])
        )

    def merged(self, columns: Collection[str]) -> "Design":
        """For statistics of these columns: rows that agree in all of them as one row, which is far less to sum.

        That takes independent samples of equal weight, and columns that are true or false.
        """
        key = frozenset(columns)
        if key not in self._merged:
            models = [model for models in self.classes for model in models]
            kinds = (self.size + 1) * (2 ** len(key) + 1) ** len(models)
            if kinds > len(self.codes) or not all(_can_merge(model.grouped.samples, key) for model in models):
                return self
            self._merged[key] = self._with_equal_rows_merged(sorted(key), kinds)
        return self._merged[key]

    def _with_equal_rows_merged(self, columns: Sequence[str], kinds: int) -> "Design":
        kind = self.codes
        for grouped, rows in (model for models in self.classes for model in models):
            digit = np.zeros(len(kind), np.uint8 if len(columns) < 8 else np.int64)  # 0 for a row that is no sample
            digit[positions(rows)] = 1 + sum(grouped[name].astype(digit.dtype) << k for k, name in enumerate(columns))
            kind = kind * (2 ** len(columns) + 1) + digit
        count, examples = np.bincount(kind, minlength=kinds), np.zeros(kinds, np.int64)
        examples[kind] = np.arange(len(kind))
        examples, count = examples[count > 0], count[count > 0]

        def as_counts(grouped: Grouped, rows: np.ndarray | None) -> Model:
            samples, taken = grouped.samples, examples
            if rows is not None:
                sample_of_row = np.full(len(kind), -1)
                sample_of_row[rows] = np.arange(samples.size)
                taken = sample_of_row[examples]
            kept = np.flatnonzero(taken >= 0)
            taken, counts = taken[kept], count[kept]
            values = {name: samples[name][taken] for name in (*samples.columns, *columns)}
            few = replace(samples, size=len(kept), columns=values, count=counts, weight=counts)
            return Model(Grouped(few, grouped.codes[taken], grouped.size), kept)

        classes = [[as_counts(*model) for model in models] for models in self.classes]
        return replace(self, classes=classes, codes=self.codes[examples], count=count, is_merged=True)


def _can_merge(samples: Samples, columns: Collection[str]) -> bool:
    if samples.weight is not None or samples.subjects is not None or not samples.can_merge:
        return False
    return not any(samples.lacks(column) or samples[column].dtype != bool for column in columns)


@once
def design_of(evaluation: Evaluation, classes: tuple[Samples, ...], attribute: Attribute | None) -> Design:
    """Each group against all the others. Without an attribute, all samples are one group."""
    models = [[Model(evaluation.grouped(samples, attribute), samples.rows)] for samples in classes]
    rows = evaluation.cohort.size
    codes, size = np.zeros(rows, np.int64), 1
    if attribute is not None:
        codes, size = attribute.codes, len(attribute.groups)
        models = [[Model(without_small(grouped, attribute.min_size), places)] for ((grouped, places),) in models]
    subjects, count = (_of_rows(classes, rows, name) for name in ("subjects", "count"))
    has_mean = evaluation.cohort.whole is None and len(classes) > 1
    return Design(models, codes, np.ones(size, bool), subjects, count, has_mean, joint=count is None)


def with_baseline(design: Design, baseline: Sequence[tuple[Samples, np.ndarray]]) -> Design:
    """`baseline` has another model's samples of each class, and their positions among the design's rows."""
    classes, subjects = [], None if design.subjects is None else design.subjects.copy()
    for (own,), (samples, rows) in zip(design.classes, baseline, strict=True):
        theirs = Grouped(samples, design.codes[rows], design.size)
        shown = np.where(own.grouped.n > 0, np.arange(design.size), design.size)
        classes.append([own, Model(theirs.regrouped(shown, design.size), rows)])
        if subjects is not None:
            subjects[rows] = samples.subjects
    return replace(design, classes=classes, subjects=subjects)


def without_small(grouped: Grouped, min_size: int) -> Grouped:
    if min_size <= 1 or (grouped.n >= min_size).all():
        return grouped
    return grouped.regrouped(np.where(grouped.n >= min_size, np.arange(grouped.size), grouped.size), grouped.size)


def _of_rows(classes: Sequence[Samples], rows: int, name: str) -> np.ndarray | None:
    """A field of the samples, for all rows. Rows that no class uses get a 1, and have no influence."""
    if getattr(classes[0], name) is None:
        return None
    column = np.ones(rows, np.int64)
    for samples in classes:
        column[positions(samples.rows)] = getattr(samples, name)
    return column
