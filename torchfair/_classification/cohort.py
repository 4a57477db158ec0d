"""A classifier's table -> one binary problem, or one for each class."""

import torch

from torchfair._classification.inputs import matches
from torchfair._classification.labels import against_pos_label, check_target, ignored_rows, is_positive, labels_of
from torchfair._classification.options import ClassificationSettings
from torchfair._classification.readings import read_columns, read_matrix
from torchfair._core.ids import Rows
from torchfair._core.samples import Cohort, Reading, Samples, Scores
from torchfair._errors import counted, listed
from torchfair._table.device import group_sums
from torchfair._table.distinct import refuse
from torchfair._table.table import FLOAT_PREDS, LANE, Table


def read_classification(table: Table, settings: ClassificationSettings, cohort: Cohort) -> Table:
    """Fill in `cohort`, and return the table whose rows it refers to."""
    table = _without_ignored(table, settings, cohort)
    if settings.regression_split is not None:
        table = _split_regression(table, settings, cohort)
    else:
        check_target(table, settings)
    if table.info.width and not settings.num_labels:
        table, reading = read_matrix(table, settings, cohort)
    else:
        reading = read_columns(table, settings)
    cohort.metadata["score_type"] = reading

    if settings.classes:  # each class reads one column, so columns are laid out together once
        matrices = {name: column for name, column in table.columns.items() if column.ndim == 2}
        table = table.with_columns(**{name: matrix.T.contiguous().T for name, matrix in matrices.items()})
    rows, lane = Rows(table), table.columns.get(LANE)
    cohort.everyone = Samples(**rows.fields(None if lane is None else lane == 0))
    if not settings.classes:
        cohort.whole = _binary_problem(table, settings, rows, reading, cohort)
    for index, name in enumerate(settings.names_of_classes):
        cohort.classes[name] = _class_problem(table, settings, rows, reading, index)
    return table


def _without_ignored(table: Table, settings: ClassificationSettings, cohort: Cohort) -> Table:
    ignored = ignored_rows(table, settings)
    if ignored is None or not ignored.any():
        return table
    if settings.num_labels:  # the sample still counts for its other labels
        return table.with_columns(preds=table.columns["preds"].masked_fill(ignored, 0))
    cohort.notes.append(f"Left out {counted(table.count(ignored), 'sample')} whose target is ignore_index.")
    cohort.ignored = table.take(ignored)
    return table.take(~ignored)


def _split_regression(table: Table, settings: ClassificationSettings, cohort: Cohort) -> Table:
    names = [name for name in ("preds", "target") if name in table.columns]
    for name in names:
        refuse(table, ~table.columns[name].isfinite(), table.columns[name], f"{name} is not finite", "Leave these out.")
    split = settings.regression_split
    if split == "mean":
        target = table.columns["target"].double()
        weight = table.columns.get("sample_weight", torch.ones_like(target)).double()
        total, mass = (
            group_sums(torch.zeros_like(target, dtype=torch.int64), 1, part) for part in (target * weight, weight)
        )
        split = (total / mass).item()
    cohort.metadata["regression_split"] = split
    above = {name: (table.columns[name] > split).float() for name in names}
    return Table({**table.columns, **above}, table.info.flagged(FLOAT_PREDS))


def _binary_problem(
    table: Table, settings: ClassificationSettings, rows: Rows, reading: Reading, cohort: Cohort
) -> Scores:
    score, target, positive = table.columns["preds"], table.columns.get("target"), settings.positive
    label = unusable = unusable_labels = None
    if positive is None:
        label = None if target is None else target.bool()
    else:
        if not table.info.width:
            score, unusable = against_pos_label(table, reading, positive, cohort)
        label = None if target is None else is_positive(table, "target", positive)
        if label is not None and table.size and not label.any():
            unusable_labels = (
                f"pos_label={settings.pos_label!r} never occurs in target, which holds {listed(labels_of(table))}"
            )
    fields = rows.fields(None, score=score if score.is_floating_point() else score.double(), label=label)
    return Scores(**fields, reading=reading, unusable=unusable, unusable_labels=unusable_labels)


def _class_problem(table: Table, settings: ClassificationSettings, rows: Rows, reading: Reading, index: int) -> Scores:
    score, target = table.columns["preds"], table.columns.get("target")
    keep = table.columns[LANE] == index if LANE in table.columns else None
    if keep is None:
        score = score[:, index] if score.ndim == 2 else (score == index).float()
    if target is not None and settings.num_labels:
        target = target[:, index] if target.ndim == 2 else target
        if settings.ignored is not None:
            labelled = ~matches(target, settings.ignored)
            keep = labelled if keep is None else keep & labelled
    label = None if target is None else target == (1 if settings.num_labels else index)
    return Scores(**rows.fields(keep, score=score, label=label), reading=reading, index=index)
