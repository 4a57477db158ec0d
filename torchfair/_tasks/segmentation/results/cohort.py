"""Voxel counts, or scores computed elsewhere -> each measure for each sample and class."""

from collections.abc import Sequence

import numpy as np

from torchfair._data.host import HostBatch
from torchfair._errors import plural
from torchfair._stats.samples import Cohort, Samples
from torchfair._tasks.ids import SampleSelector, id_codes, one_row_each
from torchfair._tasks.segmentation.catalog import FAILED
from torchfair._tasks.segmentation.classes import scored_classes
from torchfair._tasks.segmentation.columns import (
    BOTH,
    LESIONS,
    MEASURED,
    NOT_MEASURED,
    OVERLAP,
    PREDICTED,
    RANGES,
    ROLES,
    SPACING,
    TRUE,
    VOXELS,
    Ranges,
)
from torchfair._tasks.segmentation.given_scores import checked_scores, organs
from torchfair._tasks.segmentation.masks.checks import require_valid_data
from torchfair._tasks.segmentation.masks.readings import Reading, chosen_reading, undecided
from torchfair._tasks.segmentation.masks.spacing import HEADER_OVERRULED, SPACING_GIVEN, voxel_volumes
from torchfair._tasks.segmentation.measures.definitions import MEASURES, OF_WHOLE_MASKS, Measure
from torchfair._tasks.segmentation.measures.lesions import LESION_MEASURES, N_PREDICTED, N_TRUE
from torchfair._tasks.segmentation.options import SegmentationSettings

_ALL_EMPTY = "Every mask is empty, so each Dice is empty_score: that is not evidence of fairness."
_NOTHING_PREDICTED = "Every prediction is empty, so equal scores are not evidence of fairness."
_CHECK_THE_SCALE = " Check the scale of preds, whose highest value is {:.3g}."
_OF_MASKS = (*MEASURES, "empty", "missed", "true_volume")
_BY_READING = {OVERLAP, MEASURED, LESIONS}

Columns = dict[str, np.ndarray]


def read_given_scores(batch: HostBatch, settings: SegmentationSettings, cohort: Cohort) -> HostBatch:
    """Fill in `cohort` from `dice=`, `nsd=` and `hd95=`."""
    given, selector = checked_scores(batch), SampleSelector(batch)
    unscored = np.logical_and.reduce([np.isnan(scores) for scores in given.values()])
    lacking = {name: "it needs masks, and only scores were given" for name in _OF_MASKS if name not in given}

    def samples(classes: slice) -> Samples:
        columns = {name: _mean_of_known(scores[:, classes]) for name, scores in given.items()}
        if "dice" in given:
            columns |= _failures(given["dice"][:, classes], settings)
        return Samples(**selector.fields(~unscored[:, classes].all(1), columns), lacking=lacking)

    cohort.everyone = samples(slice(None))
    cohort.classes = {name: samples(slice(k, k + 1)) for k, name in enumerate(organs(batch.columns))}
    _choose_headline(cohort, settings)
    left_out = unscored.all(1)
    if left_out.any():  # as for an empty truth: a missed structure has a Dice of 0
        cohort.note("missing_scores", f"Left out {plural(batch.count(left_out), 'sample')} whose score is NaN.")
    if absent := int(unscored[~left_out].sum()):
        cohort.note(
            "absent_classes", f"Left out {plural(absent, 'score')} of NaN, as a class that the sample does not have."
        )
    for name, scores in given.items():
        if gaps := int((np.isnan(scores) & ~unscored).sum()):
            cohort.warn(
                "partial_scores",
                f"Left out {plural(gaps, 'NaN')} of {name} where another measure has a score. If those structures "
                "were missed, this flatters their groups: give them the worst score.",
            )
    return batch


