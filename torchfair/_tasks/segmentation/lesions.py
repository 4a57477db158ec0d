"""The counts behind lesion recall and precision for one case.

A lesion is a component of one class, connected by faces, edges or corners. Components are built from runs of voxels
along a row, so the time follows the number of runs however many classes there are.
"""

from collections.abc import Collection, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from torchfair._tasks.segmentation.edges import Canvas, import_scipy

LESION_MEASURES = ("lesion_recall", "lesion_precision")


class _Runs(NamedTuple):
    """The positions of each run's first and last voxel, ascending."""

    first: np.ndarray
    last: np.ndarray


def lesion_counts(
    pred: np.ndarray, true: np.ndarray, classes: Sequence[int], measures: Collection[str]
) -> dict[str, np.ndarray]:
    """For each wanted measure, a (classes, 2) int64 array: the lesions that the other mask overlaps, and all lesions.

    "lesion_recall" counts the lesions of `true`, and "lesion_precision" those of `pred`.

    Args:
        pred, true: label maps of one shape, 2D or 3D, in any memory order. A boolean mask has the classes 0 and 1.
        classes: the labels to measure.
        measures: any of "lesion_recall" and "lesion_precision".
    """
    import_scipy()  # not only for the first case that has a lesion
    canvas = Canvas(pred, true, classes, margin=[1] * true.ndim)
    neighbours = np.sort(canvas.steps(np.array(list(product((-1, 0, 1), repeat=true.ndim)))))
    rows = neighbours[1::3]  # a row has three neighbours side by side
    predicted, actual = _runs(canvas, pred), _runs(canvas, true)
    sides = {"lesion_recall": (actual, predicted), "lesion_precision": (predicted, actual)}
    counts = {}
    for name in measures:
        own, other = sides[name]
        counts[name] = np.zeros((len(classes), 2), np.int64)
        for index, label in enumerate(classes):
            counts[name][index] = _count(own[label], other[label], rows[rows != 0].tolist())
    return counts


def _runs(canvas: Canvas, labels: np.ndarray) -> dict[int, _Runs]:
    flat = canvas.flatten(labels)
    first, last = canvas.edges(flat, [-1]), canvas.edges(flat, [1])
    return {label: _Runs(first[label], last[label]) for label in first}


def _count(runs: _Runs, other: _Runs, row_steps: list[int]) -> tuple[int, int]:
    if not len(runs.first):
        return 0, 0
    lesions, lesion_of_run = _components(runs, row_steps)
    overlapped, _ = _first_overlaps(runs, other)
    return len(np.unique(lesion_of_run[overlapped])), lesions


def _components(runs: _Runs, row_steps: list[int]) -> tuple[int, np.ndarray]:
    """How many components there are, and which one each run is in.

    Of two runs that meet, one is the first that the other meets in that row, so one link for each row is enough.
    """
    if not row_steps:  # a signal has one row
        return len(runs.first), np.arange(len(runs.first))
    sparse = import_scipy().sparse
    links = [
        _first_overlaps(_Runs(runs.first + step - 1, runs.last + step + 1), runs)  # one voxel wider, for the corners
        for step in row_steps
    ]
    sources, destinations = np.concatenate(links, axis=1)
    graph = sparse.coo_array((np.ones(len(sources), bool), (sources, destinations)), shape=(len(runs.first),) * 2)
    return sparse.csgraph.connected_components(graph, directed=False)


def _first_overlaps(runs: _Runs, other: _Runs) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the runs that overlap any of `other`, and for each the index of the first that it overlaps."""
    candidates = np.searchsorted(other.last, runs.first)
    overlapping = np.flatnonzero(candidates < np.searchsorted(other.first, runs.last, side="right"))
    return overlapping, candidates[overlapping]
