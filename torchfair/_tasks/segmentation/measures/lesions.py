"""The lesions of one case: which of them match, and the measures that follow.

A lesion is a set of voxels of one class that are connected by faces, edges or corners.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import product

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
    pred, true = canvas.flatten(pred), canvas.flatten(true)
    # Both maps are cut wherever either changes, so that each run lies within one lesion of each, or in none.
    cuts = np.flatnonzero((pred[1:] != pred[:-1]) | (true[1:] != true[:-1])) + 1
    pred, true, lengths = pred[cuts[:-1]], true[cuts[:-1]], np.diff(cuts)
    predicted_ids, predicted_sizes, predicted_labels = _lesions(canvas, cuts, pred)
    true_ids, true_sizes, true_labels = _lesions(canvas, cuts, true)

    shared = (pred == true) & (true_ids >= 0)
    pairs, pair_of_run = np.unique(true_ids[shared] * len(predicted_sizes) + predicted_ids[shared], return_inverse=True)
    both = np.bincount(pair_of_run, lengths[shared])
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


def _lesions(canvas: Canvas, cuts: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From the label of each run between two cuts: its lesion or -1, and each lesion's size and label.

    Joining runs is several times quicker than `ndimage.label`, which visits every voxel. Of two runs that touch, one is
    the first that the other touches in that row, so one link for each neighbouring row is enough.
    """
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    ids, runs = np.full(len(labels), -1), np.flatnonzero(np.isin(labels, canvas.classes))
    if not len(runs):
        return ids, runs, runs
    runs = runs[labels[runs].argsort(kind="stable")]
    offsets = labels[runs].astype(np.int64) * canvas.size  # as if each class had a canvas of its own
    start, stop = cuts[runs] + offsets, cuts[runs + 1] + offsets
    rows_around = canvas.steps(np.array([(*row, 0) for row in product((-1, 0, 1), repeat=len(canvas.shape) - 1)]))
    first = np.stack([stop.searchsorted(start + step) for step in rows_around], 1, dtype=np.int32)
    touches = np.append(start, np.iinfo(np.int64).max)[first] <= stop[:, None] + rows_around
    links_before = np.append(0, touches.sum(1).cumsum()).astype(np.int32)
    graph = csr_array((np.ones(links_before[-1]), first[touches], links_before), shape=(len(runs),) * 2)
    number, ids[runs] = connected_components(graph, directed=False)
    of_lesions = np.empty(number, labels.dtype)
    of_lesions[ids[runs]] = labels[runs]
    return ids, np.bincount(ids[runs], stop - start), of_lesions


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
