"""Voxel counts, or scores computed elsewhere -> one value for each sample."""

import numpy as np

from torchfair._core.ids import SampleSelector, id_codes, one_row_each
from torchfair._core.samples import Cohort, Samples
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
from torchfair._table.host import HostTable

ALL_EMPTY = "Every mask is empty, so each Dice is empty_score: that is not evidence of fairness."


def _read_dice(table: HostTable, cohort: Cohort) -> HostTable:
    dice = table.columns["dice"]
    table.refuse(
        (dice < -ROUNDING) | (dice > 1 + ROUNDING), dice, "dice is outside [0, 1]", "Divide percentages by 100."
    )
    if np.isnan(dice).any():  # as for an empty truth: a missed structure has a Dice of 0
        cohort.notes.append(f"Left out {counted(table.count(np.isnan(dice)), 'sample')} whose score is NaN.")
    lacking = dict.fromkeys(["iou", "empty"], "IoU needs masks: it cannot be worked out from dice=")
    fields = SampleSelector(table).fields(~np.isnan(dice), {"dice": dice.astype(np.float64)})
    cohort.everyone = cohort.whole = Samples(**fields, lacking=lacking)
    return table


def read_segmentation(table: HostTable, settings: SegmentationSettings, cohort: Cohort) -> HostTable:
    """Fill in `cohort`, and return the table whose rows it refers to."""
    if "dice" in table.columns:
        return _read_dice(table, cohort)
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
    overlap = table.columns["overlap"][:, list(names)]
    both, sizes = overlap[..., BOTH], overlap[..., PREDICTED] + overlap[..., TRUE]
    occurs, empty = sizes > 0, overlap[..., TRUE] == 0
    with np.errstate(invalid="ignore"):
        by_class = {"dice": 2 * both / sizes, "iou": both / (sizes - both)}
        nothing = ~occurs.any(1)
        means = {name: np.where(nothing, settings.empty_score, _mean_of_known(each)) for name, each in by_class.items()}
    ignored = table.columns["voxels"] == 0
    keep, selector = ~np.isnan(means["dice"]) & ~ignored, SampleSelector(table)
    cohort.everyone = cohort.whole = Samples(**selector.fields(keep, means | {"empty": empty.all(1)}))
    if table.info.width:
        for k, name in enumerate(names.values()):
            columns = {measure: scores[:, k] for measure, scores in by_class.items()} | {"empty": empty[:, k]}
            cohort.classes[name] = Samples(**selector.fields(occurs[:, k], columns))

    for left_out, why in ((ignored, "every voxel is ignore_index"), (~keep & ~ignored, "both masks are empty")):
        if left_out.any():
            cohort.notes.append(f"Left out {counted(table.count(left_out), 'sample')} where {why}.")
    if keep.any() and nothing.all():
        cohort.alerts.append(ALL_EMPTY)
    return table


def _mean_of_known(scores: np.ndarray) -> np.ndarray:
    """The mean of each row's numbers, added in a fixed order so that it has the same bits in any table."""
    total = sum(np.nan_to_num(scores).T, start=np.zeros(len(scores)))
    return total / (~np.isnan(scores)).sum(1)


def _check_masks(table: HostTable, settings: SegmentationSettings) -> None:
    wrong, classes = table.columns["wrong"], table.info.width
    marked = wrong != -np.inf
    if classes and not settings.multilabel:
        kind = f"a class from 0 to {classes - 1}"
        advice = "Leave a void label out with ignore_index, or raise num_classes. Scores need a channel for each class."
    else:
        kind = "a non-negative whole number"
        advice = (
            "Data comes as (preds, target, groups). Round a resampled mask; leave a void label out with ignore_index."
        )
    table.refuse(
        marked[:, IN_ONE_HOT],
        wrong[:, IN_ONE_HOT].round(),
        "A mask with channels is not one-hot: some voxel is marked in another number of channels than 1",
        "Pass multilabel=True if regions overlap or lack a background channel, or spatial_dims=3 if axis 1 is spatial.",
    )
    table.refuse(marked[:, IN_TARGET], wrong[:, IN_TARGET], f"target has a value that is not {kind}", advice)
    table.refuse(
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


def _chosen_reading(table: HostTable, settings: SegmentationSettings, cohort: Cohort) -> np.ndarray:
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
    return np.where(is_label_map[:, None, None], overlap[:, 1:], overlap[:, :1])


def _whole_volumes(table: HostTable) -> HostTable:
    codes, size = id_codes(table, "volume_ids")
    volumes = table.take(one_row_each(table, "volume_ids", codes, size, "All pieces of a volume must agree."))
    totals = {name: np.zeros_like(volumes.columns[name]) for name in ("overlap", "voxels")}
    for name, total in totals.items():
        np.add.at(total, codes, table.columns[name])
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
