"""The one way from a user's arguments to an `Evaluation`, for each kind of data."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from hashlib import blake2b
from typing import Any, ClassVar

import torch

from torchfair._core.evaluation import Evaluation
from torchfair._core.ids import without_repeats
from torchfair._core.samples import Cohort
from torchfair._errors import listed
from torchfair._groups.attributes import absent_from_combinations, doubts, intersection, read_attribute
from torchfair._options import Settings
from torchfair._state.base import State
from torchfair._state.remarks import rank_alerts, rank_notes
from torchfair._state.rows import add_rows
from torchfair._table.alignment import aligned
from torchfair._table.builder import TableBuilder, plain_vectors, same_memory
from torchfair._table.device import widest_float
from torchfair._table.table import PAIRED_BY_LABEL, Table, TableInfo


class Task(ABC):
    name: ClassVar[str]
    arguments: ClassVar[tuple[str, ...]]  # the keys that `read` takes
    settings: Settings
    _latest: tuple[Any, tuple[str, ...], TableInfo] = None, (), TableInfo()

    def read(self, arguments: Mapping[str, Any]) -> Table:
        """One batch. Wrong shapes and types fail here; values are not looked at."""
        # How plain vectors are read depends only on their form, so a batch like the last one needs no second look.
        vectors, form = plain_vectors(arguments)
        known, names, info = self._latest
        if vectors and form == known:
            return Table(dict(zip(names, vectors, strict=True)), info)
        table = self._read(arguments)
        if vectors and same_memory(vectors, table.columns.values()):
            self._latest = form, tuple(table.columns), table.info
        return table

    def _read(self, arguments: Mapping[str, Any]) -> Table:
        builder, data = TableBuilder(), {name: value for name, value in arguments.items() if value is not None}
        if aligned(data):
            builder.flags.append(PAIRED_BY_LABEL)
        width = self._read_outputs(builder, data)
        for name in data:
            if name not in self.arguments:
                raise TypeError(f"A {self.name} metric takes {listed(self.arguments, 8)}, but not {name!r}.")
            if name.endswith("_ids"):
                builder.add_ids(name, data[name])
        if "sample_weight" in data:
            builder.add_numbers("sample_weight", data["sample_weight"])
        return builder.table(width)

    @abstractmethod
    def _read_outputs(self, builder: TableBuilder, data: Mapping[str, Any]) -> int:
        """Add the model's outputs and the groups, and return the table's width."""

    @abstractmethod
    def _read_samples(self, table: Table, cohort: Cohort) -> Table: ...

    def add(self, state: State, batch: Table) -> State:
        return add_rows(state, batch)

    def read_all(self, data: Mapping[str, Any]) -> Table:
        """All the data in one call, as a function gets it."""
        table = self.read(data)
        binned = table.size and getattr(self.settings, "score_bins", None)
        return self.add(State(), table).table() if binned else table

    @property
    def signature(self) -> dict[str, Any]:
        """Equal for two tasks exactly when they may share or merge state."""
        return {"task": self.name, **self.settings.chosen()}

    @property
    def digest(self) -> str:
        return blake2b(json.dumps(self.signature, sort_keys=True).encode(), digest_size=8).hexdigest()

    def analyse(self, table: Table, separate: bool = False, crossed: bool = True) -> Evaluation:
        """All the data, by each attribute (`separate`), by their combinations (`crossed`), or both."""
        cohort = Cohort(alerts=rank_alerts(table.info), notes=rank_notes(table.info))
        if PAIRED_BY_LABEL in table.info.flags:
            cohort.notes.append("The pandas inputs were in different orders, so they were paired by index label.")
        if table.size:
            if widest_float(table.device) is not torch.float64:
                table = table.to(torch.device("cpu"))
            table = self._read_samples(without_repeats(table), cohort)
            attributes = [read_attribute(table, name, self.settings.grouping(name)) for name in table.attributes]
            for attribute in attributes:
                cohort.alerts += doubts(attribute, self.settings.grouping(attribute.name), cohort.ignored)
                cohort.alerts += [] if separate or len(attributes) < 2 else absent_from_combinations(attribute)
            cohort.attributes = attributes if separate or len(attributes) < 2 else []
            if crossed and len(attributes) > 1:
                cohort.attributes.append(intersection(attributes))
        return Evaluation(cohort, self.settings)
