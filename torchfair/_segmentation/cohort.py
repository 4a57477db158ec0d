"""Voxel counts, or scores computed elsewhere -> one value for each sample."""

import numpy as np

from torchfair._core.ids import SampleSelector, id_codes, one_row_each
from torchfair._core.samples import Cohort, Samples
from torchfair._errors import counted
from torchfair._options import ROUNDING
from torchfair._segmentation.evidence import BOTH, PREDICTED, TRUE, evidence_of
from torchfair._segmentation.options import SegmentationSettings
from torchfair._segmentation.readings import chosen_reading
from torchfair._table.host import HostTable

_ALL_EMPTY = "Every mask is empty, so each Dice is empty_score: that is not evidence of fairness."
_NOTHING_PREDICTED = "Every prediction is empty, so equal scores are not evidence of fairness."
_CHECK_THE_SCALE = " Check the scale of preds, whose highest value is {:.3g}."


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
    reading = chosen_reading(table.columns, settings)
    cohort.metadata["mask_reading"] = reading.name
    highest_score = float(evidence_of(table.columns)["preds_high"].max())
    table = table.with_columns(overlap=table.columns["overlap"][:, reading.position])
    cohort.alerts += _doubts(table, settings)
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
    fields = selector.fields(keep, means | {"empty": empty.all(1)})
    cohort.everyone = cohort.whole = Samples(**fields, uninformative=_no_evidence(overlap, highest_score))
    if table.info.width:
        for k, name in enumerate(names.values()):
            columns = {measure: scores[:, k] for measure, scores in by_class.items()} | {"empty": empty[:, k]}
            fields = selector.fields(occurs[:, k], columns)
            cohort.classes[name] = Samples(**fields, uninformative=_no_evidence(overlap[:, k], 0))

    for left_out, why in ((ignored, "every voxel is ignore_index"), (~keep & ~ignored, "both masks are empty")):
        if left_out.any():
            cohort.notes.append(f"Left out {counted(table.count(left_out), 'sample')} where {why}.")
    return table


def _mean_of_known(scores: np.ndarray) -> np.ndarray:
    """The mean of each row's numbers, added in a fixed order so that it has the same bits in any table."""
    known = ~np.isnan(scores)
    return sum(np.where(known, scores, 0).T, start=np.zeros(len(scores))) / known.sum(1)


def _no_evidence(overlap: np.ndarray, highest_score: float) -> str | None:
    if not overlap.any():
        return _ALL_EMPTY
    if overlap[..., PREDICTED].any():
        return None
    if highest_score > 0:
        return _NOTHING_PREDICTED + _CHECK_THE_SCALE.format(highest_score)
    return _NOTHING_PREDICTED


def _doubts(table: HostTable, settings: SegmentationSettings) -> list[str]:
    """About label maps that lack their last classes, as a few ordinary samples may."""
    overlap, classes = table.columns["overlap"], table.info.width
    if classes < 3 or settings.multilabel or settings.regions or overlap[:, -1].any() or not overlap[:, 1].any():
        return []
    if (evidence_of(table.columns)["first_axis"] == classes - 1).all() and not overlap[:, 2:].any():
        return [
            f"The masks hold only 0 and 1, and axis 1 has a length of {classes - 1}. They were read as "
            "label maps. If that axis is channels with no background, pass multilabel=True; if not, spatial_dims=3."
        ]
    names = settings.class_names
    if isinstance(names, list) and len(names) < classes and not settings.num_classes:
        return [
            f"class_names was read as the names of the labels 1 to {len(names)}, but no mask holds the last. If "
            f"{names[0]!r} is label 0, pass num_classes={len(names)}."
        ]
    return []


def _whole_volumes(table: HostTable) -> HostTable:
    codes, size = id_codes(table, "volume_ids")
    volumes = table.take(one_row_each(table, "volume_ids", codes, size, "All pieces of a volume must agree."))
    totals = {name: np.zeros_like(volumes.columns[name]) for name in ("overlap", "voxels")}
    for name, total in totals.items():
        np.add.at(total, codes, table.columns[name])
    return volumes.with_columns(**totals)


def _scored_classes(classes: int, settings: SegmentationSettings) -> dict[int, str]:
    """Their names, by their positions in "overlap"."""
    if not classes:
        return {0: "foreground"}
    if settings.regions:
        return dict(enumerate(settings.merged))
    names = _class_names(classes, settings)
    if settings.label is not None:
        return {settings.label: names.get(settings.label, str(settings.label))}
    if settings.multilabel:
        return names
    if not settings.include_background:
        del names[0]
    return {label: name for label, name in names.items() if label not in settings.ignored}


def _class_names(classes: int, settings: SegmentationSettings) -> dict[int, str]:
    if settings.named_labels and settings.multilabel:
        return dict(settings.named_labels)
    if settings.named_labels:
        return {0: "0"} | settings.named_labels
    names = [str(name) for name in settings.class_names or range(classes)]
    return dict(enumerate(["0"] * (classes - len(names)) + names))
