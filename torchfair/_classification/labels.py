"""What `target` holds, and what `pos_label` picks: among the labels, the columns of a matrix and predicted classes."""

import torch
from torch import Tensor

from torchfair._classification.inputs import matches
from torchfair._classification.options import ClassificationSettings
from torchfair._core.samples import Cohort, Reading
from torchfair._errors import BadValuesError, listed
from torchfair._table.device import in_pieces, known_within
from torchfair._table.distinct import distinct, refuse
from torchfair._table.table import BOOLEAN, FLOAT_PREDS, TYPED, Table
from torchfair._table.values import Value, identity


def ignored_rows(table: Table, settings: ClassificationSettings) -> Tensor | None:
    if settings.ignored is None or "target" not in table.columns:
        return None
    return matches(table.columns["target"], settings.ignored)


def check_target(table: Table, settings: ClassificationSettings) -> None:
    target = table.columns.get("target")
    if target is None:
        return
    floating = target.is_floating_point()
    if settings.pos_label is not None:
        allowed = "a label"
        wrong = target != (target.round() if floating and not isinstance(settings.positive, float) else target)
    else:
        last = (settings.num_classes or 2) - 1
        if known_within(target, 0, last) and (not floating or known_within(in_pieces(torch.frac, target), 0, 0)):
            return
        allowed = f"0 to {last}" if settings.num_classes else "0 or 1"
        wrong = target != (target.round() if floating else target.long()).clamp(0, last)
    if not wrong.any():
        return
    if (ignored := ignored_rows(table, settings)) is not None:
        wrong = wrong & ~ignored
    found = target[wrong].double()
    if bool((found.frac().abs() > 0).any()):
        advice = "These look like scores, so the arguments look swapped: data comes as (preds, target, groups)."
        advice += " For a regression, use regression_split, ScoreGap or PerGroup."
    elif bool(found.isnan().any()):
        advice = "That is a missing label, or a row that is not one-hot. ignore_index=float('nan') leaves them out."
    else:
        advice = "Name the positive class with pos_label, set num_classes, or leave a label out with ignore_index."
    refuse(table, wrong, target, f"target is not {allowed}", advice)


def labels_of(table: Table, name: str = "target") -> list[Value]:
    """The labels that occur, in sorted order, each in the first of its spellings."""
    values = distinct(table, name).values(table.info.texts) if name in table.columns else []
    return _sorted_once(values)


def _sorted_once(values: list[Value]) -> list[Value]:
    first: dict[str, Value] = {}
    for value in sorted(values, key=lambda value: (isinstance(value, str), value)):
        first.setdefault(identity(value), value)
    return list(first.values())


def is_positive(table: Table, name: str, positive: Value) -> Tensor:
    column = table.columns[name]
    if not isinstance(positive, str):
        return matches(column, positive)
    marked = torch.zeros_like(column, dtype=torch.bool)
    for code, text in table.info.texts.items():
        if identity(text) == identity(positive):
            marked |= matches(column, code)
    return marked


def score_column(table: Table, settings: ClassificationSettings, cohort: Cohort) -> int:
    positive, width = settings.positive, table.info.width
    if settings.score_column is not None or positive is None or not table.size:
        return 1 if settings.score_column is None else settings.score_column
    labels = labels_of(table)
    if identity(positive) not in map(identity, labels):
        labels = _sorted_once([*labels, positive])
    column = list(map(identity, labels)).index(identity(positive))
    # Numbers that came as text may have been sorted either way by whoever made the columns.
    either_way = TYPED + "target" not in table.info.flags or sorted(labels, key=str)[column] == labels[column]
    if len(labels) == width and either_way:
        return column
    if len(labels) < width and isinstance(positive, int) and set(labels) <= set(range(width)):
        if 0 not in labels:
            cohort.alerts.append(
                f"Column {positive} of preds was read, as if classes start at 0. If not, pass score_column."
            )
        return positive
    raise BadValuesError(
        f"preds has {width} columns, and the labels are {listed(labels)}, so it is unclear which column is "
        f"pos_label={settings.pos_label!r}. Pass score_column."
    )


def against_pos_label(table: Table, reading: Reading, positive: Value, cohort: Cohort) -> tuple[Tensor, str | None]:
    """A vector of `preds` as the scores of the positive class; and why they cannot be read, if so."""
    preds, flags = table.columns["preds"], table.info.flags
    if reading != "decision":
        whole = reading == "logit" and FLOAT_PREDS in flags and not preds.frac().any()
        if whole and set(labels_of(table, "preds")) <= set(labels_of(table)):
            cohort.alerts.append("preds holds floats, so it was read as logits. Pass predicted classes as integers.")
        return preds, None
    predicted, known = set(labels_of(table, "preds")), {positive, *labels_of(table)}
    if predicted <= {0, 1}:
        booleans = BOOLEAN + "preds" in flags and BOOLEAN + "target" not in flags
        if booleans or positive == 1 or isinstance(positive, str) or not predicted <= known or not table.size:
            return preds, None
        doubt = f"preds holds only 0 and 1, which could be classes or decisions about pos_label={positive!r}"
        advice = "Pass booleans that are True for a positive decision, with integer labels"
        if FLOAT_PREDS not in flags and BOOLEAN + "preds" not in flags:  # as an arg max gives them
            return preds, f"{doubt}. {advice}"
        cohort.alerts.append(f"{doubt}. They were read as decisions. {advice}.")
        return preds, None
    unknown = set(map(identity, predicted)) - set(map(identity, known))
    if "target" in table.columns and 2 * len(unknown) > len(predicted):
        cohort.alerts.append(
            f"preds was read as predicted classes, but most never occur in target: {listed(sorted(unknown))}. "
            "Give classes in the same form as target, and scores as floats."
        )
    return is_positive(table, "preds", positive), None
