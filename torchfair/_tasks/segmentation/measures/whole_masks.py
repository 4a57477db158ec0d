"""The measures that need a case's whole masks: surfaces and lesions. They are taken on the host, for each reading."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from torchfair._data.batch import Batch
from torchfair._data.host import HostBatch
from torchfair._errors import listed
from torchfair._tasks.score_types import RESAMPLED_RANGE
from torchfair._tasks.segmentation.classes import scored_classes
from torchfair._tasks.segmentation.columns import AS_LOGITS, LESIONS, MEASURED, NOT_MEASURED, SPACING, Fields
from torchfair._tasks.segmentation.masks.hard_masks import HardMasks
from torchfair._tasks.segmentation.masks.spacing import usable_or_ones
from torchfair._tasks.segmentation.measures.lesions import LESION_MEASURES, lesion_measures
from torchfair._tasks.segmentation.measures.surfaces import SURFACE_MEASURES, surface_measures
from torchfair._tasks.segmentation.options import SegmentationSettings

_NEARLY_0, _LARGE = 1e-4, 2**15


def measure_whole_masks(masks: HardMasks, measures: Sequence[str], spacing: Tensor | None) -> Fields:
    """The columns MEASURED and LESIONS. An accelerator is waited for once."""
    settings = masks.form.settings
    tolerances = _tolerances(settings, scored_classes(masks.form.width, settings), measures)
    host = _on_host(masks, spacing)
    shape = (*host["possible"].shape, len(tolerances))
    columns: dict[str, np.ndarray] = {MEASURED: np.full((*shape, len(measures)), NOT_MEASURED, np.float64)}
    if set(measures) & set(LESION_MEASURES):
        columns[LESIONS] = np.full((*shape, len(settings.lesion_sizes) + 2, 3), NOT_MEASURED, np.int32)
    for case, voxel in enumerate(usable_or_ones(host[SPACING])):
        predicted, last = host["predicted"][:, case], None
        for reading in np.flatnonzero(host["possible"][case]):
            guess = predicted[reading if reading < len(predicted) else 0]
            if last is None or not np.array_equal(guess, last):
                values, last = _of_case(guess, host["true"][case], voxel, tolerances, measures, settings), guess
            for name, column in columns.items():
                column[case, reading] = values[name]
    return {name: torch.from_numpy(column) for name, column in columns.items()}


def _on_host(masks: HardMasks, spacing: Tensor | None) -> Mapping[str, np.ndarray]:
    tensors = {
        "predicted": masks.unflattened(masks.predicted),
        "true": masks.unflattened(masks.true),
        "possible": _possible_readings(masks),
        SPACING: torch.ones(len(masks.true), 3, dtype=torch.float32) if spacing is None else spacing,
    }
    arrays = {name: values.numpy() for name, values in tensors.items() if values.is_cpu}
    if remote := {name: values for name, values in tensors.items() if not values.is_cpu}:
        arrays |= HostBatch.of(Batch(remote)).columns
    return arrays


def _possible_readings(masks: HardMasks) -> Tensor:
    """(B, readings). Measuring a wrong one can take 100 times as long.

    Masks and probabilities have their background at 0, where logits end only by chance.
    """
    preds, readings = masks.preds, masks.form.readings
    if not masks.form.is_thresholded or preds.dtype is torch.bool or readings == 1:
        return torch.ones(len(preds), readings, dtype=torch.bool)
    low = masks.ranges["score_low"].flatten()
    only_logits = low < RESAMPLED_RANGE[0]
    if masks.kept is not None:  # the others were set to 0
        low = preds.amin(tuple(range(1, preds.ndim)))
    ends_at_0 = low == 0
    if preds[0].numel() > _LARGE:
        ends_at_0 |= (low > 0) & (low < _NEARLY_0)
    possible = (~only_logits)[:, None].repeat(1, readings)
    possible[:, AS_LOGITS] = only_logits | ~ends_at_0
    return possible


def _tolerances(
    settings: SegmentationSettings, classes: Mapping[int, str], measures: Sequence[str]
) -> dict[int, float]:
    """For each class that is scored."""
    given = settings.nsd_tolerance if "nsd" in measures else 0
    if isinstance(given, int | float):
        return dict.fromkeys(classes, given)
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
    return dict(zip(classes, found, strict=True))


def _of_case(
    pred: np.ndarray,
    true: np.ndarray,
    spacing: np.ndarray,
    tolerances: Mapping[int, float],
    measures: Sequence[str],
    settings: SegmentationSettings,
) -> dict[str, np.ndarray]:
    """From (K, *spatial) booleans or (1, *spatial) labels."""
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
    if surfaces := [name for name in measures if name in SURFACE_MEASURES]:
        rows = [row for each in maps for row in surface_measures(*each, surfaces, along_axes)]
    counts = []
    if len(surfaces) < len(measures):
        rules = math.prod(spacing), settings.lesion_overlap, settings.min_lesion_size, settings.lesion_sizes
        by_class = [each for guess, truth, labels in maps for each in lesion_measures(guess, truth, [*labels], *rules)]
        for row, (values, by_size) in zip(rows, by_class, strict=True):
            row |= values
            counts.append(by_size)
    return {MEASURED: np.array([[row[name] for name in measures] for row in rows]), LESIONS: np.array(counts)}
