"""What `target` holds, and what `pos_label` picks: among the labels, the columns of a matrix and predicted classes."""

import re

import numpy as np

from torchfair._data.batch import BOOLEAN, COUNT, TYPED
from torchfair._data.host import HostBatch, equal_to_any
from torchfair._data.values import Value, identity, looks_missing, plain
from torchfair._errors import BadValuesError, UnsettledError, listed
from torchfair._tasks.classification.inputs import VOID_LABELS
from torchfair._tasks.classification.options import ClassificationSettings

SAVED_AS_CLASSES, SAVED_AS_SCORES = "saved as classes", "saved as scores"
"""Flags of a state: how the release that saved it read whole numbers beside `pos_label`."""

_FEW_CLASSES = 10
_UNSETTLED = re.compile(
    r"uncertain|unsure|unclear|indeterminate|undetermined|inconclusive|equivocal|pending|unlabell?ed"
)


def check_target(batch: HostBatch, settings: ClassificationSettings) -> None:
    target = batch.columns.get("target")
    if target is None or not target.size:
        return
    if settings.num_classes:
        last = settings.num_classes - 1
        allowed, wrong = f"0 to {last}", target != target.round().clip(0, np.float32(last))
    elif settings.positive is None:
        allowed, wrong = "0 or 1", (target != 0) & (target != 1)
    elif isinstance(settings.positive, float):
        allowed, wrong = "a label", np.isnan(target)
    else:
        allowed, wrong = "a label", target != target.round()
    if wrong.any():
        wrong &= ~equal_to_any(target, settings.ignored)
        batch.refuse(wrong, target, f"target is not {allowed}", _advice_on(target[wrong], settings))
    if settings.positive is not None:
        _refuse_missing_labels(batch, settings.positive, settings.ignored)


def _advice_on(wrong_labels: np.ndarray, settings: ClassificationSettings) -> str:
    if (wrong_labels > np.floor(wrong_labels)).any():
        return (
            "These look like scores, so the arguments look swapped: data comes as (preds, target, groups). "
            "For a regression, use RegressionFairness, evaluate_regression or regression_split."
        )
    if np.isnan(wrong_labels).any():
        return "That is a missing label, or a row that is not one-hot. ignore_index=float('nan') leaves them out."
    if settings.num_classes:
        return "Number the classes from 0, pass them as text with class_names, or leave one out with ignore_index."
    return "Name the positive class with pos_label, set num_classes, or leave a label out with ignore_index."


def _refuse_missing_labels(batch: HostBatch, positive: Value, ignored: tuple[float, ...]) -> None:
    """Every label but the positive one counts as negative, which "Unknown" beside two classes must not."""
    labels = [label for label in labels_of(batch) if label not in ("", *ignored)]  # a matrix still holds those
    if COUNT in batch.columns and TYPED + "target" in batch.info.flags:  # a grid of counts merges other texts
        labels = _sorted_once([*labels, *filter(None, batch.info.texts.values())])
    negatives = [label for label in labels if identity(label) != identity(positive)]
    markers = [label for label in negatives if _marks_no_label(label, positive, len(labels))]
    if markers and len(negatives) > 1:
        raise BadValuesError(
            f"target holds {listed(markers)}, which may mark a missing label, and would count as negative against "
            f"pos_label={positive!r}. Leave those samples out with ignore_index={markers!r}. If they are negative, "
            f"pass target == {positive!r} and no pos_label."
        )


def _marks_no_label(label: Value, positive: Value, labels: int) -> bool:
    if isinstance(label, str):
        return any(looks_missing(part) or _UNSETTLED.fullmatch(identity(part)) for part in [label, *label.split("/")])
    if label < 0:
        return isinstance(positive, str) or positive >= 0
    return label in VOID_LABELS and labels <= _FEW_CLASSES


def labels_of(batch: HostBatch, name: str = "target") -> list[Value]:
    """The labels that occur, in sorted order, each in the first of its spellings."""
    if name not in batch.columns:
        return []
    entries = HostBatch({name: batch.columns[name].ravel()}, batch.info)
    return _sorted_once(entries.distinct(name).values(batch.info.texts))


