"""A classifier's batch -> its samples: one binary problem, or one for each label or class."""

import numpy as np

from torchfair._data.batch import COUNT, LANE
from torchfair._data.host import HostBatch, equal_to_any
from torchfair._errors import UnsettledError, listed, plural
from torchfair._stats.samples import Cohort, Grouped, Samples
from torchfair._tasks.classification.inputs import FLOAT_PREDS
from torchfair._tasks.classification.labels import check_target, is_positive, labels_of
from torchfair._tasks.classification.options import ClassificationSettings, Threshold
from torchfair._tasks.classification.predictions import HALF, BinaryPredictions
from torchfair._tasks.classification.readings import NOTES, ScoreReading, check_scores, read_scores
from torchfair._tasks.classification.statistics.top_class import TOP_CLASS_COLUMNS
from torchfair._tasks.classification.thresholds import OperatingPoint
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
    batch, reading = read_scores(batch, settings)
    cohort.metadata["score_type"] = reading.score_type
    if settings.score_type == "auto" and reading.score_type in NOTES:
        cohort.note("reading", NOTES[reading.score_type])

    selector = SampleSelector(batch)
    if settings.num_classes:
        cohort.everyone = _top_class(batch, given, settings.num_classes, selector)
    else:
        cohort.everyone = Samples(**selector.fields(_in_lane(0, batch), {}))

    positive, lacking = _labels(batch, settings)
    problems = [
        BinaryPredictions(
            **selector.fields(_rows_of(index, batch, settings), _columns_of(index, batch, positive, settings)),
            lacking=lacking | reading.lacking | _OF_ALL_CLASSES,
            settings=settings,
            score_type=reading.score_type,
            rule=_rule(index, settings, reading, default),
        )
        for index in range(settings.classes or 1)
    ]
    if settings.classes:
        cohort.classes = dict(zip(settings.names_of_classes, problems, strict=True))
    else:
        (cohort.whole,) = problems
    return batch


def read_top_class(batch: HostBatch, settings: ClassificationSettings, cohort: Cohort) -> HostBatch:
    """As `read_problems`, for statistics that need no class's own scores, and so no softmax."""
    if LANE in batch.columns:
        batch, _ = read_scores(batch, settings)
    elif batch.size:
        check_scores(batch, settings)
    cohort.everyone = cohort.whole = _top_class(batch, batch.columns["preds"], settings.classes, SampleSelector(batch))
    return batch


def _top_class(batch: HostBatch, given: np.ndarray, classes: int, selector: SampleSelector) -> Samples:
    """`given` is `preds` before any softmax, which could round two scores to a tie."""
    columns, first, last = batch.columns, _in_lane(0, batch), _in_lane(classes, batch)
    if "target" not in columns:
        return Samples(**selector.fields(first, {}), lacking=dict.fromkeys(TOP_CLASS_COLUMNS, _NO_TARGET))
    true_class = columns["target"].astype(np.int64)
    if LANE not in columns:
        correct = (given.argmax(1) if given.ndim == 2 else given) == true_class
    elif columns[COUNT][first].sum() == columns[COUNT][last].sum():
        correct = columns["preds"] == 1  # in the last lane
    else:
        return Samples(**selector.fields(first, {}), lacking=dict.fromkeys(TOP_CLASS_COLUMNS, _NOT_COUNTED))
    return Samples(**selector.fields(last, {"true_class": true_class, "correct": correct}))


def _in_lane(index: int, batch: HostBatch) -> np.ndarray | None:
    """Counts have separate rows for each class. None for all rows."""
    if LANE not in batch.columns:
        return None
    return batch.columns[LANE] == index


def _without_ignored(batch: HostBatch, settings: ClassificationSettings, cohort: Cohort) -> HostBatch:
    if not settings.ignored or "target" not in batch.columns:
        return batch
    ignored = equal_to_any(batch.columns["target"], settings.ignored)
    if not ignored.any():
        return batch
    if settings.num_labels:  # the sample still counts for its other labels
        labels = (ignored.reshape(batch.size, -1).sum(1) * batch.columns.get(COUNT, 1)).sum()
        cohort.note("ignored_labels", f"Left out {plural(int(labels), 'label')} marked as ignore_index.")
        preds = batch.columns["preds"]
        stand_in = preds.flat[ignored.argmin()] if not ignored.all() else 0  # a score that counts, so no range moves
        return batch.with_columns(preds=np.where(ignored, stand_in, preds))
    cohort.note("ignored_samples", f"Left out {plural(batch.count(ignored), 'sample')} whose target is ignore_index.")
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


def _rows_of(index: int, batch: HostBatch, settings: ClassificationSettings) -> np.ndarray | None:
    """Those that count for one label or class; None for all."""
    rows = _in_lane(index, batch)
    if settings.num_labels and settings.ignored and "target" in batch.columns:
        labelled = ~equal_to_any(_column(batch.columns["target"], index), settings.ignored)
        return labelled if rows is None else rows & labelled
    return rows


def _columns_of(
    index: int, batch: HostBatch, positive: np.ndarray | None, settings: ClassificationSettings
) -> dict[str, np.ndarray]:
    score = _column(batch.columns["preds"], index)
    if settings.num_classes and not batch.info.width:  # predicted classes
        score = score == index
    columns = {"score": score if score.dtype.kind == "f" else score.astype(np.float64)}
    if positive is not None:
        columns["label"] = batch.columns["target"] == index if settings.num_classes else _column(positive, index)
    return columns


def _rule(
    index: int, settings: ClassificationSettings, reading: ScoreReading, default: Threshold | OperatingPoint
) -> Threshold | OperatingPoint | None:
    if settings.has_threshold:
        return settings.threshold_of(index)
    if default is HALF and reading.score_type == "raw":  # 0.5 means nothing on another scale
        return None
    return default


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
