"""A classifier's batch -> its samples: one binary problem, or one for each label or class."""

from typing import final

import numpy as np

from torchfair._data.batch import COUNT, FLOAT_PREDS, LANE
from torchfair._data.host import HostBatch, equal_to_any
from torchfair._errors import UnsettledError, counted, listed
from torchfair._stats.samples import Cohort, Grouped, Samples
from torchfair._tasks.classification.labels import check_target, decisions_about, is_positive, labels_of
from torchfair._tasks.classification.options import ClassificationSettings, Threshold
from torchfair._tasks.classification.predictions import HALF, BinaryPredictions
from torchfair._tasks.classification.readings import NOTES, Reading, read_columns, read_matrix, require_scores
from torchfair._tasks.classification.thresholds import OperatingPoint
from torchfair._tasks.classification.top_class import TOP_CLASS_COLUMNS
from torchfair._tasks.ids import SampleSelector

_NO_TARGET = "no target was given"
_OF_ALL_CLASSES = dict.fromkeys(TOP_CLASS_COLUMNS, "it is of all classes together")
_NOT_COUNTED = "these counts were saved by a release that did not count the top class"


def checked(batch: HostBatch, settings: ClassificationSettings, cohort: Cohort) -> HostBatch:
    """The rows that count, with valid labels."""
    batch = _without_ignored(batch, settings, cohort)
    if settings.regression_split is not None:
        return _split_regression(batch, settings, cohort)
    check_target(batch, settings)
    return batch


def read_problems(
    batch: HostBatch, settings: ClassificationSettings, default: Threshold | OperatingPoint, cohort: Cohort
) -> HostBatch:
    """Fill in `cohort`, and return the batch whose rows it refers to. `default` stands in for `threshold`."""
    given = batch.columns["preds"]
    if batch.info.width and not settings.num_labels:
        batch, reading = read_matrix(batch, settings)
    else:
        reading = read_columns(batch, settings)
    if reading.score_type == "decision" and settings.pos_label is not None and batch.columns["preds"] is given:
        decisions, reason = decisions_about(batch, settings)
        batch = batch.with_columns(preds=decisions)
        if reason is not None:
            reading = Reading("decision", {"score": reason})
    cohort.metadata["score_type"] = reading.score_type
    if settings.score_type == "auto" and reading.score_type in NOTES:
        cohort.note("reading", NOTES[reading.score_type])

    problems = _Problems(batch, settings, reading, default)
    cohort.everyone = problems.everyone(given)
    if not settings.classes:
        cohort.whole = problems.binary()
    for index, name in enumerate(settings.names_of_classes):
        cohort.classes[name] = problems.of_class(index)
    return batch


def read_top_class(batch: HostBatch, settings: ClassificationSettings, cohort: Cohort) -> None:
    """Fill in `cohort` from rows, for statistics that need no class's own scores."""
    require_scores(batch, settings)
    cohort.everyone = cohort.whole = _top_class_of_rows(batch, batch.columns["preds"], SampleSelector(batch))


def _top_class_of_rows(batch: HostBatch, preds: np.ndarray, selector: SampleSelector) -> Samples:
    if "target" not in batch.columns:
        return Samples(**selector.fields(None, {}), lacking=dict.fromkeys(TOP_CLASS_COLUMNS, _NO_TARGET))
    true_class = batch.columns["target"].astype(np.int64)
    predicted = preds.argmax(1) if preds.ndim == 2 else preds
    return Samples(**selector.fields(None, {"true_class": true_class, "correct": predicted == true_class}))


def _without_ignored(batch: HostBatch, settings: ClassificationSettings, cohort: Cohort) -> HostBatch:
    if not settings.ignored or "target" not in batch.columns:
        return batch
    ignored = equal_to_any(batch.columns["target"], settings.ignored)
    if not ignored.any():
        return batch
    if settings.num_labels:  # the sample still counts for its other labels
        labels = (ignored.reshape(batch.size, -1).sum(1) * batch.columns.get(COUNT, 1)).sum()
        cohort.note("ignored_labels", f"Left out {counted(int(labels), 'label')} marked as ignore_index.")
        preds = batch.columns["preds"]
        stand_in = preds.flat[ignored.argmin()] if not ignored.all() else 0  # a score that counts, so no range moves
        return batch.with_columns(preds=np.where(ignored, stand_in, preds))
    cohort.note("ignored_samples", f"Left out {counted(batch.count(ignored), 'sample')} whose target is ignore_index.")
    cohort.ignored = batch.take(ignored)
    return batch.take(~ignored)