def _sorted_once(values: list[Value]) -> list[Value]:
    first: dict[str, Value] = {}
    for value in sorted(values, key=lambda value: (isinstance(value, str), value)):
        first.setdefault(identity(value), value)
    return list(first.values())


def is_positive(batch: HostBatch, name: str, positive: Value) -> np.ndarray:
    if not isinstance(positive, str):
        return batch.columns[name] == positive
    spellings = [code for code, text in batch.info.texts.items() if identity(text) == identity(positive)]
    return equal_to_any(batch.columns[name], list[float](spellings))


def score_column(batch: HostBatch, settings: ClassificationSettings) -> int:
    """The positive class's column of a matrix."""
    positive, width = settings.positive, batch.info.width
    if settings.score_column is not None:
        return settings.score_column
    if positive is None or not batch.size:
        return 1
    labels = _sorted_once([*labels_of(batch), positive])
    column = list(map(identity, labels)).index(identity(positive))
    # Numbers that came as text may have been sorted either way by whoever made the columns.
    either_way = TYPED + "target" not in batch.info.flags or sorted(labels, key=str)[column] == labels[column]
    if len(labels) == width and either_way:
        return column
    from_zero = set(labels) <= set(range(width)) and (0 in labels or "target" not in batch.columns)
    if len(labels) < width and isinstance(positive, int) and from_zero:
        return positive
    raise UnsettledError(
        f"preds has {width} columns, and the labels are {listed(labels)}, so it is unclear which column is "
        f"pos_label={settings.pos_label!r}. Pass score_column."
    )


def predicted_classes(batch: HostBatch, settings: ClassificationSettings) -> tuple[np.ndarray, str | None] | None:
    """Classes or decisions in `preds` as 1 for `pos_label`, and why they cannot be read, if so. None for scores."""
    positive, flags = settings.positive, batch.info.flags
    if positive is None or SAVED_AS_SCORES in flags or not (predicted := whole_preds(batch)):
        return None
    if set(predicted) <= {0, 1}:
        return batch.columns["preds"], _why_not_decisions(predicted, batch, settings)

    decisions = is_positive(batch, "preds", positive)
    is_text = any(isinstance(value, str) for value in predicted)
    if "target" not in batch.columns:
        could_be_classes = not isinstance(positive, str) and len(predicted) < _FEW_CLASSES
        return (decisions, None) if is_text or could_be_classes else None
    unknown = not_in_target(predicted, batch, settings)
    if not unknown or SAVED_AS_CLASSES in flags or (is_text and decisions.any()):
        return decisions, None
    if not is_text and unknown == predicted:
        return None
    return decisions, (
        f"preds holds {listed(unknown)}, which target lacks. If they are scores, pass score_type='raw'. If they are "
        "classes, pass booleans that are True for a positive decision"
    )


def whole_preds(batch: HostBatch) -> list[Value]:
    """The values of `preds` if all are whole numbers or text, and otherwise none."""
    preds = batch.columns["preds"]
    if preds.dtype.kind == "f" and not (preds == preds.round()).all():
        return []
    return labels_of(batch, "preds")


def not_in_target(values: list[Value], batch: HostBatch, settings: ClassificationSettings) -> list[Value]:
    labels = [settings.positive or 0, *labels_of(batch), *map(plain, settings.ignored)]
    known = set(map(identity, labels))
    return [value for value in values if identity(value) not in known]


def _why_not_decisions(predicted: list[Value], batch: HostBatch, settings: ClassificationSettings) -> str | None:
    """Of `preds` that are only 0 and 1."""
    flags, positive = batch.info.flags, settings.positive
    declared = settings.score_type == "probability" or (BOOLEAN + "preds" in flags and BOOLEAN + "target" not in flags)
    could_be_classes = not isinstance(positive, str) and set(predicted) <= {positive, *labels_of(batch)}
    if declared or positive == 1 or not could_be_classes:
        return None
    return (
        f"preds holds only 0 and 1, which could be classes or decisions about pos_label={positive!r}. Pass booleans "
        "that are True for a positive decision, with integer labels; or if 1 is such a decision, "
        "score_type='probability'"
    )
