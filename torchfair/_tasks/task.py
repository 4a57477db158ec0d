"""The one way from a user's arguments to an `Evaluation`, for each kind of data."""

import json
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from hashlib import blake2b
from typing import Any, ClassVar

import numpy as np

from torchfair._data.alignment import aligned
from torchfair._data.batch import PADDING_KEPT, SAME_ON_EVERY_RANK, Batch, BatchInfo
from torchfair._data.builder import BatchBuilder, plain_columns, same_memory
from torchfair._data.covariates import add_covariates, read_covariates
from torchfair._data.groups.attributes import Attribute, read_attribute
from torchfair._data.groups.grouping import combinations
from torchfair._data.groups.intersections import combination_name, intersection
from torchfair._data.groups.warnings import absent_from_combinations, warnings_about
from torchfair._data.host import HostBatch
from torchfair._data.roles import Roles
from torchfair._errors import Message, listed
from torchfair._options import Settings
from torchfair._signatures import settings_of
from torchfair._state.rows import State, add_rows
from torchfair._state.storage import FORMAT_VERSION, Saved, require_same_signature, unpack
from torchfair._stats.catalog import Catalog
from torchfair._stats.comparison import Definition
from torchfair._stats.evaluation import Evaluation
from torchfair._stats.methods import Method
from torchfair._stats.samples import Cohort
from torchfair._stats.statistic import Statistic
from torchfair._tasks.contents import Contents
from torchfair._tasks.curves import CurvePlot
from torchfair._tasks.ids import BY_SUBJECT, without_repeats

SHARED_ARGUMENTS = ("groups", "covariates", "sample_ids", "subject_ids", "sample_weight")

PAIRED_BY_LABEL = "paired by label"
_ABOUT_RANKS = {
    PADDING_KEPT: (
        "The Trainer's sampler repeats a few samples to even out the ranks, but their rows could not be told from the "
        "others, so they count twice. Pass sample_ids to count each sample once."
    ),
    SAME_ON_EVERY_RANK: (
        "Several ranks seem to hold the same samples, but the scores do not prove it, so all were kept. If they are "
        "the same, n is too large and intervals are too narrow. Split the data among the ranks, or pass sample_ids or "
        "sync_on_compute=False."
    ),
}


