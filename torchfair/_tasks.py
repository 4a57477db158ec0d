"""The tasks."""

from collections.abc import Mapping
from typing import Any, final

from torchfair._classification.task import Classification
from torchfair._core.comparison import Definition
from torchfair._core.samples import Cohort, Inputs
from torchfair._core.task import Task
from torchfair._groups.inputs import add_groups
from torchfair._options import Settings
from torchfair._segmentation.cohort import read_values
from torchfair._segmentation.task import Segmentation
from torchfair._table.builder import TableBuilder
from torchfair._table.table import Table


@final
class Measurements(Task):
    """Any number for each sample, computed elsewhere."""

    name = "values"
    arguments = ("values", "groups", "sample_ids", "subject_ids", "sample_weight")

    def __init__(self, options: Mapping[str, Any]) -> None:
        self.settings = Settings.of(options)

    def _read_outputs(self, builder: TableBuilder, data: Mapping[str, Any]) -> int:
        builder.add_numbers("values", data.get("values"))
        add_groups(builder, data.get("groups"), self.settings)
        return 0

    def _read_samples(self, table: Table, cohort: Cohort) -> Table:
        return read_values(table, cohort, "values")


@final
class ForeignInputs(Task):
    """The columns that `PerGroup` keeps for the metric that it wraps."""

    name = "wrapped"
    arguments = ("inputs", "groups", "sample_ids")

    def __init__(self, options: Mapping[str, Any], metric: str) -> None:
        self.settings, self._metric = Settings.of(options), metric

    @property
    def signature(self) -> dict[str, Any]:
        return super().signature | {"metric": self._metric}

    def _read_outputs(self, builder: TableBuilder, data: Mapping[str, Any]) -> int:
        builder.columns.update(data["inputs"])
        add_groups(builder, data.get("groups"), self.settings)
        return sum(column.shape[1:].numel() for column in data["inputs"].values())

    def _read_samples(self, table: Table, cohort: Cohort) -> Table:
        columns = {name: column for name, column in table.columns.items() if name.startswith(("argument:", "state:"))}
        cohort.everyone = cohort.whole = Inputs(device=table.device, size=table.size, columns=columns)
        return table


def task_for(definition: Definition, options: Mapping[str, Any]) -> Task:
    if definition.task == "classification":
        return Classification(options, [definition], definition.needs_labels)
    return Segmentation(options) if definition.task == "segmentation" else Measurements(options)


def split_keywords(
    preds: Any, target: Any, groups: Any, keywords: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """A function's arguments as (data, options)."""
    data = {name: value for name, value in keywords.items() if name in Segmentation.arguments}
    options = {name: value for name, value in keywords.items() if name not in data}
    return {"preds": preds, "target": target, "groups": groups, **data}, options
