"""What each of a task's columns says about its row."""

from collections.abc import Iterable, Mapping
from enum import Enum, auto
from typing import final

from torchfair._data.batch import CASE, COUNT, COVARIATE, GROUP, LANE, Batch


class Role(Enum):
    """How a column is compared between two rows that may hold one sample."""

    FACT = auto()  # true of the sample whatever the model, as its label is: the rows must agree
    OUTPUT = auto()  # what the model made of it: the rows agree up to rounding
    DETAIL = auto()  # never compared, as a case's name, and some batches may lack it


_OF_EVERY_TASK = (GROUP, COVARIATE, "sample_ids", "subject_ids", "sample_weight", COUNT, LANE)


@final
class Roles:
    """The role of each of a task's columns. A name that ends in ":" stands for all that begin with it."""

    def __init__(self, own: Mapping[str, Role]) -> None:
        self._roles = dict.fromkeys(_OF_EVERY_TASK, Role.FACT) | {CASE: Role.DETAIL} | dict(own)
        self.facts = self.select(own, Role.FACT)
        self._outputs = frozenset(self.select(own, Role.OUTPUT))
        self._details = frozenset(self.select(own, Role.DETAIL))

    def declared(self, batch: Batch) -> Batch:
        """The batch, knowing the roles that decide how it joins others."""
        return Batch(batch.columns, batch.info._replace(outputs=self._outputs, details=self._details))

    def of(self, column: str) -> Role:
        prefix, colon, _ = column.partition(":")
        if prefix + colon not in self._roles:
            raise TypeError(f"The column {column!r} has no role. Declare it in the task's `roles`.")
        return self._roles[prefix + colon]

    def select(self, columns: Iterable[str], role: Role) -> list[str]:
        return sorted(column for column in columns if self.of(column) is role)
