"""HD95, ASSD and NSD of one case, from the distances between the boundaries of its two masks.

A boundary voxel has a face on another label or on the outside of the volume. Most of them lie close to the other
boundary, so their distance is found by looking at their neighbours, nearest first. A k-d tree finds the rest, and
only if a wanted measure depends on them.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

import numpy as np

from torchfair._tasks.segmentation.measures.edges import Canvas

SURFACE_MEASURES = ("hd95", "assd", "nsd")

_NEIGHBOURS = 400  # looking at this many costs about as much as a query of the tree
_REACH = 8  # in voxels along an axis


def surface_measures(
    pred: np.ndarray,
    true: np.ndarray,
    tolerances: Mapping[int, float],
    measures: Collection[str],
    spacing: Sequence[float],
) -> list[dict[str, float]]:
    """Of two label maps in any memory order, for each label of `tolerances`. A boolean mask has the labels 0 and 1.

    A class that is in neither mask has NaN. Where it is in only one, NSD is 0, and HD95 and ASSD are the volume's
    diagonal.
    """
    axes = np.argsort(-np.abs(true.strides), kind="stable")  # in memory order, as no measure depends on theirs
    search = _Search(pred.transpose(axes), true.transpose(axes), list(tolerances), tuple(spacing[k] for k in axes))
    diagonal = math.hypot(*np.multiply(true.shape, spacing))
    rows = []
    for label, tolerance in tolerances.items():
        predicted, actual = search.predicted[label], search.true[label]
        if len(predicted) and len(actual):
            # Distances are float32, as in MONAI, so that 3 voxels of 0.1 mm are within 0.3 mm.
            rows.append(_measure(search, predicted, actual, measures, np.float32(tolerance)))
        elif len(predicted) or len(actual):
            rows.append({"hd95": diagonal, "assd": diagonal, "nsd": 0.0})
        else:
            rows.append(dict.fromkeys(SURFACE_MEASURES, math.nan))
    return rows


def _measure(
    search: "_Search", predicted: np.ndarray, true: np.ndarray, measures: Collection[str], tolerance: np.float32
) -> dict[str, float]:
    both_ways = [
        search.distances(origins, targets, _needed(len(origins), measures), tolerance)
        for origins, targets in ((predicted, true), (true, predicted))
    ]
    voxels = len(predicted) + len(true)
    row = {}
    if "hd95" in measures:
        row["hd95"] = max(_percentile_95(distances) for distances in both_ways)
    if "assd" in measures:
        row["assd"] = sum(float(distances.sum(dtype=np.float64)) for distances in both_ways) / voxels
    if "nsd" in measures:
        row["nsd"] = sum(np.count_nonzero(distances <= tolerance) for distances in both_ways) / voxels
    return row


def _needed(voxels: int, measures: Collection[str]) -> int:
    """How many of a boundary's distances, from the smallest up, the measures depend on."""
    if "assd" in measures:
        return voxels
    if "hd95" in measures:
        return math.ceil(_rank_95(voxels)) + 1
    return 0


def _rank_95(count: int) -> float:
    """Where the 95th percentile lies. MONAI finds it in float32, which can move HD95 in its fifth digit."""
    return float(np.float32(0.95) * np.float32(count - 1))


def _percentile_95(ascending: np.ndarray) -> float:
    rank = _rank_95(len(ascending))
    below, above = float(ascending[math.floor(rank)]), float(ascending[math.ceil(rank)])
    return below + (above - below) * (rank % 1)


@lru_cache(maxsize=64)
def _neighbours(spacing: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The offsets of a voxel's nearest neighbours and their distances, ascending. None that is nearer is left out."""
    axes = len(spacing)
    offsets = np.indices((2 * _REACH + 1,) * axes).reshape(axes, -1).T - _REACH
    distances = np.linalg.norm(offsets * spacing, axis=1).astype(np.float32)
    nearest = np.argsort(distances)[:_NEIGHBOURS]
    radius = min(distances[nearest[-1]], np.float32(_REACH * min(spacing)))
    nearest = nearest[distances[nearest] < radius]
    return offsets[nearest], distances[nearest]


class _Search:
    """The boundaries of one case, as positions for each class, and the distances between them."""

    def __init__(self, pred: np.ndarray, true: np.ndarray, classes: Sequence[int], spacing: tuple[float, ...]) -> None:
        offsets, distances = _neighbours(spacing)
        self._spacing = spacing
        self._canvas = canvas = Canvas(pred, true, classes, margin=np.abs(offsets).max(0, initial=1))
        self.predicted, self.true = canvas.edges(canvas.flatten(pred)), canvas.edges(canvas.flatten(true))

        # A shell is all the neighbours at one distance. Steps count from the lowest, so that each is a view of marks.
        steps = canvas.steps(offsets)
        self._lowest_step = steps.min()
        self._radii, starts = np.unique(distances, return_index=True)
        self._shells = [shell.tolist() for shell in np.split(steps - self._lowest_step, starts[1:])]
        self._marks = np.zeros(canvas.size, bool)

    def distances(self, origins: np.ndarray, targets: np.ndarray, needed: int, tolerance: np.float32) -> np.ndarray:
        """The distance from each origin to its nearest target, ascending.

        The smallest `needed` and all within `tolerance` are exact. The others may be infinite.
        """
        distances = np.full(len(origins), np.inf, np.float32)
        left, settled = np.add(origins, self._lowest_step, dtype=np.intp), 0  # or each `take` would convert them
        self._marks[targets] = True
        for radius, shell in zip(self._radii, self._shells, strict=True):
            if not len(left) or (settled >= needed and radius > tolerance):
                break
            found = np.zeros(len(left), bool)
            for step in shell:
                found |= self._marks[step:].take(left)
            left = left[~found]
            distances[settled : len(origins) - len(left)] = radius
            settled = len(origins) - len(left)
        else:
            distances[settled:] = self._by_tree(left - self._lowest_step, targets)
        self._marks[targets] = False
        return distances

    def _by_tree(self, origins: np.ndarray, targets: np.ndarray) -> np.ndarray:
        from scipy.spatial import KDTree

        shape = tuple(self._canvas.shape)
        origins, targets = (
            np.stack(np.unravel_index(voxels, shape), 1) * self._spacing for voxels in (origins, targets)
        )
        tree = KDTree(targets, leafsize=64, balanced_tree=False, compact_nodes=False)
        return np.sort(tree.query(origins)[0])