class Task(ABC):
    """It serves one `metric`, or with None a report."""

    name: ClassVar[str]
    arguments: ClassVar[tuple[str, ...]]  # the keys that `read` takes
    roles: ClassVar[Roles]  # of the columns that `_read_outputs` adds
    catalog: ClassVar[Catalog]  # all that it can measure
    plots: ClassVar[Mapping[str, CurvePlot]] = {}  # its own kinds of `report.plot`
    methods: ClassVar[Mapping[str, Method]] = {}  # of its own statistics, for `report.methods`
    shows_each_class: ClassVar[bool] = False  # `compute` has keys for each class beside those of the headline
    needs_probabilities: ClassVar[bool] = True  # scores that are none deserve a warning
    settings: Settings
    _latest: tuple[Any, tuple[str, ...], BatchInfo] = None, (), BatchInfo()

    def __init__(self, options: Mapping[str, Any], metric: Definition | None = None) -> None:
        self.settings, self.metric = settings_of(type(self)).of(options), metric
        self._contents: dict[tuple[str, ...], Contents] = {}
        self.asked_for = self._named_statistics()

    def _named_statistics(self) -> Sequence[Statistic]:
        """Those that the user asked for by name. A wrong one fails here, before any data."""
        if self.metric is not None:
            return self.metric.statistics
        if self.settings.metrics is None and self.settings.primary is None:
            return []
        return Contents.of(self.catalog, self.settings).asked_for

    @classmethod
    def positional(cls) -> tuple[str, ...]:
        """The arguments that are taken by position, which end with the groups."""
        return cls.arguments[: cls.arguments.index("groups") + 1]

    @property
    def truth(self) -> Sequence[str]:
        """The columns, of the samples or else of the batch, in which two models must agree."""
        return self.roles.facts

    def read(self, arguments: Mapping[str, Any], earlier_flags: frozenset[str] = frozenset()) -> Batch:
        """One batch. Wrong shapes and types fail here; values are not looked at."""
        # Tensors that were kept as they came need no second look in a batch of the same form.
        columns, form = plain_columns(arguments)
        known, names, info = self._latest
        if columns and form == known:
            return Batch(dict(zip(names, columns, strict=True)), info)
        batch = self._read(arguments, earlier_flags)
        if columns and same_memory(columns, batch.columns.values()):
            self._latest = form, tuple(batch.columns), batch.info
        return batch

    def _read(self, arguments: Mapping[str, Any], earlier_flags: frozenset[str]) -> Batch:
        for name, value in arguments.items():
            if value is not None and name not in self.arguments:
                raise TypeError(f"This {self.name} metric takes {listed(self.arguments, 8)}, but not {name!r}.")
        # The outputs come first, so they choose the rows of a larger table of metadata.
        names = sorted(arguments, key=SHARED_ARGUMENTS.__contains__)
        data = {name: arguments[name] for name in names if arguments[name] is not None}
        builder = BatchBuilder(earlier_flags)
        if aligned(data):
            builder.flags.append(PAIRED_BY_LABEL)
        if self.settings.weighting == "subject":
            if "subject_ids" not in data:
                raise TypeError("weighting='subject' needs subject_ids: the patient of each sample.")
            builder.flags.append(BY_SUBJECT)
        width = self._read_outputs(builder, data)
        for name in data:
            if name.endswith("_ids"):
                builder.add_ids(name, data[name])
        if "sample_weight" in data:
            builder.add_numbers("sample_weight", data["sample_weight"])
        if "covariates" in data:
            add_covariates(builder, data["covariates"])
        for column in builder.columns:
            self.roles.of(column)
        return self.roles.declared(builder.batch(width))

    @abstractmethod
    def _read_outputs(self, builder: BatchBuilder, data: Mapping[str, Any]) -> int:
        """Add the model's outputs and the groups, and return the batch's width."""

    @abstractmethod
    def _read_samples(self, batch: HostBatch, cohort: Cohort) -> HostBatch:
        """Check the values and fill in `cohort`. Return the batch whose rows it refers to."""

    def catalog_for(self, columns: Collection[str]) -> Catalog:
        """What can be measured in a batch with these columns, under these options."""
        return self.catalog

    def contents(self, columns: Collection[str]) -> Contents:
        """What a report shows of a batch with these columns."""
        key = tuple(columns)
        if key not in self._contents:
            self._contents[key] = Contents.of(self.catalog_for(columns), self.settings)
        return self._contents[key]

    def attribute_names(self, batch: Batch) -> list[str]:
        """The rows of a report's summary, which do not depend on the batch's values."""
        if not batch.attributes:
            return []
        return [*batch.attributes, *map(combination_name, combinations(self.settings.intersectional, batch.attributes))]

    def classes_of(self, batch: Batch) -> list[str]:
        """The classes that `compute` could give keys to, which do not depend on the batch's values."""
        return self.settings.separate_classes

    def describe(self, evaluation: Evaluation, statistics: Sequence[Statistic]) -> tuple[dict[str, Any], list[Message]]:
        """This task's own metadata and notes for a report of these statistics."""
        return {}, []

    def conventions(self, cohort: Cohort) -> list[str]:
        """What a paper must say about how these samples were measured."""
        return []

    def add(self, state: State, batch: Batch) -> State:
        return add_rows(state, batch)

    def load(self, packed: Mapping[str, Any], source: str, ignored: Collection[str] = ()) -> tuple[Batch, str | None]:
        """The samples of a checkpoint of any version, and their origin. Its `ignored` options need not match."""
        saved = unpack(packed, source)
        if saved.version < FORMAT_VERSION and saved.signature.get("task") == self.name:
            saved = self.migrate(saved)
        signature = {name: value for name, value in saved.signature.items() if name not in ignored}
        require_same_signature(signature, self.signature, source)
        return self.roles.declared(saved.batch), saved.origin

    def migrate(self, saved: Saved) -> Saved:
        """What an earlier release stored, with today's columns and signature. It may hold no samples."""
        return saved

    def read_all(self, data: Mapping[str, Any]) -> Batch:
        """All the data in one call, as a function gets it."""
        return self.read(data)

    @property
    def signature(self) -> dict[str, Any]:
        """Equal for two tasks exactly when one may merge or load the other's state."""
        return {"task": self.name, **self.settings.chosen()}

    def _state_shape(self) -> dict[str, Any]:
        """The part of the signature that decides what `update` stores."""
        shape = {name: value for name, value in self.signature.items() if name not in self.settings.read_in_compute}
        if not self.settings.has_predicate():
            shape.pop("privileged", None)
        return shape

    @property
    def digest(self) -> str:
        """Equal for two tasks that store the same state, and so can share it in a `MetricCollection`."""
        return blake2b(json.dumps(self._state_shape(), sort_keys=True).encode(), digest_size=8).hexdigest()

    def evaluate(self, batch: Batch) -> Evaluation:
        """All the data, on the host from here on."""
        cohort = Cohort(truth=self.truth, repeats=batch.info.repeats, possible_repeats=batch.info.possible_repeats)
        cohort.warn("ranks", *warnings_about_ranks(batch.info))
        if PAIRED_BY_LABEL in batch.info.flags:
            cohort.note(
                "paired_by_label", "The pandas inputs had different indexes, so they were paired by index label."
            )
        if BY_SUBJECT in batch.info.flags:
            cohort.metadata["weighting"] = "subject"
            cohort.note("reading", "Each patient counts once, however many samples they have.")
        if batch.size:
            cohort.batch = self._read_samples(without_repeats(HostBatch.of(batch), self.roles, cohort), cohort)
            cohort.covariates = read_covariates(cohort.batch)
            cohort.attributes = self._compared(self._read_attributes(cohort.batch, cohort), cohort)
        return Evaluation(cohort, self.settings)

    def with_outputs(self, evaluation: Evaluation, columns: Mapping[str, np.ndarray]) -> Evaluation:
        """The same samples and groups, with other values in some of the batch's columns."""
        assert evaluation.cohort.batch is not None
        cohort = replace(evaluation.cohort, whole=None, classes={}, unscored=[], messages=[], metadata={})
        cohort.batch = self._read_samples(evaluation.cohort.batch.with_columns(**columns), cohort)
        cohort.metadata = evaluation.cohort.metadata
        return Evaluation(cohort, self.settings)

    def _read_attributes(self, batch: HostBatch, cohort: Cohort) -> list[Attribute]:
        attributes = []
        for name in batch.attributes:
            grouping = self.settings.grouping(name)
            attributes.append(read_attribute(batch, name, grouping))
            cohort.warn("groups", *warnings_about(attributes[-1], grouping, batch, cohort.ignored))
        for unscored in cohort.unscored:
            cohort.warn("unscored", unscored.sentence(attributes))
        return attributes

    def _compared(self, attributes: list[Attribute], cohort: Cohort) -> list[Attribute]:
        """A report compares the groups of each attribute, and a single metric the combinations of them all."""
        by_name = {attribute.name: attribute for attribute in attributes}
        if self.metric is None:
            crossed = combinations(self.settings.intersectional, list(by_name))
            return attributes + [intersection([by_name[name] for name in names]) for names in crossed]
        if len(attributes) < 2:
            return attributes
        cohort.warn("groups", *absent_from_combinations(attributes))
        return [intersection(attributes)]


def warnings_about_ranks(info: BatchInfo) -> list[str]:
    """What a result must say about how the ranks' samples were put together."""
    return [text for flag, text in _ABOUT_RANKS.items() if flag in info.flags]