def read_masks(batch: HostBatch, settings: SegmentationSettings, measures: Sequence[str], cohort: Cohort) -> HostBatch:
    """Fill in `cohort`, and return the batch whose rows it refers to."""
    ranges = Ranges(*batch.columns[RANGES].T)
    require_valid_data(ranges, batch.columns[OVERLAP][:, 0], batch.info.width, settings)
    batch, reading = _with_one_reading(batch, chosen_reading(ranges, batch.columns[OVERLAP], settings))
    cohort.metadata["mask_reading"] = reading.name
    cohort.warn("absent_labels", *_about_absent_labels(batch, ranges, settings))
    if "volume_ids" in batch.columns:
        batch = _whole_volumes(batch)

    names = scored_classes(batch.info.width, settings)
    overlap = batch.columns[OVERLAP][:, list(names)]
    by_class = _by_class(batch, overlap, measures, settings)
    by_class["true_volume"] = _true_volumes(batch, overlap, measures, cohort)
    by_sample = _by_sample(by_class, settings)
    ignored = batch.columns.get(VOXELS, np.ones(batch.size)) == 0
    selector, highest_score = SampleSelector(batch), float(ranges.score_high.max())

    def samples(columns: Columns, dice_of_classes: np.ndarray, uninformative: str | None) -> Samples:
        if reading.undecided:
            lacking = dict.fromkeys([*MEASURES, FAILED, "missed"], reading.undecided)
            unknown = {name: np.full(batch.size, np.nan) for name in MEASURES if name in columns}
            return Samples(**selector.fields(~ignored, columns | unknown), lacking=lacking)
        fields = selector.fields(~np.isnan(columns["dice"]) & ~ignored, columns | _failures(dice_of_classes, settings))
        return Samples(**fields, uninformative=uninformative)

    cohort.everyone = samples(by_sample, by_class["dice"], _no_evidence(overlap, highest_score))
    if batch.info.width:
        for k, name in enumerate(names.values()):
            columns = {column: values[:, k] for column, values in by_class.items()}
            cohort.classes[name] = samples(columns, columns["dice"][:, None], _no_evidence(overlap[:, k], 0))
    _choose_headline(cohort, settings)

    both_empty = np.isnan(by_sample["dice"]) & ~ignored
    for left_out, why in ((ignored, "every voxel is ignore_index"), (both_empty, "both masks are empty")):
        if left_out.any():
            cohort.note("ignored_samples", f"Left out {plural(batch.count(left_out), 'sample')} where {why}.")
    return batch


def _choose_headline(cohort: Cohort, settings: SegmentationSettings) -> None:
    if settings.average == "samples" or not cohort.classes:
        cohort.whole = cohort.everyone


def _failures(dice: np.ndarray, settings: SegmentationSettings) -> Columns:
    """From (samples, classes). With several, it is the share of a sample's classes that fail, which no mean hides."""
    if settings.failure_below is None:
        return {}
    known = ~np.isnan(dice)
    all_empty = ~known.any(1, keepdims=True)
    # In float32, a given 0.7 is not under a limit of 0.7.
    failed = np.where(all_empty, settings.empty_score, dice).astype(np.float32) < np.float32(settings.failure_below)
    if dice.shape[1] == 1:
        return {FAILED: failed[:, 0]}
    return {FAILED: _mean_of_known(np.where(known | all_empty, failed, np.nan))}


def _with_one_reading(batch: HostBatch, reading: Reading) -> tuple[HostBatch, Reading]:
    chosen = {name: batch.columns[name][:, reading.position] for name in batch.columns.keys() & _BY_READING}
    unmeasured = np.zeros(batch.size, bool)
    if reading.dark is not None:
        unmeasured = reading.dark & chosen[OVERLAP][..., PREDICTED].any(1)
        chosen[OVERLAP] = chosen[OVERLAP].copy()
        chosen[OVERLAP][reading.dark, :, :TRUE] = 0
    if MEASURED not in chosen or reading.undecided:
        return batch.with_columns(**chosen), reading
    if unlike := batch.count(unmeasured | (chosen[MEASURED][..., 0] == NOT_MEASURED).any(1)):
        reading = undecided(
            f"all of preds together reads as {reading.name}, but it is on another scale in {plural(unlike, 'sample')}"
            ". Say which it is with score_type='logit' or 'probability', or bring all to one scale"
        )
    return batch.with_columns(**chosen), reading


def _by_class(
    batch: HostBatch, overlap: np.ndarray, measures: Sequence[str], settings: SegmentationSettings
) -> Columns:
    """(samples, classes) columns. A measure is NaN where a class has no value of it."""
    both, predicted, true = overlap[..., BOTH], overlap[..., PREDICTED], overlap[..., TRUE]
    empty, unpredicted = true == 0, predicted == 0
    stored = [name for name in OF_WHOLE_MASKS if name in measures]
    columns = {}
    for name in dict.fromkeys(["dice", *measures]):
        measure = MEASURES[name]
        if measure.of_counts is None:
            values = batch.columns[MEASURED][..., stored.index(name)].astype(np.float64)
        else:
            with np.errstate(divide="ignore", invalid="ignore"):
                values = measure.of_counts(both, predicted, true)
        emptiness = empty, unpredicted
        if name in LESION_MEASURES and LESIONS in batch.columns:  # `min_lesion_size` may leave out all of a mask
            kept = batch.columns[LESIONS][..., 1:, :].sum(-2)  # negative in a state of version 2
            emptiness = empty | (kept[..., N_TRUE] == 0), unpredicted | (kept[..., N_PREDICTED] == 0)
        _score_empty_masks(values, measure, *emptiness, settings)
        columns[name] = values
    return columns | {"empty": empty, "missed": empty != unpredicted}


