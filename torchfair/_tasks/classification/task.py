"""A classifier as a task: what it keeps, how it is read, and what a report says of its thresholds."""

import math
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import fields
from typing import Any, final

from torchfair._data.batch import COUNT, Batch
from torchfair._data.builder import BatchBuilder
from torchfair._data.groups.attributes import read_attribute
from torchfair._data.groups.inputs import add_groups
from torchfair._data.host import HostBatch
from torchfair._data.roles import Role, Roles
from torchfair._errors import Message
from torchfair._state.rows import State, add_rows
from torchfair._state.storage import Saved
from torchfair._stats.catalog import Catalog
from torchfair._stats.comparison import Definition
from torchfair._stats.evaluation import Evaluation
from torchfair._stats.samples import Cohort
from torchfair._stats.statistic import Statistic
from torchfair._tasks.classification.catalog import (
    CLASSIFICATION,
    MULTICLASS,
    SELECTION_RATE,
    UNLABELLED,
)
from torchfair._tasks.classification.frames import implied_options, paired_by_name
from torchfair._tasks.classification.grids import Counting
from torchfair._tasks.classification.group_thresholds import decide_by_group, problems_of
from torchfair._tasks.classification.inputs import add_scores
from torchfair._tasks.classification.kept_thresholds import KeptThresholds
from torchfair._tasks.classification.migration import with_its_reading
from torchfair._tasks.classification.options import ClassificationSettings
from torchfair._tasks.classification.plots import PLOTS
from torchfair._tasks.classification.predictions import HALF, NEEDS_LOGIT, BinaryPredictions, GroupRules
from torchfair._tasks.classification.problems import checked, read_problems, read_top_class
from torchfair._tasks.classification.statistics.rates import OfConfusion, SelectionRate
from torchfair._tasks.classification.statistics.top_class import TOP_CLASS_COLUMNS
from torchfair._tasks.classification.thresholds import BEST_F1, OperatingPoint
from torchfair._tasks.task import SHARED_ARGUMENTS, Task

_MANY_TIES, _FEWEST_TIES = 0.01, 5
_OWN_THRESHOLDS = (
    "Sensitivity and the other rates are of each class against the rest, at its own threshold, while accuracy is of "
    "the top class. For the top class's rates, pass preds.argmax(1)."
)


