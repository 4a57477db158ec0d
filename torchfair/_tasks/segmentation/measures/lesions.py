"""The lesions of one case and class: which of them match, and the measures that follow.

A lesion is a set of voxels that are connected by faces, edges or corners.
"""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from torchfair._tasks.segmentation.measures.edges import bounding_box

LESION_MEASURES = ("lesion_recall", "lesion_precision", "lesion_f1", "lesion_dice")
N_TRUE, N_FOUND, N_PREDICTED = range(3)
"""The last axis of `Lesions.by_size`."""

_IOU_STEPS = 10**6  # SciPy's sparse solver may cycle on weights that are not whole numbers
_ROUNDING = 1e-6  # a header holds its spacing in float32


class Lesions(NamedTuple):
    """Volumes are in the spacing's unit."""

    true_volumes: np.ndarray
    predicted_volumes: np.ndarray
    found: np.ndarray  # for each true lesion
    correct: np.ndarray  # for each predicted one
    dice: np.ndarray  # for each matched pair
    min_size: float

    def measures(self) -> dict[str, float]:
        """NaN where the lesions that are large enough give nothing to divide by."""
        true, predicted = (int(_at_least(each, self.min_size).sum()) for each in self[:2])
        if not true + predicted:
            return dict.fromkeys(LESION_MEASURES, math.nan)
        found, correct = int(self.found.sum()), int(self.correct.sum())
        return {
            "lesion_recall": found / true if true else math.nan,
            "lesion_precision": correct / max(predicted, 1),
            "lesion_f1": 2 * found * correct / max(found * predicted + correct * true, 1),
            "lesion_dice": math.fsum(self.dice) / (true + predicted - len(self.dice)),
        }

    def by_size(self, edges: Sequence[float]) -> np.ndarray:
        """(2 + edges, 3) counts. The first row has the lesions under `min_size`, and the others the rest by size."""

        def count(volumes: np.ndarray) -> np.ndarray:
            rows = 1 + _at_least(volumes[:, None], np.array(edges)).sum(1)
            return np.bincount(rows * _at_least(volumes, self.min_size), minlength=len(edges) + 2)

        sets = self.true_volumes, self.true_volumes[self.found], self.predicted_volumes
        return np.stack([count(volumes) for volumes in sets], 1)


def match_lesions(pred: np.ndarray, true: np.ndarray, voxel: float, overlap: float, min_size: float) -> Lesions:
    """Match the lesions of two boolean masks one to one, where their IoU is at least `overlap`.

    With an `overlap` of 0, every lesion that shares a voxel with one of the other mask is found, or correct.
    `voxel` is the volume of one voxel. Lesions under `min_size` match nothing.
    """
    box = tuple(bounding_box(pred, true))
    pred, true = _padded(pred[box]), _padded(true[box])
    shared = _runs(pred & true)
    true_sizes, true_ids = _components(true, shared.start)
    predicted_sizes, predicted_ids = _components(pred, shared.start)

    pairs, pair_of_run = np.unique(true_ids * len(predicted_sizes) + predicted_ids, return_inverse=True)
    both = np.bincount(pair_of_run, shared.stop - shared.start)
    rows, columns = np.divmod(pairs, max(len(predicted_sizes), 1))
    iou = both / (true_sizes[rows] + predicted_sizes[columns] - both)
    smaller = np.minimum(true_sizes[rows], predicted_sizes[columns])
    allowed = (iou >= overlap) & _at_least(smaller * voxel, min_size)
    rows, columns, iou = rows[allowed], columns[allowed], iou[allowed]

    matched = _one_to_one(rows, columns, iou)
    if overlap:
        rows, columns = rows[matched], columns[matched]
    found, correct = np.zeros(len(true_sizes), bool), np.zeros(len(predicted_sizes), bool)
    found[rows], correct[columns] = True, True
    dice = 2 * iou[matched] / (1 + iou[matched])
    return Lesions(true_sizes * voxel, predicted_sizes * voxel, found, correct, dice, min_size)


def _at_least(volumes: np.ndarray, limit: float | np.ndarray) -> np.ndarray:
    return volumes >= limit * (1 - _ROUNDING)


class _Stretches(NamedTuple):
    """The flat positions at which each unbroken stretch of a row starts and stops, ascending."""

    start: np.ndarray
    stop: np.ndarray


def _padded(mask: np.ndarray) -> np.ndarray:
    """With a margin, so that no run wraps around. Always row-major, so that ties fall alike for a file and a tensor."""
    padded = np.zeros(np.add(mask.shape, 2), bool)
    padded[(slice(1, -1),) * mask.ndim] = mask
    return padded


def _runs(padded: np.ndarray) -> _Stretches:
    flat = padded.ravel()
    changes = np.flatnonzero(flat[1:] != flat[:-1]) + 1
    return _Stretches(changes[::2], changes[1::2])


def _components(padded: np.ndarray, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The number of voxels in each lesion, and the lesion at each of some flat positions.

    Joining runs is several times quicker than `ndimage.label`, which visits every voxel. Of two runs that touch, one is
    the first that the other touches in that row, so one link for each neighbouring row is enough.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    start, stop = _runs(padded)
    if not len(start):
        return start, positions
    links = []
    for offsets in product((-1, 0, 1), repeat=padded.ndim - 1):
        step = int(np.dot(offsets, padded.strides[:-1]))
        first = np.searchsorted(stop, start + step)
        touching = np.flatnonzero(np.append(start, 2 * padded.size)[first] <= stop + step)
        links.append((touching, first[touching]))
    sources, destinations = np.concatenate(links, axis=1)
    graph = coo_array((np.ones(len(sources), bool), (sources, destinations)), shape=(len(start),) * 2)
    lesions = connected_components(graph, directed=False)[1].astype(np.int64)
    return np.bincount(lesions, stop - start), lesions[np.searchsorted(start, positions, side="right") - 1]


def _one_to_one(rows: np.ndarray, columns: np.ndarray, iou: np.ndarray) -> np.ndarray:
    """Which of these pairs to keep: those with the largest sum of 1 + IoU, as in the PI-CAI challenge."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    kept = (np.bincount(rows)[rows] == 1) & (np.bincount(columns)[columns] == 1)
    contested = np.flatnonzero(~kept)
    if not len(contested):
        return kept
    rows, columns = (np.unique(ids[contested], return_inverse=True)[1].astype(np.int32) for ids in (rows, columns))
    # Every row must be matched, so each gets a column of its own that stands for no match.
    own = np.arange(rows.max() + 1, dtype=np.int32)
    gains = np.append(((1 + iou[contested]) * _IOU_STEPS).round(), np.zeros(len(own)))
    graph = csr_array((3 * _IOU_STEPS - gains, (np.append(rows, own), np.append(columns, own + columns.max() + 1))))
    chosen = min_weight_full_bipartite_matching(graph)[1]
    kept[contested] = chosen[rows] == columns
    return kept
