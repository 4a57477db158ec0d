"""The way from a classifier's arguments to its samples: one binary problem, or one for each class."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, final

import numpy as np

from torchfair._data.batch import COUNT, FLOAT_PREDS, LANE, Batch
from torchfair._data.builder import BatchBuilder
from torchfair._data.groups.inputs import add_groups
from torchfair._data.host import HostBatch, equal_to_any
from torchfair._data.roles import Role, Roles
from torchfair._data.sums import group_sums
from torchfair._errors import counted, listed
from torchfair._state.rows import State, add_rows
from torchfair._stats.comparison import Catalog
from torchfair._stats.evaluation import Evaluation
from torchfair._stats.samples import Cohort, Samples
from torchfair._stats.statistic import Statistic
from torchfair._tasks.classification.catalog import CLASSIFICATION, SELECTION_RATE, UNLABELLED
from torchfair._tasks.classification.grids import Counting
from torchfair._tasks.classification.inputs import add_scores
from torchfair._tasks.classification.labels import check_target, decisions_about, is_positive, labels_of
from torchfair._tasks.classification.options import ClassificationSettings, Cut
from torchfair._tasks.classification.predictions import HALF, NEEDS_LOGIT, BinaryPredictions
from torchfair._tasks.classification.readings import ScoreReading, read_columns, read_matrix
from torchfair._tasks.classification.thresholds import BEST_F1, OperatingPoint
from torchfair._tasks.ids import SampleSelector
from torchfair._tasks.task import SHARED_ARGUMENTS, Task

_MANY_TIES, _FEWEST_TIES = 0.01, 5


@final
class Classification(Task):
    name = "classification"
    arguments = ("preds", "target", *SHARED_ARGUMENTS)
    roles = Roles({"preds": Role.OUTPUT, "target": Role.FACT})
    settings: ClassificationSettings

    def __init__(
        self, options: Mapping[str, Any], statistics: Iterable[Statistic], needs_target: bool, for_report: bool = False
    ) -> None:
        """By default the cut has the best F1 if a statistic uses labels, or a report has them. Otherwise it is 0.5."""
        self.settings = settings = ClassificationSettings.of(options)
        columns = {column for statistic in statistics for column in statistic.columns}
        self._labels_choose_cut = not settings.has_threshold and (for_report or "label" in columns)
        rules_need_target = any(rule.needs_labels for rule in settings.rules) or settings.regression_split == "mean"
        self._needs_target = needs_target or rules_need_target
        # float32 holds 0, 1, a class number and any wrong value in 4 bytes. Other labels may be text, or large.
        self._narrow = "target" if settings.pos_label is None and settings.regression_split is None else None
        self._counting = None
        if settings.score_bins or _counts_suffice(settings, columns):
            self._counting = Counting(settings, self._labels_choose_cut)

    def _read_outputs(self, builder: BatchBuilder, data: Mapping[str, Any]) -> int:
        if "target" not in data and self._needs_target:
            raise TypeError("target is required here, because labels are used. Pass (preds, target, groups).")
        width = add_scores(builder, data.get("preds"), data.get("target"), self.settings)
        add_groups(builder, data.get("groups"), self.settings)
        return width

    def add(self, state: State, batch: Batch) -> State:
        if self._counting is not None and (counts := self._counting.add(state, batch)) is not None:
            return counts
        return add_rows(state, batch, self._narrow)

    def read_all(self, data: Mapping[str, Any]) -> Batch:
        table = self.read(data)
        if table.size and self.settings.score_bins:
            return self.add(State(), table).table()
        return table

    @property
    def signature(self) -> dict[str, Any]:
        if self._counting is None:
            return super().signature
        return super().signature | {"state": "counts"}

    def _state_shape(self) -> dict[str, Any]:
        shape = super()._state_shape()
        if self._counting is not None:  # the grid is cut at the threshold
            shape["cuts"] = [self.settings.threshold, self.settings.threshold_logit]
            shape["keeps scores"] = self._labels_choose_cut and not self.settings.score_bins
        return shape

    def _read_samples(self, table: HostBatch, cohort: Cohort) -> HostBatch:
        only_decisions = COUNT in table.columns and not self.settings.score_bins  # such counts were cut at 0.5
        if self._labels_choose_cut and "target" in table.columns and not only_decisions:
            return _read_problems(table, self.settings, BEST_F1, cohort)
        return _read_problems(table, self.settings, HALF, cohort)

    def catalog(self, columns: Collection[str]) -> Catalog:
        if "preds" in columns and "target" not in columns:
            return UNLABELLED
        return CLASSIFICATION

    def describe(self, evaluation: Evaluation, statistics: Sequence[Statistic]) -> tuple[dict[str, Any], list[str]]:
        problems = [part for part in evaluation.parts if isinstance(part, BinaryPredictions)]
        columns = {column for statistic in statistics for column in statistic.columns}
        cuts = [problem.cut if "decision" in columns else None for problem in problems]
        metadata = self._thresholds(cuts)
        for name in list(metadata):
            metadata[f"selection_{name}"] = metadata[name] if SELECTION_RATE in statistics else None
        metadata["threshold_rule"] = None
        if any(cut and _is_chosen(problem) for problem, cut in zip(problems, cuts, strict=True)):
            metadata["threshold_rule"] = self.settings.threshold or "best_f1"

        notes = []
        if any(cuts):
            notes += _notes_on_cuts(problems, evaluation)
        if evaluation.cohort.metadata.get("score_type") == "decision" and columns & {"score", "probability"}:
            notes.append("preds holds decisions, not scores, so AUC, cross-entropy and calibration say little.")
        return metadata, notes

    def _thresholds(self, cuts: list[Cut | None]) -> dict[str, Any]:
        known = [cut or Cut(math.nan, math.nan) for cut in cuts]
        if self.settings.classes and known:
            return {"threshold": [cut.threshold for cut in known], "threshold_logit": [cut.logit for cut in known]}
        threshold, logit = next(iter(known), (None, None))
        return {"threshold": threshold, "threshold_logit": logit}


def _counts_suffice(settings: ClassificationSettings, columns: set[str]) -> bool:
    """Whether the statistics only count decisions at a cut that is known beforehand, in groups that are too."""
    fixed_cut = not settings.rules and (settings.has_threshold or "label" not in columns)
    declared = any(option is not None for option in (settings.num_groups, settings.group_names, settings.bins))
    return columns <= {"label", "decision"} and fixed_cut and declared and settings.regression_split is None


def _is_chosen(problem: BinaryPredictions) -> bool:
    return isinstance(problem.rule, OperatingPoint) and problem.reading != "decision"


def _notes_on_cuts(problems: list[BinaryPredictions], evaluation: Evaluation) -> list[str]:
    notes = []
    if any(problem.needs_logit() for problem in problems):
        notes.append(NEEDS_LOGIT)
    ties = sum(problem.on_the_cut() for problem in problems)
    scores = sum(int(evaluation.grouped(problem, None).n[0]) for problem in problems)
    if ties >= max(_FEWEST_TIES, _MANY_TIES * scores):
        notes.append(
            f"{ties:,} of {scores:,} scores equal the threshold. They are negative here, where a decision is "
            "score > threshold. scikit-learn's cuts mean score >= threshold: for those, pass a number just below."
        )
    return notes


def _read_problems(
    table: HostBatch, settings: ClassificationSettings, default: Cut | OperatingPoint, cohort: Cohort
) -> HostBatch:
    """Fill in `cohort`, and return the table whose rows it refers to. `default` stands in for `threshold`."""
    table = _without_ignored(table, settings, cohort)
    if settings.regression_split is not None:
        table = _split_regression(table, settings, cohort)
    else:
        check_target(table, settings)
    if table.info.width and not settings.num_labels:
        table, found = read_matrix(table, settings)
    else:
        found = read_columns(table, settings)
    cohort.metadata["score_type"] = found.reading

    problems = _Problems(table, settings, found, default)
    cohort.everyone = problems.everyone()
    if not settings.classes:
        cohort.whole = problems.binary()
    for index, name in enumerate(settings.names_of_classes):
        cohort.classes[name] = problems.of_class(index)
    return table


def _without_ignored(table: HostBatch, settings: ClassificationSettings, cohort: Cohort) -> HostBatch:
    if not settings.ignored or "target" not in table.columns:
        return table
    ignored = equal_to_any(table.columns["target"], settings.ignored)
    if not ignored.any():
        return table
    if settings.num_labels:  # the sample still counts for its other labels
        labels = (ignored.reshape(table.size, -1).sum(1) * table.columns.get(COUNT, 1)).sum()
        cohort.note("ignored_labels", f"Left out {counted(int(labels), 'label')} marked as ignore_index.")
        return table.with_columns(preds=np.where(ignored, np.float32(0), table.columns["preds"]))
    cohort.note("ignored_samples", f"Left out {counted(table.count(ignored), 'sample')} whose target is ignore_index.")
    cohort.ignored = table.take(ignored)
    return table.take(~ignored)


def _split_regression(table: HostBatch, settings: ClassificationSettings, cohort: Cohort) -> HostBatch:
    columns = {name: column for name, column in table.columns.items() if name in ("preds", "target")}
    for name, column in columns.items():
        table.refuse(~np.isfinite(column), column, f"{name} is not finite", "Leave these out.")
    split = settings.regression_split
    if split == "mean":
        weight = table.columns.get("sample_weight", np.ones(table.size)).astype(np.float64)
        codes = np.zeros(table.size, np.int64)
        with np.errstate(invalid="ignore"):
            split = (group_sums(codes, 1, columns["target"] * weight) / group_sums(codes, 1, weight)).item()
    cohort.metadata["regression_split"] = split
    above = {name: (column > split).astype(np.float32) for name, column in columns.items()}
    return HostBatch({**table.columns, **above}, table.info.flagged(FLOAT_PREDS))


class _Problems:
    """Makes the samples of each binary problem that a table poses."""

    def __init__(
        self, table: HostBatch, settings: ClassificationSettings, found: ScoreReading, default: Cut | OperatingPoint
    ) -> None:
        self.table, self.settings, self.found, self.default = table, settings, found, default
        self.selector = SampleSelector(table)
        self.target, self.lane = table.columns.get("target"), table.columns.get(LANE)

    def everyone(self) -> Samples:
        return Samples(**self.selector.fields(self._in_lane(0), {}))

    def binary(self) -> BinaryPredictions:
        table, positive = self.table, self.settings.positive
        score, label, lacking = table.columns["preds"], None, {}
        if positive is not None and self.found.reading == "decision" and not table.info.width:
            score, doubt = decisions_about(table, self.settings)
            if doubt is not None:
                lacking["score"] = doubt
        if self.target is not None:
            label = is_positive(table, "target", 1 if positive is None else positive)
        if label is not None and positive is not None and table.size and not label.any():
            labels = listed(labels_of(table))
            lacking["label"] = f"pos_label={self.settings.pos_label!r} never occurs in target, which holds {labels}"
        return self._problem(0, None, score, label, lacking)

    def of_class(self, index: int) -> BinaryPredictions:
        score, keep = self.table.columns["preds"], self._in_lane(index)
        if score.ndim == 2:
            score = np.ascontiguousarray(score[:, index])
        elif self.lane is None:  # predicted classes
            score = score == index
        if self.target is None:
            return self._problem(index, keep, score, None, {})
        if not self.settings.num_labels:
            return self._problem(index, keep, score, self.target == index, {})
        target = self.target[:, index] if self.target.ndim == 2 else self.target
        if self.settings.ignored:
            labelled = ~equal_to_any(target, self.settings.ignored)
            keep = labelled if keep is None else keep & labelled
        return self._problem(index, keep, score, target == 1, {})

    def _in_lane(self, index: int) -> np.ndarray | None:
        """A table of counts has separate rows for each class."""
        if self.lane is None:
            return None
        return self.lane == index

    def _problem(
        self, index: int, keep: np.ndarray | None, score: np.ndarray, label: np.ndarray | None, lacking: dict[str, str]
    ) -> BinaryPredictions:
        columns = {"score": score if score.dtype.kind == "f" else score.astype(np.float64)}
        if label is None:
            lacking["label"] = "no target was given"
        else:
            columns["label"] = label
        if self.found.doubt is not None:
            lacking["probability"] = self.found.doubt
        return BinaryPredictions(
            **self.selector.fields(keep, columns),
            lacking=lacking,
            settings=self.settings,
            reading=self.found.reading,
            rule=self._rule(index),
            index=index,
        )

    def _rule(self, index: int) -> Cut | OperatingPoint | None:
        if self.settings.has_threshold:
            return self.settings.cut(index)
        if self.default is HALF and self.found.reading == "raw":  # 0.5 means nothing on another scale
            return None
        return self.default
