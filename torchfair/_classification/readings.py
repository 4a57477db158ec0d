"""Whether `preds` holds probabilities, logits or decisions, which only all the data can say."""

import torch

from torchfair._classification.inputs import as_margins, as_probabilities
from torchfair._classification.labels import score_column
from torchfair._classification.options import ClassificationSettings
from torchfair._core.samples import Cohort, Reading
from torchfair._options import ROUNDING
from torchfair._table.distinct import refuse
from torchfair._table.table import FLOAT_PREDS, LANE, TWO_READINGS, Table


def read_columns(table: Table, settings: ClassificationSettings) -> Reading:
    """What scores are when each column stands alone."""
    preds = table.columns["preds"]
    if not preds.numel():
        return "logit" if settings.score_type == "logit" else "probability"
    if FLOAT_PREDS not in table.info.flags and settings.score_type != "logit":
        return "decision" if settings.pos_label is not None else _checked_classes(table, settings)
    low, high = _checked_range(table, settings)
    if settings.classes and not table.info.width:
        return _checked_classes(table, settings)
    if settings.score_type == "logit":
        return "logit"
    if low >= -ROUNDING and high <= 1 + ROUNDING:
        decided = {low, high} <= {0, 1} and not preds.frac().any()
        return "decision" if decided else "probability"
    if settings.score_type == "auto" and not (low > -torch.inf and high < torch.inf):
        finite = preds[preds.isfinite()]
        if len(finite) and not ((finite < 0) | (finite > 1)).any():
            advice = "The other scores look like probabilities. If they are logits, pass score_type='logit'."
            refuse(table, preds.isinf(), preds, "preds is infinite", advice)
    return "logit"


def _checked_range(table: Table, settings: ClassificationSettings) -> tuple[float, float]:
    preds = table.columns["preds"]
    low, high = (bound.item() for bound in preds.aminmax())
    if low != low:
        refuse(table, preds.isnan(), preds, "preds is NaN", "Check the model's output for overflow or missing input.")
    if settings.score_type == "probability":
        wrong = (preds < -ROUNDING) | (preds > 1 + ROUNDING)
        refuse(table, wrong, preds, "preds is outside [0, 1]", "For logits, pass score_type='logit' or 'auto'.")
    return low, high


def _checked_classes(table: Table, settings: ClassificationSettings) -> Reading:
    preds, last = table.columns["preds"], (settings.num_classes or 2) - 1
    advice = (
        f"With num_classes, preds is an (N, {last + 1}) matrix of scores, or the predicted classes."
        if settings.num_classes
        else "Integers are predicted classes, and need pos_label. If they are scores, scale them to floats in [0, 1]."
    )
    what = f"preds is not {'0 or 1' if last == 1 else f'a class from 0 to {last}'}"
    refuse(table, preds != preds.round().clamp_(0, last), preds, what, advice)
    return "decision"


def read_matrix(table: Table, settings: ClassificationSettings, cohort: Cohort) -> tuple[Table, Reading]:
    """Turn a softmax matrix into scores that each stand alone, keeping only the wanted column for a binary problem."""
    preds, lane, classes = table.columns["preds"], table.columns.get(LANE), settings.num_classes or 1
    logits = settings.score_type == "logit"
    if table.size:
        _checked_range(table, settings)
    if settings.score_type == "auto":
        marked = as_probabilities(preds) if lane is None else preds[lane < classes]
        out_of_range, off_total = bool((marked < -ROUNDING).any()), bool((marked > 1 + ROUNDING).any())
        logits = out_of_range or off_total
        if off_total and not out_of_range:
            cohort.alerts.append(
                "preds lies in [0, 1], but its rows do not sum to 1, so it was read as logits. If the columns are "
                "separate probabilities, pass score_type='probability' or num_labels."
            )
    if lane is None:
        preds = as_margins(preds) if logits else preds
        table = table.with_columns(
            preds=preds if settings.num_classes else preds[:, score_column(table, settings, cohort)]
        )
    elif TWO_READINGS in table.info.flags:
        table = table.with_columns(lane=lane % classes).take((lane >= classes) == logits)
    preds = table.columns["preds"]
    if logits:
        refuse(table, preds.isnan(), preds, "The softmax of preds is undefined", "Check the logits for overflow.")
        return table, "logit"
    return table, "probability" if preds.frac().any() else "decision"
