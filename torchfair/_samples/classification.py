"""A classifier's table -> one binary problem, or one for each class."""

import torch
from torch import Tensor

from torchfair._errors import BadValuesError, counted, listed
from torchfair._inputs.scores import NOT_A_DISTRIBUTION, as_margins, as_probabilities, matches
from torchfair._inputs.settings import ROUNDING, ClassificationSettings
from torchfair._inputs.table import BOOLEAN, FLOAT_PREDS, LANE, TWO_READINGS, Table
from torchfair._inputs.values import Value, identity, text_code
from torchfair._kernels import group_sums, known_within
from torchfair._samples.distinct import distinct, refuse
from torchfair._samples.rows import Rows
from torchfair._samples.study import Reading, Samples, Scores, Study


def read_classification(table: Table, settings: ClassificationSettings, study: Study) -> Table:
    """Fill in `study`, and return the table whose rows it refers to."""
    table = _without_ignored(table, settings, study)
    if settings.regression_split is not None:
        table = _split_regression(table, settings, study)
    else:
        _check_target(table, settings)
    if table.facts.width and not settings.num_labels:
        table, reading = _read_matrix(table, settings, study)
    else:
        reading = _read_columns(table, settings)
    study.metadata["score_type"] = reading
    if reading == "decision" and not settings.classes and FLOAT_PREDS not in table.facts.flags:
        table = _as_decisions(table, settings)

    rows, lane = Rows(table), table.columns.get(LANE)
    study.everyone = Samples(**rows.fields(None if lane is None else lane == 0))
    if not settings.classes:
        study.whole = _binary_problem(table, settings, rows, reading)
    for index, name in enumerate(settings.names_of_classes):
        study.classes[name] = _class_problem(table, settings, rows, reading, index)
    return table


def _ignored(table: Table, settings: ClassificationSettings) -> Tensor | None:
    if settings.ignore_index is None or "target" not in table.columns:
        return None
    return matches(table.columns["target"], settings.ignore_index)


def _without_ignored(table: Table, settings: ClassificationSettings, study: Study) -> Table:
    ignored = _ignored(table, settings)
    if ignored is None or not ignored.any():
        return table
    if settings.num_labels:  # the sample still counts for its other labels
        return table.with_columns(preds=table.columns["preds"].masked_fill(ignored, 0))
    number = table.count(ignored & (table.columns[LANE] == 0) if LANE in table.columns else ignored)
    study.notes.append(f"Left out {counted(number, 'sample')} whose target is ignore_index.")
    return table.take(~ignored)


def _refuse_once(table: Table, wrong: Tensor, values: Tensor, what: str, advice: str) -> None:
    """`refuse`, counting a sample once although a table of counts holds it once for each lane."""
    if LANE in table.columns and wrong.any():
        lane = table.columns[LANE]
        wrong = wrong & (lane == group_sums(lane, int(lane.max()) + 1, table.columns["count"] * wrong).argmax())
    refuse(table, wrong, values, what, advice)


def _check_target(table: Table, settings: ClassificationSettings) -> None:
    target = table.columns.get("target")
    if target is None:
        return
    floating = target.is_floating_point()
    if settings.pos_label is not None:
        wrong, allowed = (
            target != (target.round() if floating and isinstance(settings.positive, int) else target),
            "a label",
        )
    else:
        last = (settings.num_classes or 2) - 1
        if not floating and target.numel() and known_within(target, 0, last):
            return
        wrong = target != (target.round() if floating else target.long()).clamp(0, last)
        allowed = f"0 to {last}" if settings.num_classes else "0 or 1"
    if not wrong.any():
        return
    if (ignored := _ignored(table, settings)) is not None:
        wrong = wrong & ~ignored
    found = target[wrong].double()
    if bool((found.frac().abs() > 0).any()):
        advice = "These look like scores, so the arguments look swapped: data comes as (preds, target, groups)."
    elif bool(found.isnan().any()):
        advice = "That is a missing label, or a row that is not one-hot. ignore_index=float('nan') leaves them out."
    else:
        advice = "Name the positive class with pos_label, set num_classes, or leave a label out with ignore_index."
    _refuse_once(table, wrong, target, f"target is not {allowed}", advice)


