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
        pred, true: label maps of one shape, in any memory order. A boolean mask has the classes 0 and 1.
        classes: the labels that are wanted.
        margin: how many voxels to leave around the maps on each axis, so that no step wraps around.
        row_major: whether positions must not depend on the memory order, which is quicker to follow.
    """

    def __init__(
        self, pred: np.ndarray, true: np.ndarray, classes: Sequence[int], margin: Sequence[int], row_major: bool = False
    ) -> None:
        self.classes = classes
        if 0 in classes:
            self._blank, box = max(classes) + 1, [slice(0, size) for size in true.shape]
        else:
            self._blank, box = 0, _bounding_box(pred, true)
        self._axes = np.arange(true.ndim) if row_major else _memory_order(true)
        self._box = tuple(box[axis] for axis in self._axes)
        self._margin = np.asarray(margin)[self._axes]
        self._shape = np.array([axis.stop - axis.start for axis in self._box]) + 2 * self._margin
        self.size = int(self._shape.prod())

    def steps(self, offsets: np.ndarray) -> np.ndarray:
        """(n, axes) offsets in voxels -> (n,) steps between positions."""
        strides = self.size // self._shape.cumprod()
        return offsets[:, self._axes] @ strides

    def coordinates(self, positions: np.ndarray) -> np.ndarray:
        """(n,) positions -> (n, axes) voxel coordinates, from the corner of the canvas."""
        along = np.unravel_index(positions, tuple(self._shape))
        return np.stack([along[axis] for axis in np.argsort(self._axes)], axis=1)

    def flatten(self, labels: np.ndarray) -> np.ndarray:
        """One of the two maps as a vector, in the narrowest dtype that holds it."""
        cropped = labels.transpose(self._axes)[self._box]
        extremes = [self._blank]
        if cropped.dtype not in (np.bool_, np.uint8):
            extremes += [int(cropped.min(initial=0)), int(cropped.max(initial=0))]
        flat = np.full(self._shape, self._blank, np.result_type(*map(np.min_scalar_type, extremes)))
        flat[tuple(slice(width, -width) for width in self._margin)] = cropped
        return flat.ravel()

    def edges(self, flat: np.ndarray, steps: Sequence[int]) -> dict[int, np.ndarray]:
        """For each class, the ascending positions of its voxels that have another label at any of `steps`."""
        dtype = np.promote_types(np.int32, np.min_scalar_type(-self.size))
        pieces = {label: [np.empty(0, dtype)] for label in self.classes}
        first, end = max(0, -min(steps)), self.size - max(0, *steps)
        for start in range(first, end, _VOXELS_PER_PASS):
            stop = min(start + _VOXELS_PER_PASS, end)
            here = flat[start:stop]
            at_edge = np.zeros(len(here), bool)
            for step in steps:
                at_edge |= here != flat[start + step : stop + step]
            at_edge &= here != self._blank
            found = np.flatnonzero(at_edge)
            for label, positions in _by_label(here[found], found.astype(dtype) + start).items():
                if label in pieces:
                    pieces[label].append(positions)
        return {label: np.concatenate(pieces.pop(label)) for label in list(pieces)}


def _memory_order(labels: np.ndarray) -> np.ndarray:
    """The axes from the outermost in memory to the innermost. NIfTI volumes are column-major."""
    return np.argsort(-np.abs(labels.strides), kind="stable")


def _extent(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where the positive labels start and stop on each axis. With none, they start at the end and stop at 0."""
    starts, stops = np.array(labels.shape), np.zeros(labels.ndim, int)
    axes = _memory_order(labels)
    rest = labels.transpose(axes)
    for axis in axes:
        planes = np.flatnonzero(rest.max(tuple(range(1, rest.ndim))) > 0)
        if not len(planes):
            break
        starts[axis], stops[axis] = planes[0], planes[-1] + 1
        rest = rest[starts[axis] : stops[axis]].max(0)
    return starts, stops


def _bounding_box(pred: np.ndarray, true: np.ndarray) -> list[slice]:
    """Around the positive labels of both."""
    starts, stops = zip(_extent(pred), _extent(true), strict=True)
    return [slice(min(start, stop), stop) for start, stop in zip(np.minimum(*starts), np.maximum(*stops), strict=True)]


def _by_label(labels: np.ndarray, positions: np.ndarray) -> dict[int, np.ndarray]:
    if not len(labels):
        return {}
    order = np.argsort(labels, kind="stable")
    labels = labels[order]
    starts = np.flatnonzero(labels[1:] != labels[:-1]) + 1
    return dict(zip(labels[np.append(0, starts)].tolist(), np.split(positions[order], starts), strict=True))
