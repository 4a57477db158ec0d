"""`dice=`, `nsd=` and `hd95=`: scores computed elsewhere, one for each sample or a table of cases by organs."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from torchfair._data.builder import BatchBuilder, named_columns
from torchfair._data.host import HostBatch
from torchfair._data.values import require_number
from torchfair._errors import listed, plural
from torchfair._options import ROUNDING
from torchfair._tasks.segmentation.classes import scored_classes
from torchfair._tasks.segmentation.columns import GIVEN
from torchfair._tasks.segmentation.options import SegmentationSettings, is_background


def add_given_scores(builder: BatchBuilder, data: Mapping[str, Any], settings: SegmentationSettings) -> None:
    for measure in given_measures(data):
        _add_table(builder, measure, data[measure], settings)
    first, *others = given_measures(data)
    for measure in others:
        ours, theirs = organs(builder.columns, measure), organs(builder.columns, first)
        if set(ours) != set(theirs):
            raise ValueError(
                f"{first} and {measure} must have the same classes, but they have [{listed(theirs, 30)}] and "
                f"[{listed(ours, 30)}]."
            )


def given_measures(columns: Collection[str]) -> list[str]:
    """Those among the names of some arguments or columns."""
    names = {column.partition(":")[0] for column in columns}
    return [measure for measure in GIVEN if measure in names]


def organs(columns: Collection[str], measure: str | None = None) -> list[str]:
    """Those of one measure, or of any."""
    parts = (column.partition(":") for column in columns)
    return list(
        dict.fromkeys(organ for name, colon, organ in parts if colon and name in GIVEN and measure in (None, name))
    )


def checked_scores(batch: HostBatch) -> dict[str, np.ndarray]:
    """(samples, classes) for each measure that was given."""
    tables = {}
    for measure in given_measures(batch.columns):
        columns = [f"{measure}:{organ}" for organ in organs(batch.columns)] or [measure]
        scores = np.stack([batch.columns[column] for column in columns], 1)
        if measure == "hd95":
            advice = "Give a missed structure a finite worst distance, such as its volume's diagonal."
            batch.refuse((scores < 0) | np.isinf(scores), scores, "hd95 is negative or infinite", advice)
        else:
            outside = (scores < -ROUNDING) | (scores > 1 + ROUNDING)
            batch.refuse(outside, scores, f"{measure} is outside [0, 1]", "Divide percentages by 100.")
        tables[measure] = scores.astype(np.float64)
    return tables


def _add_table(builder: BatchBuilder, measure: str, table: Any, settings: SegmentationSettings) -> None:
    if _has_names(table):
        columns = _scored_columns(measure, named_columns(table, measure, ""), settings)
    else:
        scores = builder.read(table, measure, lambda value: require_number(value, measure))
        if scores.ndim == 1:
            builder.columns[measure] = scores
            return
        if scores.ndim > 2:
            raise ValueError(
                f"{measure} must have one value for each sample, or a row with one for each class, but its shape is "
                f"{tuple(scores.shape)}."
            )
        columns = {name: scores[:, k] for k, name in _column_names(measure, scores.shape[1], settings).items()}
    for name, column in columns.items():
        builder.add_numbers(f"{measure}:{name}", column)


def _has_names(table: Any) -> bool:
    if isinstance(table, Mapping):
        return True
    names = list(getattr(table, "columns", ()))
    return len(names) > 1 and names != list(range(len(names)))


def _scored_columns(measure: str, columns: dict[str, Any], settings: SegmentationSettings) -> dict[str, Any]:
    """A table's columns, by the names of the classes. Each may be headed by its class's name or by its label."""
    if not settings.counts_class_0 and not settings.regions:
        columns = {name: scores for name, scores in columns.items() if name != "0" and not is_background(name)}
    if settings.class_names is None and not settings.merged:
        return columns
    scored = _scored(len(columns), settings)
    for headings in (list(scored.values()), list(map(str, scored))):
        if columns.keys() == set(headings):
            return {name: columns[heading] for name, heading in zip(scored.values(), headings, strict=True)}
    raise ValueError(
        f"{measure} has the columns {listed(columns, 30)}, but the options give the classes "
        f"{listed(scored.values(), 30)}. Rename the columns, or leave out the options that name classes."
    )


def _scored(count: int, settings: SegmentationSettings) -> dict[int, str]:
    if settings.label is not None:
        raise ValueError("label chooses among masks. From a table of scores, pass just that column.")
    return scored_classes(_labels(count, settings)[-1] + 1, settings)


def _labels(count: int, settings: SegmentationSettings) -> tuple[int, ...]:
    return settings.labels or tuple(range(count + (not settings.counts_class_0)))


def _column_names(measure: str, count: int, settings: SegmentationSettings) -> dict[int, str]:
    """By position. A table has a column for each class that is scored, or one for the background too."""
    labels, scored = _labels(count, settings), _scored(count, settings)
    if count == len(scored):
        return dict(enumerate(scored.values()))
    if count == len(labels) and not settings.regions:
        return {position: scored[label] for position, label in enumerate(labels) if label in scored}
    raise ValueError(
        f"{measure} has {plural(count, 'column')}, but the classes are {listed(scored.values(), 30)}. Name each column."
    )
