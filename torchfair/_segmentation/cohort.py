"""Voxel counts, or scores computed elsewhere -> one value for each sample."""

import torch
from torch import Tensor

from torchfair._core.ids import Rows, id_codes, one_row_each
from torchfair._core.samples import Cohort, Samples, Values
from torchfair._errors import BadValuesError, counted
from torchfair._options import ROUNDING
from torchfair._segmentation.options import SegmentationSettings
from torchfair._segmentation.overlap import (
    BOTH,
    IN_ONE_HOT,
    IN_PREDS,
    IN_TARGET,
    LABELS,
    PREDICTED,
    SCORES,
    TRUE,
    ZERO_ONE,
)
from torchfair._segmentation.stacking import CHANNELS, NO_BACKGROUND, UNCLEAR
from torchfair._table.distinct import refuse
from torchfair._table.table import Table

ALL_EMPTY = "Every mask is empty, so each Dice is empty_score: that is not evidence of fairness."


def read_values(table: Table, cohort: Cohort, name: str) -> Table:
    values = table.columns[name]
    refuse(
        table, values.isinf(), values, f"{name} is infinite", "Replace it with the worst possible value, or with NaN."
    )
    known, rows = ~values.isnan(), Rows(table)
    if not known.all():
        cohort.notes.append(f"Left out {counted(table.count(~known), 'sample')} whose score is NaN.")
    cohort.everyone = cohort.whole = Values(**rows.fields(known, value=values.double()))
    return table


def read_segmentation(table: Table, settings: SegmentationSettings, cohort: Cohort) -> Table:
    """Fill in `cohort`, and return the table whose rows it refers to."""
    if "dice" in table.columns:
        dice = table.columns["dice"]
        refuse(
            table,
            (dice < -ROUNDING) | (dice > 1 + ROUNDING),
            dice,
            "dice is outside [0, 1]",
            "Divide percentages by 100.",
        )
        return read_values(table, cohort, "dice")
    _check_masks(table, settings)
    if int(table.columns["stacked"].min()) == NO_BACKGROUND and table.columns["overlap"][:, 1:2, TRUE].any():
        cohort.alerts.append(
            f"The masks hold only 0 and 1, and axis 1 has a length of {table.info.width - 1}. They were read as "
            "label maps. If that axis is channels with no background, pass multilabel=True; if not, spatial_dims=3."
        )
    table = table.with_columns(overlap=_chosen_reading(table, settings, cohort))
    if "volume_ids" in table.columns:
        table = _whole_volumes(table)

    names = _scored_classes(table.info.width, settings)
    overlap = table.columns["overlap"][:, list(names)].double()
    both, sizes = overlap[..., BOTH], overlap[..., PREDICTED] + overlap[..., TRUE]
    occurs, dice, iou = sizes > 0, 2 * both / sizes, both / (sizes - both)
    nothing = ~occurs.any(1)
    mean_dice, mean_iou = (_mean_of_known(scores).masked_fill_(nothing, settings.empty_score) for scores in (dice, iou))
    empty, ignored = overlap[..., TRUE] == 0, table.columns["voxels"] == 0
    keep, rows = ~mean_dice.isnan() & ~ignored, Rows(table)
    cohort.everyone = cohort.whole = Values(**rows.fields(keep, value=mean_dice, iou=mean_iou, empty=empty.all(1)))
    if table.info.width:
        classes: dict[str, Samples] = {
            name: Values(**rows.fields(occurs[:, k], value=dice[:, k], iou=iou[:, k], empty=empty[:, k]))
            for k, name in enumerate(names.values())
        }
        cohort.classes = classes

    for left_out, why in ((ignored, "every voxel is ignore_index"), (~keep & ~ignored, "both masks are empty")):
        if left_out.any():
            cohort.notes.append(f"Left out {counted(table.count(left_out), 'sample')} where {why}.")
    if keep.any() and nothing.all():
        cohort.alerts.append(ALL_EMPTY)
    return table


def _mean_of_known(scores: Tensor) -> Tensor:
    """The mean of each row's numbers, added in a fixed order so that it has the same bits in any table."""
    total = sum(scores.nan_to_num().unbind(1), start=scores.new_zeros(len(scores)))
    return total / (~scores.isnan()).sum(1)


def _check_masks(table: Table, settings: SegmentationSettings) -> None:
    wrong, classes = table.columns["wrong"], table.info.width
    marked = wrong != -torch.inf
    if classes and not settings.multilabel:
        kind = f"a class from 0 to {classes - 1}"
        advice = "Leave a void label out with ignore_index, or raise num_classes. Scores need a channel for each class."
    else:
        kind = "a non-negative whole number"
        advice = (
            "Data comes as (preds, target, groups). Round a resampled mask; leave a void label out with ignore_index."
        )
    refuse(
        table,
        marked[:, IN_ONE_HOT],
        wrong[:, IN_ONE_HOT].round(),
        "A mask with channels is not one-hot: some voxel is marked in another number of channels than 1",
        "Pass multilabel=True if regions overlap or lack a background channel, or spatial_dims=3 if axis 1 is spatial.",
    )
    refuse(table, marked[:, IN_TARGET], wrong[:, IN_TARGET], f"target has a value that is not {kind}", advice)
    refuse(
        table,
        marked[:, IN_PREDS],
        wrong[:, IN_PREDS],
        f"preds has a value that is neither a valid score nor {kind}",
        advice,
    )
    stacked = table.columns["stacked"]
    if 2 * table.count(stacked >= UNCLEAR) > table.size and bool(stacked.max() == CHANNELS):
        raise BadValuesError(
            "The true masks look like one-hot channels along an axis that was taken for space, so "
            "the channels would be pooled. Put channels on axis 1 and pass num_classes, counting the background, or "
            "multilabel=True if there is none. For true volumes, or for 1D signals, pass spatial_dims."
        )


def _chosen_reading(table: Table, settings: SegmentationSettings, cohort: Cohort) -> Tensor:
    """With `label`, a float volume of only 0 and 1 is a label map if others are, and otherwise the label's own mask."""
    overlap = table.columns["overlap"]
    if "content" not in table.columns:
        return overlap
    content = table.columns["content"]
    if settings.label != 1 and bool((content == ZERO_ONE).all()) and bool(overlap[:, 0, PREDICTED].any()):
        cohort.alerts.append(
            f"preds holds floats that are all 0 or 1, so it was read as the mask of label={settings.label}. "
            "If it is a label map, pass it as integers."
        )
    is_label_map = (content != SCORES) & (content == LABELS).any()
    return torch.where(is_label_map[:, None, None], overlap[:, 1:], overlap[:, :1])


def _whole_volumes(table: Table) -> Table:
    codes, size = id_codes(table, "volume_ids")
    volumes = table.take(one_row_each(table, "volume_ids", codes, size, "All pieces of a volume must agree."))
    totals = {
        name: torch.zeros_like(volumes.columns[name]).index_add_(0, codes, table.columns[name])
        for name in ("overlap", "voxels")
    }
    return volumes.with_columns(**totals)


def _scored_classes(classes: int, settings: SegmentationSettings) -> dict[int, str]:
    if not classes:
        return {0: "foreground"}
    names = [str(name) for name in settings.class_names or range(classes)]
    first = 0 if settings.counts_class_0 else 1
    if len(names) not in (classes, classes - first):
        raise BadValuesError(f"class_names has {len(names)} names, but the masks have {classes} classes.")
    names = ["0"] * (classes - len(names)) + names
    if settings.label is not None:
        return {settings.label: names[settings.label]}
    return {k: names[k] for k in range(first, classes) if settings.multilabel or k != settings.ignore_index}
