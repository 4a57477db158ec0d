"""The measures that need a case's whole masks: surfaces and lesions. They are taken on the host.

Both columns begin with the axes (B, readings, scored classes), so that `compute` can choose the reading as it does for
the counts. "measured" then has a value for each measure, and "lesions" the counts of `Lesions.by_size`.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchfair._data.batch import SPACING, Batch
from torchfair._data.host import HostBatch
from torchfair._errors import listed
from torchfair._tasks.segmentation.masks.spacing import usable_or_ones
from torchfair._tasks.segmentation.measures.lesions import LESION_MEASURES, N_PREDICTED, N_TRUE, match_lesions
from torchfair._tasks.segmentation.measures.surfaces import SURFACE_MEASURES, surface_measures
from torchfair._tasks.segmentation.options import SegmentationSettings

MEASURED, LESIONS = "measured", "lesions"
COLUMNS = (MEASURED, LESIONS)
NOT_MEASURED = -1
"""For a reading that the sample's own values rule out. `compute` raises if it is chosen after all."""


class _Request(NamedTuple):
    classes: list[int]
    measures: Sequence[str]
    tolerances: list[float]
    settings: SegmentationSettings


def measure_whole_masks(
    predicted: Sequence[Tensor],
    true: Tensor,
    classes: Mapping[int, str],
    spacing: Tensor | None,
    settings: SegmentationSettings,
    measures: Sequence[str],
    possible: Tensor | None = None,
) -> dict[str, Tensor]:
    """The columns of one batch. An accelerator is waited for once.

    Args:
        predicted: a batch of masks for each reading.
        true: (B, K, *spatial) booleans with class k in channel k, or (B, 1, *spatial) labels.
        classes: the names of those to measure.
        spacing: (B, 3) the size of a voxel, with NaN where it is unknown.
        possible: (B, readings), false for a reading that need not be measured. A wrong one can take 100 times as long.
    """
    request = _Request(list(classes), measures, _tolerances(settings, classes, measures), settings)
    given = {"true": true, SPACING: spacing, "possible": possible} | {str(k): mask for k, mask in enumerate(predicted)}
    host = _on_host({name: values for name, values in given.items() if values is not None})
    shape = len(true), len(predicted)
    sizes = usable_or_ones(host.get(SPACING, np.ones((len(true), 3))))
    wanted = host.get("possible", np.ones(shape, bool))

    columns = {name: np.full(shape + blank.shape, NOT_MEASURED, blank.dtype) for name, blank in _blank(request).items()}
    for case, truth in enumerate(host["true"]):
        done: list[tuple[np.ndarray, dict[str, np.ndarray]]] = []
        for reading in np.flatnonzero(wanted[case]):
            guess = host[str(reading)][case]
            values = next((values for other, values in done if np.array_equal(other, guess)), None)
            if values is None:
                values = _of_case(guess, truth, sizes[case], request)
                done.append((guess, values))
            for name, column in columns.items():
                column[case, reading] = values[name]
    return {name: torch.from_numpy(column) for name, column in columns.items()}


def empty_masks(
    measure: str, columns: Mapping[str, np.ndarray], empty: np.ndarray, unpredicted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Where a measure takes the true and the predicted mask for empty: `min_lesion_size` may leave out all of one."""
    if measure not in LESION_MEASURES or LESIONS not in columns:
        return empty, unpredicted
    kept = columns[LESIONS][..., 1:, :].sum(-2)  # negative in a state of version 2
    return empty | (kept[..., N_TRUE] == 0), unpredicted | (kept[..., N_PREDICTED] == 0)


def _on_host(tensors: Mapping[str, Tensor]) -> dict[str, np.ndarray]:
    arrays = {name: values.numpy() for name, values in tensors.items() if values.is_cpu}
    if remote := {name: values for name, values in tensors.items() if name not in arrays}:
        arrays |= HostBatch.of(Batch(remote)).columns
    return arrays


def _tolerances(settings: SegmentationSettings, classes: Mapping[int, str], measures: Sequence[str]) -> list[float]:
    given = settings.nsd_tolerance
    if "nsd" not in measures:
        return [0] * len(classes)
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


def _blank(request: _Request) -> dict[str, np.ndarray]:
    """Room for one case."""
    count = len(request.classes)
    columns: dict[str, np.ndarray] = {MEASURED: np.empty((count, len(request.measures)))}
    if set(request.measures) & set(LESION_MEASURES):
        columns[LESIONS] = np.empty((count, len(request.settings.lesion_sizes) + 2, 3), np.int32)
    return columns


def _of_case(pred: np.ndarray, true: np.ndarray, spacing: np.ndarray, request: _Request) -> dict[str, np.ndarray]:
    """From (channels, *spatial) masks."""
    voxel = math.prod(spacing)
    # Along an axis of length 1 every voxel would be at the boundary, so such a volume is a picture.
    size = np.array(true.shape[1:])
    kept = size > 1
    kept[-1] |= not kept.any()
    pred, true = pred.reshape(-1, *size[kept]), true.reshape(-1, *size[kept])
    along_axes = np.append(spacing, np.ones(len(size)))[: len(size)]

    columns, settings = _blank(request), request.settings
    found = _surfaces(pred, true, along_axes[kept].tolist(), request)
    if LESIONS in columns:
        by_class = []
        for position, label in enumerate(request.classes):
            masks = _one_class(pred, label), _one_class(true, label)
            lesions = match_lesions(*masks, voxel, settings.lesion_overlap, settings.min_lesion_size)
            columns[LESIONS][position] = lesions.by_size(settings.lesion_sizes)
            by_class.append(lesions.measures())
        found |= {name: np.array([values[name] for values in by_class]) for name in LESION_MEASURES}
    return columns | {MEASURED: np.stack([found[name] for name in request.measures], 1)}


def _one_class(masks: np.ndarray, label: int) -> np.ndarray:
    if masks.dtype == bool:
        return masks[label]
    return masks[0] == label


def _surfaces(pred: np.ndarray, true: np.ndarray, spacing: list[float], request: _Request) -> dict[str, np.ndarray]:
    measures = [name for name in request.measures if name in SURFACE_MEASURES]
    if not measures:
        return {}
    if true.dtype != bool:
        return surface_measures(pred[0], true[0], request.classes, measures, spacing, request.tolerances)
    channels = [
        surface_measures(pred[channel], true[channel], [1], measures, spacing, [tolerance])
        for channel, tolerance in zip(request.classes, request.tolerances, strict=True)
    ]
    return {name: np.concatenate([values[name] for values in channels]) for name in measures}
