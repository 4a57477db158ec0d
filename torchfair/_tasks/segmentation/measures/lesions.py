"""The lesions of one case: which of them match, and the measures that follow.

A lesion is a set of voxels of one class that are connected by faces, edges or corners.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from torchfair._tasks.segmentation.measures.edges import Canvas

LESION_MEASURES = ("lesion_recall", "lesion_precision", "lesion_f1", "lesion_dice")
N_TRUE, N_FOUND, N_PREDICTED = range(3)
"""The last axis of the counts by size."""

_IOU_STEPS = 10**6  # SciPy's sparse solver may cycle on weights that are not whole numbers
_ROUNDING = 1e-6  # a header holds its spacing in float32


def lesion_measures(
    pred: np.ndarray,
    true: np.ndarray,
    classes: Sequence[int],
    voxel: float,
    overlap: float,
    min_size: float,
    sizes: Sequence[float],
) -> Iterator[tuple[dict[str, float], np.ndarray]]:
    """Each class's measures, and its lesions counted by size as (2 + sizes, 3), from two label maps.

    Lesions are matched one to one, where their IoU is at least `overlap`. With 0, every lesion that shares a voxel with
    one of the other mask is found, or correct. Those under `min_size` match nothing, and are counted in the first row.
    `voxel` is the volume of one voxel.
    """
    canvas = Canvas(pred, true, classes, margin=[1] * true.ndim)
    rows_around = canvas.steps(np.array([(*offsets, 0) for offsets in product((-1, 0, 1), repeat=true.ndim - 1)]))
    pred, true = canvas.flatten(pred), canvas.flatten(true)
    changes = [np.flatnonzero(flat[1:] != flat[:-1]) + 1 for flat in (pred, true)]
    either = np.sort(np.concatenate(changes), kind="stable")
    shared = _runs(canvas, true, either, among=(pred[either] == true[either])[:-1])
    predicted_sizes, predicted_labels, predicted_ids = _components(_runs(canvas, pred, changes[0]), rows_around, shared)
    true_sizes, true_labels, true_ids = _components(_runs(canvas, true, changes[1]), rows_around, shared)

    pairs, pair_of_run = np.unique(true_ids * len(predicted_sizes) + predicted_ids, return_inverse=True)
    both = np.bincount(pair_of_run, shared.stop - shared.start)
    rows, columns = np.divmod(pairs, max(len(predicted_sizes), 1))
    iou = both / (true_sizes[rows] + predicted_sizes[columns] - both)
    smaller = np.minimum(true_sizes[rows], predicted_sizes[columns])
    allowed = (iou >= overlap) & _at_least(smaller * voxel, min_size)

    def by_size(voxels: np.ndarray) -> np.ndarray:
        volumes = voxels * voxel
        bins = 1 + _at_least(volumes[:, None], np.array(sizes)).sum(1)
        return np.bincount(bins * _at_least(volumes, min_size), minlength=len(sizes) + 2)

    for label in classes:
        possible = np.flatnonzero(allowed & (true_labels[rows] == label))
        matched = possible[_one_to_one(rows[possible], columns[possible], iou[possible])]
        hits = matched if overlap else possible
        found, correct = np.unique(rows[hits]), np.unique(columns[hits])
        sets = true_sizes[true_labels == label], true_sizes[found], predicted_sizes[predicted_labels == label]
        counts = np.stack([by_size(voxels) for voxels in sets], 1)
        yield _measures(counts, len(correct), 2 * iou[matched] / (1 + iou[matched])), counts


def _measures(counts: np.ndarray, correct: int, dice: np.ndarray) -> dict[str, float]:
    """`dice` has each matched pair's. NaN where the lesions that are large enough give nothing to divide by."""
    true, found, predicted = counts[1:].sum(0).tolist()
    if not true + predicted:
        return dict.fromkeys(LESION_MEASURES, math.nan)
    return {
        "lesion_recall": found / true if true else math.nan,
        "lesion_precision": correct / max(predicted, 1),
        "lesion_f1": 2 * found * correct / max(found * predicted + correct * true, 1),
        "lesion_dice": math.fsum(dice) / (true + predicted - len(dice)),
    }


def _at_least(volumes: np.ndarray, limit: float | np.ndarray) -> np.ndarray:
    return volumes >= limit * (1 - _ROUNDING)


class _Stretches(NamedTuple):
    """Where each unbroken stretch of a row starts and stops, ascending, as if each class had a canvas of its own."""

    start: np.ndarray
    stop: np.ndarray
    label: np.ndarray


def _runs(canvas: Canvas, flat: np.ndarray, changes: np.ndarray, among: np.ndarray | bool = True) -> _Stretches:
    """Of the canvas's classes, from one of `changes` to the next."""
    labels = flat[changes[:-1]]
    kept = np.flatnonzero(np.isin(labels, canvas.classes) & among)
    kept = kept[labels[kept].argsort(kind="stable")]
    offsets = labels[kept].astype(np.int64) * canvas.size
    return _Stretches(changes[kept] + offsets, changes[kept + 1] + offsets, labels[kept])


def _components(runs: _Stretches, rows_around: np.ndarray, shared: _Stretches) -> tuple[np.ndarray, ...]:
    """The number of voxels in each lesion, its class, and the lesion that each of the `shared` stretches is in.

    Joining runs is several times quicker than `ndimage.label`, which visits every voxel. Of two runs that touch, one is
    the first that the other touches in that row, so one link for each neighbouring row is enough.
    """
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    start, stop, label = runs
    if not len(start):
        return start, label, shared.start
    start_or_end = np.append(start, np.iinfo(np.int64).max)
    first = np.stack([stop.searchsorted(start + step) for step in rows_around], 1, dtype=np.int32)
    touches = start_or_end[first] <= stop[:, None] + rows_around
    links_before = np.append(0, touches.sum(1).cumsum()).astype(np.int32)
    graph = csr_array((np.ones(links_before[-1]), first[touches], links_before), shape=(len(start),) * 2)
    number, lesions = connected_components(graph, directed=False)
    labels = np.empty(number, label.dtype)
    labels[lesions] = label
    holders = lesions[np.searchsorted(start, shared.start, side="right") - 1].astype(np.int64)
    return np.bincount(lesions, stop - start), labels, holders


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
