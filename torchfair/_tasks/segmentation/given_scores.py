"""`dice=`: scores computed elsewhere, as one for each sample or as a table of cases by organs."""

from collections.abc import Collection, Mapping
from typing import Any

from torchfair._data.builder import BatchBuilder, named_columns
from torchfair._data.values import require_number
from torchfair._errors import counted, listed
from torchfair._tasks.segmentation.classes import scored_classes
from torchfair._tasks.segmentation.options import SegmentationSettings, is_background

ORGAN = "dice:"  # a column named "dice:liver" holds the liver's scores


def add_scores(builder: BatchBuilder, dice: Any, settings: SegmentationSettings) -> None:
    if _has_names(dice):
        _require_no_label(settings)
        for name, scores in _scored_columns(named_columns(dice, "dice", ""), settings).items():
            builder.add_numbers(ORGAN + name, scores)
        return
    scores = builder.read(dice, "dice", lambda value: require_number(value, "dice"))
    if scores.ndim == 1:
        builder.columns["dice"] = scores
        return
    if scores.ndim > 2:
        raise ValueError(
            f"dice must have one value for each sample, or a row with one for each class, but its shape is "
            f"{tuple(scores.shape)}."
        )
    _require_no_label(settings)
    for position, name in _column_names(scores.shape[1], settings).items():
        builder.columns[ORGAN + name] = scores[:, position]


def organs(columns: Collection[str]) -> list[str]:
    return [column.removeprefix(ORGAN) for column in columns if column.startswith(ORGAN)]


def _has_names(dice: Any) -> bool:
    if isinstance(dice, Mapping):
        return True
    names = list(getattr(dice, "columns", ()))
    return len(names) > 1 and names != list(range(len(names)))


def _scored_columns(columns: dict[str, Any], settings: SegmentationSettings) -> dict[str, Any]:
    """A table's columns, by the names of the classes. Each may be headed by its class's name or by its label."""
    if not settings.counts_class_0 and not settings.regions:
        columns = {name: scores for name, scores in columns.items() if name != "0" and not is_background(name)}
    if settings.class_names is None and not settings.regions:
        return columns
    scored = _scored(len(columns), settings)
    for headings in (list(scored.values()), list(map(str, scored))):
        if columns.keys() == set(headings):
            return {name: columns[heading] for name, heading in zip(scored.values(), headings, strict=True)}
    raise ValueError(
        f"dice has the columns {listed(columns, 30)}, but the options give the classes {listed(scored.values(), 30)}. "
        "Rename the columns, or leave out the options that name classes."
    )


def _scored(count: int, settings: SegmentationSettings) -> dict[int, str]:
    return scored_classes(_labels(count, settings)[-1] + 1, settings)


def _labels(count: int, settings: SegmentationSettings) -> tuple[int, ...]:
    return settings.labels or tuple(range(count + (not settings.counts_class_0)))


def _require_no_label(settings: SegmentationSettings) -> None:
    if settings.label is not None:
        raise ValueError("label chooses among masks. From a table of scores, pass just that column as dice.")


def _column_names(count: int, settings: SegmentationSettings) -> dict[int, str]:
    """By position. A table has a column for each class that is scored, or one for the background too."""
    labels, scored = _labels(count, settings), _scored(count, settings)
    if count == len(scored):
        return dict(enumerate(scored.values()))
    if count == len(labels) and not settings.regions:
        return {position: scored[label] for position, label in enumerate(labels) if label in scored}
    raise ValueError(
        f"dice has {counted(count, 'column')}, but the classes are {listed(scored.values(), 30)}. Name each column."
    )