def _split_regression(batch: HostBatch, settings: ClassificationSettings, cohort: Cohort) -> HostBatch:
    columns = {name: column for name, column in batch.columns.items() if name in ("preds", "target")}
    for name, column in columns.items():
        batch.refuse(~np.isfinite(column), column, f"{name} is not finite", "Leave these out.", UnsettledError)
    split = settings.regression_split
    if split == "mean":
        everyone = Grouped(Samples(**SampleSelector(batch).fields(None, {})), np.zeros(batch.size, np.int64), 1)
        with np.errstate(invalid="ignore"):
            split = everyone.mean(columns["target"]).item()
    cohort.metadata["regression_split"] = split
    above = {name: (column > split).astype(np.float32) for name, column in columns.items()}
    return HostBatch({**batch.columns, **above}, batch.info.flagged(FLOAT_PREDS))


@final
class _Problems:
    """Makes the samples of each binary problem that a batch poses."""

    def __init__(
        self, batch: HostBatch, settings: ClassificationSettings, reading: Reading, default: Threshold | OperatingPoint
    ) -> None:
        self.batch, self.settings, self.reading, self.default = batch, settings, reading, default
        self.selector = SampleSelector(batch)
        self.preds, self.target = batch.columns["preds"], batch.columns.get("target")
        self.lane = batch.columns.get(LANE)  # counts have separate rows for each class
        self.is_positive, self.lacking = _labels(batch, settings)
        self.lacking |= reading.lacking | _OF_ALL_CLASSES

    def everyone(self, given: np.ndarray) -> Samples:
        """`given` is `preds` before any softmax, which could round two scores to a tie."""
        if not self.settings.num_classes:
            return Samples(**self.selector.fields(self._in_lane(0), {}))
        if self.lane is None:
            return _top_class_of_rows(self.batch, given, self.selector)
        first, last, count = self.lane == 0, self.lane == self.settings.num_classes, self.batch.columns[COUNT]
        if self.target is not None and count[first].sum() == count[last].sum():
            columns = {"true_class": self.target.astype(np.int64), "correct": self.preds == 1}
            return Samples(**self.selector.fields(last, columns))
        reason = _NO_TARGET if self.target is None else _NOT_COUNTED
        return Samples(**self.selector.fields(first, {}), lacking=dict.fromkeys(TOP_CLASS_COLUMNS, reason))

    def binary(self) -> BinaryPredictions:
        return self._problem(0, None, self.preds, self.is_positive)

    def of_class(self, index: int) -> BinaryPredictions:
        score, keep = _column(self.preds, index), self._in_lane(index)
        if self.settings.num_classes and not self.batch.info.width:  # predicted classes
            score = score == index
        if self.target is None or self.is_positive is None:
            return self._problem(index, keep, score, None)
        if self.settings.num_classes:
            return self._problem(index, keep, score, self.target == index)
        if self.settings.ignored:
            labelled = ~equal_to_any(_column(self.target, index), self.settings.ignored)
            keep = labelled if keep is None else keep & labelled
        return self._problem(index, keep, score, _column(self.is_positive, index))

    def _in_lane(self, index: int) -> np.ndarray | None:
        if self.lane is None:
            return None
        return self.lane == index

    def _problem(
        self, index: int, keep: np.ndarray | None, score: np.ndarray, label: np.ndarray | None
    ) -> BinaryPredictions:
        columns = {"score": score if score.dtype.kind == "f" else score.astype(np.float64)}
        if label is not None:
            columns["label"] = label
        return BinaryPredictions(
            **self.selector.fields(keep, columns),
            lacking=self.lacking,
            settings=self.settings,
            score_type=self.reading.score_type,
            rule=self._rule(index),
        )

    def _rule(self, index: int) -> Threshold | OperatingPoint | None:
        if self.settings.has_threshold:
            return self.settings.threshold_of(index)
        if self.default is HALF and self.reading.score_type == "raw":  # 0.5 means nothing on another scale
            return None
        return self.default


def _labels(batch: HostBatch, settings: ClassificationSettings) -> tuple[np.ndarray | None, dict[str, str]]:
    """Which entries of the target are positive; and why they cannot serve, if so."""
    if "target" not in batch.columns:
        return None, {"label": _NO_TARGET}
    positive = is_positive(batch, "target", 1 if settings.positive is None else settings.positive)
    if settings.pos_label is None or not batch.size or positive.any():
        return positive, {}
    labels = listed(labels_of(batch))
    return positive, {"label": f"pos_label={settings.pos_label!r} never occurs in target, which holds {labels}"}


def _column(values: np.ndarray, index: int) -> np.ndarray:
    """Of a matrix. Counts and predicted classes have only one."""
    if values.ndim == 1:
        return values
    return np.ascontiguousarray(values[:, index])