def _split_regression(table: Table, settings: ClassificationSettings, study: Study) -> Table:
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
    study.metadata["regression_split"] = split
    above = {name: (table.columns[name] > split).float() for name in names}
    return Table({**table.columns, **above}, table.facts.flagged(FLOAT_PREDS))


def _read_columns(table: Table, settings: ClassificationSettings) -> Reading:
    """What scores are when each column stands alone."""
    preds = table.columns["preds"]
    if not preds.numel():
        return "logit" if settings.score_type == "logit" else "probability"
    if FLOAT_PREDS not in table.facts.flags and settings.score_type != "logit":
        return "decision" if settings.pos_label is not None else _checked_classes(table, settings)
    low, high = _checked_range(table, settings)
    if settings.classes and not table.facts.width:
        return _checked_classes(table, settings)
    if settings.score_type == "logit":
        return "logit"
    if low >= -ROUNDING and high <= 1 + ROUNDING:
        decided = {low, high} <= {0, 1} and not preds.frac().any()
        return "decision" if decided else "probability"
    if settings.score_type == "auto" and not (low > -torch.inf and high < torch.inf):
        finite = preds[preds.isfinite()]
        if not ((finite < 0) | (finite > 1)).any():
            advice = "The other scores look like probabilities. If they are logits, pass score_type='logit'."
            _refuse_once(table, preds.isinf(), preds, "preds is infinite", advice)
    return "logit"


def _checked_range(table: Table, settings: ClassificationSettings) -> tuple[float, float]:
    preds = table.columns["preds"]
    low, high = (bound.item() for bound in preds.aminmax())
    if low != low:
        _refuse_once(
            table, preds.isnan(), preds, "preds is NaN", "Check the model's output for overflow or missing input."
        )
    if settings.score_type == "probability":
        wrong = (preds < -ROUNDING) | (preds > 1 + ROUNDING)
        _refuse_once(table, wrong, preds, "preds is outside [0, 1]", "For logits, pass score_type='logit' or 'auto'.")
    return low, high


def _checked_classes(table: Table, settings: ClassificationSettings) -> Reading:
    preds, last = table.columns["preds"], (settings.num_classes or 2) - 1
    advice = (
        f"With num_classes, preds is an (N, {last + 1}) matrix of scores, or the predicted classes."
        if settings.num_classes
        else "Integers are predicted classes, and need pos_label. If they are scores, scale them to floats in [0, 1]."
    )
    what = f"preds is not {'0 or 1' if last == 1 else f'a class from 0 to {last}'}"
    _refuse_once(table, preds != preds.round().clamp_(0, last), preds, what, advice)
    return "decision"


def _read_matrix(table: Table, settings: ClassificationSettings, study: Study) -> tuple[Table, Reading]:
    """Turn a softmax matrix into scores that each stand alone, keeping only the wanted column for a binary problem."""
    preds, lane = table.columns["preds"], table.columns.get(LANE)
    if table.size:
        _checked_range(table, settings)
    logits = settings.score_type == "logit"
    if lane is not None:
        if TWO_READINGS in table.facts.flags:
            classes = settings.num_classes or 1
            logits = bool(((preds > 1 + ROUNDING) & (lane < classes)).any())
            table = table.with_columns(lane=lane % classes).take((lane >= classes) == logits)
    else:
        if settings.score_type == "auto" and bool((as_probabilities(preds) == NOT_A_DISTRIBUTION).any()):
            logits = True
            if preds.min() >= 0 and preds.max() <= 1:
                study.alerts.append(
                    "preds lies in [0, 1], but its rows do not sum to 1, so it was read as logits. If the columns are "
                    "separate probabilities, pass score_type='probability' or num_labels."
                )
        preds = as_margins(preds) if logits else preds
        table = table.with_columns(preds=preds if settings.num_classes else preds[:, _score_column(table, settings)])
    preds = table.columns["preds"]
    if logits:
        _refuse_once(table, preds.isnan(), preds, "The softmax of preds is undefined", "Check the logits for overflow.")
        return table, "logit"
    flagged = Table(table.columns, table.facts.flagged(FLOAT_PREDS))
    return flagged, "probability" if preds.frac().any() else "decision"


