"""A classifier's table -> one binary problem, or one for each class."""

import numpy as np

from torchfair._classification.labels import check_target, decisions_about, is_positive, labels_of
from torchfair._classification.options import ClassificationSettings, Cut
from torchfair._classification.predictions import HALF, BinaryPredictions
from torchfair._classification.readings import ScoreReading, read_columns, read_matrix
from torchfair._classification.thresholds import OperatingPoint
from torchfair._core.ids import SampleSelector
from torchfair._core.samples import Cohort, Samples
from torchfair._errors import counted, listed
from torchfair._table.host import HostTable, equal_to_any
from torchfair._table.sums import group_sums
from torchfair._table.table import COUNT, FLOAT_PREDS, LANE


def read_classification(
    table: HostTable, settings: ClassificationSettings, default: Cut | OperatingPoint, cohort: Cohort
) -> HostTable:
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


def _without_ignored(table: HostTable, settings: ClassificationSettings, cohort: Cohort) -> HostTable:
    if not settings.ignored or "target" not in table.columns:
        return table
    ignored = equal_to_any(table.columns["target"], settings.ignored)
    if not ignored.any():
        return table
    if settings.num_labels:  # the sample still counts for its other labels
        labels = (ignored.reshape(table.size, -1).sum(1) * table.columns.get(COUNT, 1)).sum()
        cohort.notes.append(f"Left out {counted(int(labels), 'label')} marked as ignore_index.")
        return table.with_columns(preds=np.where(ignored, np.float32(0), table.columns["preds"]))
    cohort.notes.append(f"Left out {counted(table.count(ignored), 'sample')} whose target is ignore_index.")
    cohort.ignored = table.take(ignored)
    return table.take(~ignored)


def _split_regression(table: HostTable, settings: ClassificationSettings, cohort: Cohort) -> HostTable:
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
    return HostTable({**table.columns, **above}, table.info.flagged(FLOAT_PREDS))


class _Problems:
    """Makes the samples of each binary problem that a table poses."""

    def __init__(
        self, table: HostTable, settings: ClassificationSettings, found: ScoreReading, default: Cut | OperatingPoint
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
