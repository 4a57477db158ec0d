"""The measures that need a case's whole masks: surfaces and lesions. They are taken on the host, for each reading."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from torchfair._data.batch import SPACING, Batch
from torchfair._data.host import HostBatch
from torchfair._errors import listed
from torchfair._tasks.score_types import RESAMPLED_RANGE
from torchfair._tasks.segmentation.classes import scored_classes
from torchfair._tasks.segmentation.columns import AS_LOGITS, LESIONS, MEASURED, NOT_MEASURED, Fields, reading_count
from torchfair._tasks.segmentation.masks.shapes import MaskForm, Scored
from torchfair._tasks.segmentation.masks.spacing import usable_or_ones
from torchfair._tasks.segmentation.masks.tiles import Tile
from torchfair._tasks.segmentation.measures.lesions import LESION_MEASURES, match_lesions
from torchfair._tasks.segmentation.measures.surfaces import SURFACE_MEASURES, surface_measures
from torchfair._tasks.segmentation.options import SegmentationSettings

_NEARLY_0, _LARGE = 1e-4, 2**15

Arrays = dict[str, np.ndarray]


def measure_whole_masks(
    form: MaskForm, settings: SegmentationSettings, measures: Sequence[str], spacing: Tensor | None
) -> Fields:
    """The columns MEASURED and LESIONS of one batch. An accelerator is waited for once."""
    classes = scored_classes(form.width, settings)
    tolerances = dict(zip(classes, _tolerances(settings, classes, measures), strict=True))
    readings = reading_count(settings, form.scored is Scored.CLASSES)
    host, shape = _masks_on_host(form, settings, spacing, readings), (len(form.target), readings, len(classes))
    sizes = usable_or_ones(host.get(SPACING, np.ones((len(form.target), 3))))
    possible = host.get("possible", np.ones(shape[:2], bool))

    columns: Arrays = {MEASURED: np.full((*shape, len(measures)), NOT_MEASURED, np.float64)}
    if set(measures) & set(LESION_MEASURES):
        columns[LESIONS] = np.full((*shape, len(settings.lesion_sizes) + 2, 3), NOT_MEASURED, np.int32)
    for case, truth in enumerate(host["true"]):
        done: list[tuple[np.ndarray, Arrays]] = []
        for reading in np.flatnonzero(possible[case]):
            guess = host.get(str(reading), host["0"])[case]
            values = next((values for other, values in done if np.array_equal(other, guess)), None)
            if values is None:
                values = _of_case(guess, truth, sizes[case], tolerances, measures, settings)
                done.append((guess, values))
            for name, column in columns.items():
                column[case, reading] = values[name]
    return {name: torch.from_numpy(column) for name, column in columns.items()}


def _masks_on_host(form: MaskForm, settings: SegmentationSettings, spacing: Tensor | None, readings: int) -> Arrays:
    """The true masks, each reading's under its number, the spacing, and which readings are "possible"."""
    tile = Tile(form, settings)
    spans = tile.spans()
    predicted, true = tile.masks(spans)
    masks = {"true": true} | {str(reading): mask for reading, mask in enumerate(predicted)}
    tensors = {name: form.as_given(mask.unflatten(2, form.target.shape[2:])) for name, mask in masks.items()}
    if spacing is not None:
        tensors[SPACING] = spacing
    if "score_low" in spans and readings > AS_LOGITS:
        tensors["possible"] = _possible_readings(spans["score_low"].flatten(), form.preds, readings, settings)
    arrays = {name: values.numpy() for name, values in tensors.items() if values.is_cpu}
    if remote := {name: values for name, values in tensors.items() if name not in arrays}:
        arrays |= HostBatch.of(Batch(remote)).columns
    return arrays


def _possible_readings(low: Tensor, preds: Tensor, readings: int, settings: SegmentationSettings) -> Tensor:
    """(B, readings). Measuring a wrong one can take 100 times as long.

    Masks and probabilities have their background at 0, where logits end only by chance.
    """
    only_logits = low < RESAMPLED_RANGE[0]
    if settings.ignored:  # those voxels were set to 0
        low = preds.amin(tuple(range(1, preds.ndim)))
    ends_at_0 = low == 0
    if preds[0].numel() > _LARGE:
        ends_at_0 |= (low > 0) & (low < _NEARLY_0)
    possible = (~only_logits)[:, None].repeat(1, readings)
    possible[:, AS_LOGITS] = only_logits | ~ends_at_0
    return possible


def _tolerances(settings: SegmentationSettings, classes: Mapping[int, str], measures: Sequence[str]) -> list[float]:
    given = settings.nsd_tolerance if "nsd" in measures else 0
    if isinstance(given, int | float):
        return [given] * len(classes)
    found = given
    if isinstance(given, dict):
        by_name = {str(name): tolerance for name, tolerance in given.items()}
        keys = list(classes.values())
        if not by_name.keys() & set(keys):
            keys = list(map(str, classes))  # the labels
        found = [by_name[key] for key in keys if key in by_name]
    if not len(found) == len(given) == len(classes):
        raise ValueError(
            f"nsd_tolerance must be one number, or one for each class that is scored: {listed(classes.values(), 30)}. "
            f"It is {given!r}."
        )
    return found


def _of_case(
    pred: np.ndarray,
    true: np.ndarray,
    spacing: np.ndarray,
    tolerances: Mapping[int, float],
    measures: Sequence[str],
    settings: SegmentationSettings,
) -> Arrays:
    """From (K, *spatial) booleans or (1, *spatial) labels. `tolerances` has each class that is measured."""
    # Along an axis of length 1 every voxel would be at the boundary, so such a volume is a picture.
    size = np.array(true.shape[1:])
    kept = size > 1
    kept[-1] |= not kept.any()
    pred, true = pred.reshape(-1, *size[kept]), true.reshape(-1, *size[kept])
    along_axes = np.append(spacing, np.ones(len(size)))[: len(size)][kept].tolist()

    # Each pair of label maps, with its classes. A boolean mask has the one class 1.
    maps = [(pred[0], true[0], tolerances)]
    if true.dtype == bool:
        maps = [(pred[k], true[k], {1: each}) for k, each in tolerances.items()]

    rows: list[dict[str, float]] = [{} for _ in tolerances]
    surfaces = [name for name in measures if name in SURFACE_MEASURES]
    if surfaces:
        rows = [row for each in maps for row in surface_measures(*each, surfaces, along_axes)]
    counts = []
    if len(surfaces) < len(measures):
        rules = math.prod(spacing), settings.lesion_overlap, settings.min_lesion_size
        by_class = [each for guess, truth, labels in maps for each in match_lesions(guess, truth, [*labels], *rules)]
        for row, lesions in zip(rows, by_class, strict=True):
            counts.append(lesions.by_size(settings.lesion_sizes))
            row |= lesions.measures()
    return {MEASURED: np.array([[row[name] for name in measures] for row in rows]), LESIONS: np.array(counts)}
