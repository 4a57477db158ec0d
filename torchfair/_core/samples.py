"""The samples as the statistics see them."""

from dataclasses import dataclass, field
from typing import Any, Literal

import torch
from torch import Tensor

from torchfair._table.table import Table

Reading = Literal["probability", "logit", "decision"]


@dataclass(frozen=True, eq=False)
class Attribute:
    """A partition of the table's rows."""

    name: str
    groups: list[str]
    codes: Tensor  # (rows,) int64: a position in `groups`, or len(groups) where the value is missing
    min_size: int = 1
    sides: "Attribute | None" = None  # with `privileged`, the same rows as ["privileged", "unprivileged"]


@dataclass(frozen=True, eq=False, kw_only=True)
class Samples:
    """The rows of the table that count for one class, or for all."""

    device: torch.device
    size: int
    rows: Tensor | None = None  # positions in the table; None for all of its rows
    count: Tensor | None = None  # how many samples each row stands for; None for 1
    weight: Tensor | None = None  # count or sample_weight as int64, so that sums are exact; None for 1
    unit: float = 1.0  # the sample_weight that a `weight` of 1 stands for
    subjects: Tensor | None = None  # int64 codes of `subject_ids`, from 0


@dataclass(frozen=True, eq=False, kw_only=True)
class Scores(Samples):
    """One binary problem."""

    score: Tensor
    reading: Reading
    label: Tensor | None  # bool
    index: int = 0  # of the class, which picks its threshold
    unusable: str | None = None  # why nothing is defined
    unusable_labels: str | None = None  # why nothing that needs labels is defined


@dataclass(frozen=True, eq=False, kw_only=True)
class Values(Samples):
    """A number for each sample, such as its Dice."""

    value: Tensor  # float64
    iou: Tensor | None = None
    empty: Tensor | None = None  # bool: the true mask is empty


@dataclass(frozen=True, eq=False, kw_only=True)
class Inputs(Samples):
    """What someone else's metric needs of each sample."""

    columns: dict[str, Tensor]


@dataclass(eq=False)
class Cohort:
    """Everything that one `compute` knows."""

    attributes: list[Attribute] = field(default_factory=list)
    everyone: Samples | None = None  # each sample once
    whole: Samples | None = None  # what the headline is computed on; None where it is averaged over `classes`
    classes: dict[str, Samples] = field(default_factory=dict)
    ignored: Table | None = None  # rows that were dropped before the groups were found
    notes: list[str] = field(default_factory=list)  # for a report
    alerts: list[str] = field(default_factory=list)  # for a report, and as a warning from any metric
    metadata: dict[str, Any] = field(default_factory=dict)