def _score_empty_masks(
    values: np.ndarray, measure: Measure, empty: np.ndarray, unpredicted: np.ndarray, settings: SegmentationSettings
) -> None:
    if measure.if_missed is not None:
        values[unpredicted & ~empty] = measure.if_missed
    if measure.needs_truth:
        values[empty] = np.nan
    if settings.score_empty_classes:
        values[empty & unpredicted] = measure.if_both_empty(settings.empty_score)


def _by_sample(by_class: Columns, settings: SegmentationSettings) -> Columns:
    columns = {}
    for name in filter(by_class.__contains__, MEASURES):
        columns[name] = means = _mean_of_known(by_class[name])
        if MEASURES[name].is_overlap:
            means[np.isnan(means)] = settings.empty_score
    return columns | {
        "empty": np.all(by_class["empty"], axis=1),
        "missed": np.any(by_class["missed"], axis=1),
        "true_volume": _row_sums(by_class["true_volume"]),
    }


def _true_volumes(batch: HostBatch, overlap: np.ndarray, measures: Sequence[str], cohort: Cohort) -> np.ndarray:
    has_distances = any(MEASURES[name].has_unit for name in measures)
    volumes = voxel_volumes(batch, has_distances)
    if HEADER_OVERRULED in batch.info.flags:
        cohort.note("spacing", "The given spacing was used in place of that in the masks' headers, which differs.")
    if volumes is not None:
        cohort.metadata["unit"] = "spacing"
        if has_distances and SPACING_GIVEN not in batch.info.flags:
            cohort.metadata["spacing_from"] = "headers"
        return overlap[..., TRUE] * volumes[:, None]
    cohort.metadata["unit"] = "voxels"
    if has_distances:
        cohort.note("spacing", "No spacing is known, so distances are in voxels.")
    return overlap[..., TRUE]


def _row_sums(values: np.ndarray) -> np.ndarray:
    """Added in a fixed order, so that each has the same bits in any batch."""
    return sum(values.T, start=np.zeros(len(values), values.dtype))


def _mean_of_known(scores: np.ndarray) -> np.ndarray:
    """The mean of each row's numbers; NaN where it has none."""
    if scores.shape[1] == 1:
        return scores[:, 0].copy()
    known = ~np.isnan(scores)
    with np.errstate(invalid="ignore"):
        return _row_sums(np.where(known, scores, 0)) / known.sum(1)


def _no_evidence(overlap: np.ndarray, highest_score: float) -> str | None:
    if not overlap.any():
        return _ALL_EMPTY
    if overlap[..., PREDICTED].any():
        return None
    if highest_score > 0:
        return _NOTHING_PREDICTED + _CHECK_THE_SCALE.format(highest_score)
    return _NOTHING_PREDICTED


def _about_absent_labels(batch: HostBatch, ranges: Ranges, settings: SegmentationSettings) -> list[str]:
    """Where the classes were not counted for us, and the data set lacks the last of them."""
    overlap, classes = batch.columns[OVERLAP], batch.info.width
    if classes < 3 or settings.multilabel or settings.regions or not overlap[:, 1, TRUE].any():
        return []
    if not settings.labels and ranges.best_score.any() and not overlap[:, 2:, TRUE].any():
        return [
            f"preds has {classes} channels, which were read as classes, but target holds only 0 and 1. If they are "
            "candidates for one mask, as SAM's are, pass one of them: preds[:, best]. If they are classes, pass "
            f"num_classes={classes}."
        ]
    if overlap[:, -1].any():
        return []
    names = settings.class_names
    if isinstance(names, list) and len(names) < classes and not settings.num_classes:
        return [
            f"class_names was read as the names of the labels 1 to {len(names)}, but no mask holds the last. If "
            f"{names[0]!r} is label 0, pass num_classes={len(names)}."
        ]
    return []


def _whole_volumes(batch: HostBatch) -> HostBatch:
    codes, size = id_codes(batch, "volume_ids")
    volumes = batch.take(one_row_each(batch, ROLES, "volume_ids", codes, size, "All pieces of a volume must agree."))
    totals = {name: np.zeros_like(volumes.columns[name]) for name in (OVERLAP, VOXELS) if name in batch.columns}
    for name, total in totals.items():
        np.add.at(total, codes, batch.columns[name])
    if SPACING in batch.columns:  # the finest, which is the same whichever piece came last
        totals[SPACING] = np.full_like(volumes.columns[SPACING], np.inf)
        with np.errstate(invalid="ignore"):
            np.minimum.at(totals[SPACING], codes, batch.columns[SPACING])
    return volumes.with_columns(**totals)
