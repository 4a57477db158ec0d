"""Where voxels lie in the scanner's space: bringing two masks onto one grid, and the size of a voxel."""

from itertools import product
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

_TOLERANCE = 0.2  # voxels: above the rounding of a header, below the half voxel of a resampling mistake


class Turn(NamedTuple):
    """A new order of the last three axes, and then which of them to reverse."""

    axes: tuple[int, ...]
    flips: tuple[int, ...]

    def of(self, values: Tensor) -> Tensor:
        if self == _NO_TURN:
            return values
        first = values.ndim - 3
        turned = values.permute(*range(first), *(first + axis for axis in self.axes))
        if not self.flips:
            return turned
        return turned.flip([first + axis for axis in self.flips])


_NO_TURN = Turn((0, 1, 2), ())


def _turn(affine: np.ndarray, grid: np.ndarray) -> Turn:
    """The turn that brings the axes of `affine` nearest to those of `grid`."""
    if not all(np.isfinite(matrix).all() and np.linalg.det(matrix) for matrix in (affine, grid)):
        raise ValueError("An affine is singular or not finite. Save each mask with the affine of its scan.")
    to_own = np.linalg.solve(affine, grid)[:3, :3]
    axes = np.abs(to_own).argmax(0)
    return Turn(tuple(axes.tolist()), tuple(np.flatnonzero(to_own[axes, range(3)] < 0).tolist()))


def _coincide(turn: Turn, preds: Tensor, affine: np.ndarray, target: Tensor, grid: np.ndarray) -> bool:
    """Whether each turned voxel of `preds` lies where the target's voxel of the same index does."""
    axes, size = list(turn.axes), np.array(target.shape[-3:])
    if min(preds.ndim, target.ndim) < 3 or len(set(axes)) < 3 or (np.array(preds.shape[-3:])[axes] != size).any():
        return False
    corners = np.array(list(product(*((0, length - 1) for length in size))))
    expected = np.where(np.isin(range(3), turn.flips), size - 1 - corners, corners)
    to_own = np.linalg.solve(affine, grid)  # a voxel of the target -> the same place in `preds`
    found = (corners @ to_own[:3, :3].T + to_own[:3, 3])[:, axes]
    return bool(np.abs(found - expected).max() <= _TOLERANCE)


def turn_onto(preds: Tensor, affine: np.ndarray, target: Tensor, grid: np.ndarray) -> Turn | None:
    """The turn that puts each voxel of `preds` on one of the target's; None where they are on different grids."""
    if np.array_equal(affine, grid) and preds.shape[-3:] == target.shape[-3:]:
        return _NO_TURN
    turn = _turn(affine, grid)
    if not _coincide(turn, preds, affine, target, grid):
        return None
    return turn._replace(flips=tuple(axis for axis in turn.flips if target.shape[axis - 3] > 1))


def affines_of(masks: Any, count: int) -> np.ndarray | None:
    """(count, 4, 4) for a MONAI MetaTensor. Its affine stays on the host, wherever its voxels are."""
    affine = getattr(masks, "affine", None)
    if not isinstance(affine, Tensor) or affine.ndim not in (2, 3):
        return None
    given = affine.detach().cpu().double().numpy().reshape(-1, *affine.shape[-2:])
    if len(given) not in (1, count):
        return None
    axes = min(3, given.shape[-1] - 1)
    affines = np.tile(np.eye(4), (count, 1, 1))
    affines[:, :axes, :axes], affines[:, :axes, 3] = given[:, :axes, :axes], given[:, :axes, -1]
    return affines


def is_default(affine: np.ndarray) -> bool:
    """MONAI gives the identity to a tensor whose place it does not know."""
    return np.array_equal(affine, np.eye(4))


def oriented(preds: Tensor, affines: np.ndarray, target: Tensor, grids: np.ndarray) -> Tensor:
    """A batch of MetaTensors, each in the orientation of its target.

    Transforms leave an image and its label with affines that differ a little, so only the orientation is compared.
    """
    if np.array_equal(affines, grids):
        return preds
    turns = [_turn_in_memory(*pair) for pair in zip(preds, affines, target, grids, strict=True)]
    if len(set(turns)) == 1:
        return turns[0].of(preds)
    return torch.stack([turn.of(mask) for turn, mask in zip(turns, preds, strict=True)])


def _turn_in_memory(preds: Tensor, affine: np.ndarray, target: Tensor, grid: np.ndarray) -> Turn:
    turn = _turn(affine, grid)
    if turn == _NO_TURN:
        return turn
    has_three_axes = max(preds.ndim, target.ndim) == 4
    fits = has_three_axes and _coincide(turn, preds, affine, target, grid)
    if fits and not is_default(affine):
        return turn
    if is_default(affine) and not fits and not _starts_at_a_corner(grid, target):
        return _NO_TURN
    raise ValueError(
        f"preds and target are MetaTensors in different orientations: their affines are {affine[:3].round(3).tolist()} "
        f"and {grid[:3].round(3).tolist()}. Give both the same Orientationd, or undo the transforms with Invertd. If "
        "their voxels already match by index, pass preds.as_tensor()."
    )


def _starts_at_a_corner(affine: np.ndarray, mask: Tensor) -> bool:
    """Whether it is the identity after flips and transposes."""
    origins = {0, *(length - 1 for length in mask.shape)}
    return set(np.abs(affine[:3, :3]).ravel().tolist()) == {0, 1} and set(affine[:3, 3].tolist()) <= origins


def spacing_of(affine: np.ndarray) -> np.ndarray:
    """The size of a voxel along each of three axes."""
    return np.linalg.norm(affine[..., :3, :3], axis=-2)
