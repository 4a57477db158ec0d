"""Label maps -> the voxels at the edge of each class, for all classes in one pass.

Both maps of a case are cropped to what they hold, given a margin and flattened. A voxel is then one number, its
position, and its neighbour in a given direction is that number plus a fixed step.
"""

from collections.abc import Sequence

import numpy as np

_VOXELS_PER_PASS = 2**19  # what a CPU's cache holds


class Canvas:
    """Where the voxels of one case lie once its maps are flattened.

    Args:
        pred, true: label maps of one shape, quickest if row-major. A boolean mask has the classes 0 and 1.
        classes: the labels that are wanted.
        margin: how many voxels to leave around the maps on each axis, so that no step wraps around.
    """

    def __init__(self, pred: np.ndarray, true: np.ndarray, classes: Sequence[int], margin: Sequence[int]) -> None:
        self.classes, self._margin = classes, margin
        if 0 in classes:
            self._blank, self._box = max(classes) + 1, tuple(slice(0, size) for size in true.shape)
        else:
            self._blank, self._box = 0, _bounding_box(pred, true)
        self.shape = np.add(true[self._box].shape, np.multiply(margin, 2))
        self.size = int(self.shape.prod())

    def steps(self, offsets: np.ndarray) -> np.ndarray:
        """(n, axes) offsets in voxels -> (n,) steps between positions."""
        return offsets @ (self.size // self.shape.cumprod())

    def flatten(self, labels: np.ndarray) -> np.ndarray:
        """One of the two maps as a vector, in the narrowest dtype that holds it."""
        cropped, extremes = labels[self._box], [self._blank]
        if cropped.dtype not in (np.bool_, np.uint8):
            extremes += [int(cropped.min(initial=0)), int(cropped.max(initial=0))]
        flat = np.full(self.shape, self._blank, np.result_type(*map(np.min_scalar_type, extremes)))
        flat[tuple(slice(width, -width) for width in self._margin)] = cropped
        return flat.ravel()

    def edges(self, flat: np.ndarray) -> dict[int, np.ndarray]:
        """For each class, the ascending positions of its voxels that have a face on another label."""
        steps = self.steps(np.eye(len(self.shape), dtype=int)).tolist()
        dtype = np.promote_types(np.int32, np.min_scalar_type(-self.size))
        found, end = [np.empty(0, dtype)], self.size - max(steps)
        for start in range(max(steps), end, _VOXELS_PER_PASS):
            stop = min(start + _VOXELS_PER_PASS, end)
            here = flat[start:stop]
            at_edge = np.zeros(len(here), bool)
            for step in steps:
                differs = flat[start - step : stop] != flat[start : stop + step]
                at_edge |= differs[:-step]
                at_edge |= differs[step:]
            at_edge &= here != self._blank
            found.append(np.flatnonzero(at_edge).astype(dtype) + start)
        positions = np.concatenate(found)
        positions = positions[flat[positions].argsort(kind="stable")]
        starts, stops = flat[positions].searchsorted([self.classes, np.add(self.classes, 1)])
        return {label: positions[start:stop] for label, start, stop in zip(self.classes, starts, stops, strict=True)}


def _bounding_box(pred: np.ndarray, true: np.ndarray) -> tuple[slice, ...]:
    """Around the positive labels of both. Each axis is cropped, and then projected away."""
    others = tuple(range(1, true.ndim))
    planes = np.flatnonzero((pred.max(others) > 0) | (true.max(others) > 0))
    if not len(planes):
        return (slice(0, 0),) * true.ndim
    kept = slice(planes[0], planes[-1] + 1)
    if not others:
        return (kept,)
    return (kept, *_bounding_box(pred[kept].max(0), true[kept].max(0)))