@final
class Classification(Task):
    name = "classification"
    arguments = ("preds", "target", *SHARED_ARGUMENTS)
    roles = Roles({"preds": Role.OUTPUT, "target": Role.FACT})
    truth = ("label",)
    catalog, plots = CLASSIFICATION, PLOTS
    settings: ClassificationSettings

    def __init__(self, options: Mapping[str, Any], metric: Definition | None = None) -> None:
        """The default threshold has the best F1 if the metric uses labels, or a report has them, and is else 0.5."""
        super().__init__(options, metric)
        settings = self.settings
        if metric is not None:
            self.metric = self.catalog_for(()).adapted(metric)
        self._statistics = self.contents(()).statistics if self.metric is None else self.metric.statistics
        self._kept: KeptThresholds | None = None
        self._labels_choose_threshold = not settings.has_threshold and (metric is None or metric.needs_labels)
        rules_need_target = any(rule.needs_labels for rule in settings.rules) or settings.regression_split == "mean"
        self._needs_target = rules_need_target or any(statistic.needs_labels for statistic in self.asked_for)
        # float32 holds 0, 1, a class number and any wrong value in 4 bytes. Other labels may be text, or large.
        self._narrow = "target" if settings.pos_label is None and settings.regression_split is None else None
        self._counting = None
        if settings.score_bins or _counts_suffice(settings, self._statistics):
            self._counting = Counting(settings, self._labels_choose_threshold)
        self._by_flags: dict[frozenset[str], Classification] = {}

    def with_thresholds(self, kept: KeptThresholds) -> "Classification":
        """A copy that makes its decisions with thresholds from other data."""
        task = self._with_options(kept.as_options()) if self.settings.score_bins else copy(self)
        task._kept = kept
        return task

    def _with_options(self, changed: Mapping[str, Any]) -> "Classification":
        options = {field.name: getattr(self.settings, field.name) for field in fields(self.settings)}
        return Classification({**options, **changed}, self.metric)

    def _named(self, flags: frozenset[str]) -> "Classification":
        """This task, with the options that the column names of batches with these flags imply."""
        if flags not in self._by_flags:
            implied = implied_options(flags)
            self._by_flags[flags] = self._with_options(implied) if implied else self
        return self._by_flags[flags]

    def _read_outputs(self, builder: BatchBuilder, data: Mapping[str, Any]) -> int:
        if "target" not in data and self._needs_target:
            raise TypeError("target is required here, because labels are used. Pass (preds, target, groups).")
        data, flags = paired_by_name(data, self.settings, builder.earlier_flags)
        builder.flags += flags
        width = add_scores(builder, data.get("preds"), data.get("target"), self._named(frozenset(flags)).settings)
        add_groups(builder, data.get("groups"), self.settings)
        return width

    def add(self, state: State, batch: Batch) -> State:
        if state.info is not batch.info:
            self._named(state.info.flags | batch.info.flags)  # refuses other column names
        task = self._named(batch.info.flags)
        if task._counting is not None and (counts := task._counting.add(state, batch)) is not None:
            return counts
        return add_rows(state, batch, task._narrow)

    def migrate(self, saved: Saved) -> Saved:
        return with_its_reading(saved, self.settings)

    def read_all(self, data: Mapping[str, Any]) -> Batch:
        batch = self.read(data)
        if batch.size and self.settings.score_bins:
            return self.add(State(), batch).batch()
        return batch

    @property
    def signature(self) -> dict[str, Any]:
        if self._counting is None:
            return super().signature
        return super().signature | {"state": "counts"}

    def _state_shape(self) -> dict[str, Any]:
        shape = super()._state_shape()
        if self._counting is not None:  # the grid has an edge at the threshold
            shape["thresholds"] = repr([self.settings.threshold, self.settings.threshold_logit])
            shape["keeps scores"] = self._labels_choose_threshold and not self.settings.score_bins
        return shape

    def evaluate(self, batch: Batch) -> Evaluation:
        evaluation = Task.evaluate(self._named(batch.info.flags), batch)
        if self._kept is not None:
            self._kept.impose(evaluation.cohort)
        return evaluation

    def _read_samples(self, batch: HostBatch, cohort: Cohort) -> HostBatch:
        batch = checked(batch, self.settings, cohort)
        if self._only_top_class:
            return read_top_class(batch, self.settings, cohort)
        only_decisions = COUNT in batch.columns and not self.settings.score_bins  # such counts were made at 0.5
        labels_choose = self._labels_choose_threshold and "target" in batch.columns and not only_decisions
        batch = read_problems(batch, self.settings, BEST_F1 if labels_choose else HALF, cohort)
        if self.settings.threshold_by is not None and cohort.metadata["score_type"] != "decision":
            self._decide_by_group(self.settings.threshold_by, batch, cohort, BEST_F1 if labels_choose else None)
        return batch

    def _decide_by_group(self, name: str, batch: HostBatch, cohort: Cohort, default: OperatingPoint | None) -> None:
        of_decisions = [statistic for statistic in self._statistics if "decision" in statistic.columns]
        if of_decisions:
            has_own = not all(isinstance(statistic, OfConfusion | SelectionRate) for statistic in of_decisions)
            decide_by_group(cohort, read_attribute(batch, name, self.settings.grouping(name)), default, has_own)

    @property
    def _only_top_class(self) -> bool:
        """Whether this is a single metric that judges all classes at once."""
        return bool(self.settings.num_classes) and self.metric is not None and not self.metric.per_class

    def classes_of(self, batch: Batch) -> list[str]:
        if self._only_top_class:
            return []
        return self._named(batch.info.flags).settings.separate_classes

    def catalog_for(self, columns: Collection[str]) -> Catalog:
        if "preds" in columns and "target" not in columns:
            return UNLABELLED
        if self.settings.num_classes:
            return MULTICLASS
        return CLASSIFICATION

    def describe(self, evaluation: Evaluation, statistics: Sequence[Statistic]) -> tuple[dict[str, Any], list[Message]]:
        problems = problems_of(evaluation.cohort)
        columns = {column for statistic in statistics for column in statistic.columns}
        parts = [part for problem in problems for part in problem.groups.values() or [problem]]
        decided = [part for part in parts if "decision" in columns and part.threshold]
        metadata = _thresholds(problems, bool(evaluation.cohort.classes), "decision" in columns)
        for name in list(metadata):
            metadata[f"selection_{name}"] = metadata[name] if SELECTION_RATE in statistics else None
        metadata["threshold_rule"] = None
        if any(map(_is_chosen, decided)):
            metadata["threshold_rule"] = self.settings.chosen().get("threshold", "best_f1")
        if any(isinstance(problem.rule, GroupRules) for problem in problems):
            metadata["threshold_by"] = self.settings.threshold_by

        if not decided:
            return metadata, []
        notes = _notes_on_thresholds(parts, evaluation)
        if self.settings.num_classes and decided[0].score_type != "decision":
            notes.append(_OWN_THRESHOLDS)
        return metadata, [Message("note", "task", text) for text in notes]


def _thresholds(problems: list[BinaryPredictions], by_class: bool, are_used: bool) -> dict[str, Any]:
    """As the options of these names take them."""

    def of(problem: BinaryPredictions, scale: str) -> Any:
        if isinstance(problem.rule, GroupRules):
            return {name: of(part, scale) for name, part in problem.groups.items()}
        if are_used and problem.threshold is not None:
            return getattr(problem.threshold, scale)
        return math.nan

    metadata: dict[str, Any] = {}
    for name, scale in (("threshold", "value"), ("threshold_logit", "logit")):
        values = [of(problem, scale) for problem in problems]
        metadata[name] = values if by_class else next(iter(values), None)
    return metadata


def _counts_suffice(settings: ClassificationSettings, statistics: Sequence[Statistic]) -> bool:
    """Whether the statistics only count decisions at a threshold that is known beforehand, in groups that are too."""
    columns = {column for statistic in statistics for column in statistic.columns}
    uses_labels = any(statistic.needs_labels for statistic in statistics)
    is_fixed = not settings.rules and (settings.has_threshold or not uses_labels)
    declared = any(option is not None for option in (settings.num_groups, settings.group_names, settings.bins))
    countable = columns <= {"label", "decision", *TOP_CLASS_COLUMNS}
    return countable and is_fixed and declared and settings.regression_split is None


def _is_chosen(problem: BinaryPredictions) -> bool:
    return isinstance(problem.rule, OperatingPoint) and problem.score_type != "decision"


def _notes_on_thresholds(problems: list[BinaryPredictions], evaluation: Evaluation) -> list[str]:
    notes = []
    if any(problem.needs_logit() for problem in problems):
        notes.append(NEEDS_LOGIT)
    ties = sum(problem.on_the_threshold() for problem in problems)
    scores = sum(int(evaluation.grouped(problem, None).n[0]) for problem in problems)
    if ties >= max(_FEWEST_TIES, _MANY_TIES * scores):
        notes.append(
            f"{ties:,} of {scores:,} scores equal the threshold. They are negative here, where a decision is "
            "score > threshold. scikit-learn's thresholds mean score >= threshold: for those, pass a number just below."
        )
    return notes