def _labels(table: Table, name: str = "target") -> list[Value]:
    """The labels that occur, in sorted order."""
    values = sorted(distinct(table, name).values(table.facts.texts), key=lambda value: (isinstance(value, str), value))
    return list({identity(value): value for value in values}.values())


def _score_column(table: Table, settings: ClassificationSettings) -> int:
    positive, width = settings.positive, table.facts.width
    if settings.score_column is not None or positive is None or not table.size:
        return 1 if settings.score_column is None else settings.score_column
    labels = _labels(table) if "target" in table.columns else []
    labels = sorted({*labels, positive}, key=lambda value: (isinstance(value, str), value))
    if len(labels) == width:
        return labels.index(positive)
    if isinstance(positive, int) and set(labels) <= set(range(width)):
        return positive
    raise BadValuesError(
        f"preds has {width} columns, but the labels are {listed(labels)}, so it is unclear which column is "
        f"pos_label={settings.pos_label!r}. Pass score_column."
    )


def _is_positive(column: Tensor, positive: Value) -> Tensor:
    return matches(column, text_code(positive) if isinstance(positive, str) else positive)


def _as_decisions(table: Table, settings: ClassificationSettings) -> Table:
    """Integer or text `preds` are predicted classes where they can be, and otherwise 0/1 decisions."""
    preds, positive = table.columns["preds"], settings.positive
    if positive is None:
        return table
    predicted = set(_labels(table, "preds"))
    known = {positive, *_labels(table)} if "target" in table.columns else {positive, *predicted}
    booleans = BOOLEAN + "preds" in table.facts.flags and BOOLEAN + "target" not in table.facts.flags
    if predicted <= {0, 1} and (booleans or isinstance(positive, str) or not predicted <= known):
        return table.with_columns(preds=preds.float())
    if any(isinstance(value, str) != isinstance(positive, str) for value in predicted) and not predicted & known:
        raise BadValuesError(
            f"preds holds the classes {listed(sorted(predicted, key=str))}, but pos_label is {settings.pos_label!r}. "
            "Give predicted classes in the same form as target."
        )
    return table.with_columns(preds=_is_positive(preds, positive).float())


def _binary_problem(table: Table, settings: ClassificationSettings, rows: Rows, reading: Reading) -> Scores:
    target, label, unusable = table.columns.get("target"), None, None
    if target is not None and settings.positive is None:
        label = target.bool()
    elif target is not None and settings.positive is not None:
        label = _is_positive(target, settings.positive)
        if table.size and not label.any():
            unusable = f"pos_label={settings.pos_label!r} never occurs in target, which holds {listed(_labels(table))}"
    score = table.columns["preds"]
    fields = rows.fields(None, score=score if score.is_floating_point() else score.double(), label=label)
    return Scores(**fields, reading=reading, unusable_labels=unusable)


def _class_problem(table: Table, settings: ClassificationSettings, rows: Rows, reading: Reading, index: int) -> Scores:
    score, target = table.columns["preds"], table.columns.get("target")
    keep = table.columns[LANE] == index if LANE in table.columns else None
    if keep is None:
        score = score[:, index].contiguous() if score.ndim == 2 else (score == index).float()
    if target is not None and settings.num_labels:
        target = target[:, index] if target.ndim == 2 else target
        if settings.ignore_index is not None:
            labelled = ~matches(target, settings.ignore_index)
            keep = labelled if keep is None else keep & labelled
    label = None if target is None else target == (1 if settings.num_labels else index)
    return Scores(**rows.fields(keep, score=score, label=label), reading=reading, index=index)
