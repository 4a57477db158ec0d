"""The one way from a user's arguments to an `Analysis`, for each kind of data."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from hashlib import blake2b
from typing import Any, ClassVar, final

import torch

from torchfair._analysis import Analysis
from torchfair._comparisons import Definition
from torchfair._errors import listed
from torchfair._inputs.alignment import aligned
from torchfair._inputs.columns import TableBuilder, plain_vectors, same_memory
from torchfair._inputs.groups import add_groups
from torchfair._inputs.masks import add_masks
from torchfair._inputs.scores import add_scores
from torchfair._inputs.settings import ClassificationSettings, SegmentationSettings, Settings
from torchfair._inputs.table import PADDING_KEPT, PAIRED_BY_LABEL, SAME_ON_EVERY_RANK, Facts, Table
from torchfair._kernels import widest_float
from torchfair._samples.attributes import absent_from_combinations, doubts, intersection, read_attribute
from torchfair._samples.classification import read_classification
from torchfair._samples.rows import without_repeats
from torchfair._samples.segmentation import read_segmentation, read_values
from torchfair._samples.study import Inputs, Study
from torchfair._state.base import State
from torchfair._state.grids import Counting
from torchfair._state.rows import add_rows

_ALERTS = {
    PADDING_KEPT: (
        "DistributedSampler repeats samples to even out the ranks, and repeats may be counted here, because it is not "
        "certain which rows they are: the batches are reordered or filtered, or the metric did not get one update for "
        "each batch with one row for each sample. Pass sample_ids to count each sample once."
    ),
    SAME_ON_EVERY_RANK: (
        "Every rank holds the same samples, so each is counted once for each rank, and intervals are too narrow. "
        "Split the data among the ranks, or pass sample_ids or sync_on_compute=False."
    ),
}


class Task(ABC):
    name: ClassVar[str]
    arguments: ClassVar[tuple[str, ...]]  # the keys that `read` takes
    settings: Settings
    _latest: tuple[Any, tuple[str, ...], Facts] = None, (), Facts()

    def read(self, arguments: Mapping[str, Any]) -> Table:
        """One batch. Wrong shapes and types fail here; values are not looked at."""
        # How plain vectors are read depends only on their form, so a batch like the last one needs no second look.
        vectors, form = plain_vectors(arguments)
        known, names, facts = self._latest
        if vectors and form == known:
            return Table(dict(zip(names, vectors, strict=True)), facts)
        table = self._read(arguments)
        if vectors and same_memory(vectors, table.columns.values()):
            self._latest = form, tuple(table.columns), table.facts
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
    def _read_samples(self, table: Table, study: Study) -> Table: ...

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

    def analyse(self, table: Table, separate: bool = False, crossed: bool = True) -> Analysis:
        """All the data, by each attribute (`separate`), by their combinations (`crossed`), or both."""
        study = Study(alerts=[alert for flag, alert in _ALERTS.items() if flag in table.facts.flags])
        if PAIRED_BY_LABEL in table.facts.flags:
            study.notes.append("The pandas inputs were in different orders, so they were paired by index label.")
        if table.size:
            if widest_float(table.device) is not torch.float64:
                table = table.to(torch.device("cpu"))
            table = self._read_samples(without_repeats(table), study)
            attributes = [read_attribute(table, name, self.settings.grouping(name)) for name in table.attributes]
            for attribute in attributes:
                study.alerts += doubts(attribute, self.settings.grouping(attribute.name), study.ignored)
                study.alerts += [] if separate or len(attributes) < 2 else absent_from_combinations(attribute)
            study.attributes = attributes if separate or len(attributes) < 2 else []
            if crossed and len(attributes) > 1:
                study.attributes.append(intersection(attributes))
        return Analysis(study, self.settings)


@final
class Classification(Task):
    name = "classification"
    arguments = ("preds", "target", "groups", "sample_ids", "subject_ids", "sample_weight")
    settings: ClassificationSettings

    def __init__(self, options: Mapping[str, Any], definitions: Iterable[Definition], needs_target: bool) -> None:
        self.settings = settings = ClassificationSettings.of(options)
        self._needs_target = needs_target or "best_f1" in [settings.threshold] or settings.regression_split == "mean"
        defaults = {statistic.default_threshold for definition in definitions for statistic in definition.statistics}
        fixed_cuts = all(default is not None and settings.cut(0, default) is not None for default in defaults)
        declared = any(option is not None for option in (settings.num_groups, settings.group_names, settings.bins))
        # float32 holds 0, 1, a class number and any wrong value in 4 bytes. Other labels may be text, or large.
        self._narrow = "target" if settings.pos_label is None and settings.regression_split is None else None
        self._counting = None
        if settings.score_bins or (fixed_cuts and declared and settings.regression_split is None):
            self._counting = Counting(settings)

    def _read_outputs(self, builder: TableBuilder, data: Mapping[str, Any]) -> int:
        if "target" not in data and self._needs_target:
            raise TypeError("target is required here, because labels are used. Pass (preds, target, groups).")
        width = add_scores(builder, data.get("preds"), data.get("target"), self.settings)
        add_groups(builder, data.get("groups"), self.settings)
        return width

    def add(self, state: State, batch: Table) -> State:
        counts = self._counting and self._counting.add(state, batch)
        return add_rows(state, batch, self._narrow) if counts is None else counts

    @property
    def signature(self) -> dict[str, Any]:
        return super().signature | ({} if self._counting is None else {"state": "counts"})

    def _read_samples(self, table: Table, study: Study) -> Table:
        return read_classification(table, self.settings, study)


@final
class Segmentation(Task):
    name = "segmentation"
    arguments = ("preds", "target", "groups", "dice", "sample_ids", "subject_ids", "volume_ids", "sample_weight")
    settings: SegmentationSettings

    def __init__(self, options: Mapping[str, Any]) -> None:
        self.settings = SegmentationSettings.of(options)

    def _read_outputs(self, builder: TableBuilder, data: Mapping[str, Any]) -> int:
        # Groups come first, so that a mistake in them does not wait for a folder of masks to be read.
        grouping, width = TableBuilder(), 0
        add_groups(grouping, data.get("groups"), self.settings)
        if "dice" not in data:
            size = grouping.table().size if grouping.columns else None
            width = add_masks(builder, data.get("preds"), data.get("target"), self.settings, size)
        elif data.keys() & {"preds", "target", "volume_ids"}:
            raise TypeError("dice= holds finished scores, so it cannot be combined with preds, target or volume_ids.")
        else:
            builder.add_numbers("dice", data["dice"])
        builder.extend(grouping)
        return width

    def _read_samples(self, table: Table, study: Study) -> Table:
        return read_segmentation(table, self.settings, study)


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

    def _read_samples(self, table: Table, study: Study) -> Table:
        return read_values(table, study, "values")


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

    def _read_samples(self, table: Table, study: Study) -> Table:
        columns = {name: column for name, column in table.columns.items() if name.startswith(("argument:", "state:"))}
        study.everyone = study.whole = Inputs(device=table.device, size=table.size, columns=columns)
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
