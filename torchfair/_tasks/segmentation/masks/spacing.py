"""The size of a voxel, from `spacing=` or from a header. The column "spacing" holds it for three axes, or NaN."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchfair._data.builder import as_array
from torchfair._data.device import widest_float
from torchfair._data.host import HostBatch
from torchfair._errors import BadValuesError, plural
from torchfair._tasks.segmentation.columns import SPACING

SPACING_GIVEN = "spacing given"
HEADER_OVERRULED = "spacing given beside another"

_AXES = 3


def given_spacing(spacing: Any, size: int, collated: bool) -> Tensor:
    """(size, axes), or (size,) where one number stands for every axis. `collated` masks are one tensor, not a list."""
    if isinstance(spacing, int | float | np.number):
        spacing = torch.tensor(float(spacing), dtype=torch.float64)
    values = _numbers(spacing)
    if _is_list_of_vectors(spacing):
        values = _as_rows(values, size, collated)
    if values.ndim == 0:
        return values.expand(size)
    if values.ndim == 1:
        values = values[None]
    if values.ndim > 2 or len(values) not in (1, size):
        raise ValueError(
            f"spacing must be a number for each spatial axis, or such a row for each of the {size} samples, but its "
            f"shape is {tuple(values.shape)}."
        )
    return values.expand(size, -1)


def _numbers(spacing: Any) -> Tensor:
    values = as_array(spacing, SPACING)
    if isinstance(values, Tensor):
        return values
    try:
        return torch.from_numpy(np.array(values.tolist(), np.float64))
    except (TypeError, ValueError):
        raise ValueError("spacing must hold numbers, and the same number of them for each sample.") from None


def _is_list_of_vectors(spacing: Any) -> bool:
    return isinstance(spacing, list | tuple) and all(isinstance(item, Tensor) and item.ndim == 1 for item in spacing)


def _as_rows(values: Tensor, size: int, collated: bool) -> Tensor:
    """A DataLoader collates each sample's tuple into a tensor for each axis.

    Beside collated masks that is the only reading, so that a batch of 3 volumes is read as any other.
    """
    fits_axes, fits_samples = values.shape[1] == size, len(values) == size > 1
    if fits_axes and (collated or not fits_samples):
        return values.T
    if not fits_axes and not collated:
        return values
    raise ValueError(
        f"spacing is a list of {len(values)} tensors of {values.shape[1]} numbers, and such a list may be samples or "
        "axes. Stack them with a row for each sample: torch.stack(spacing), or for a tuple that a DataLoader has "
        "collated, torch.stack(spacing, 1)."
    )


def spacing_column(size: torch.Size, header: np.ndarray, given: Tensor | None) -> tuple[Tensor | None, frozenset[str]]:
    """(B, 3) with 1 for an axis that masks of this size lack, and the batch's flags. The host's stays on the host."""
    axes = len(size)
    if given is None:
        if axes > _AXES or np.isnan(header).all():
            return None, frozenset()
        return _for_three_axes(torch.tensor(header[:, :axes])), frozenset()
    if given.ndim == 1:
        given = given[:, None].expand(-1, axes)
    if given.shape[1] != axes or axes > _AXES:
        raise ValueError(
            f"spacing has {plural(given.shape[1], 'number')} for each sample, but the masks have the spatial size "
            f"{tuple(size)}. Pass one for each of up to {_AXES} axes, in the masks' order."
        )
    flags = {SPACING_GIVEN}
    own = header[:, :axes]
    if given.is_cpu and (abs(given.double().numpy() - own) > 1e-3 * own).any():  # to look at a device's would wait
        flags.add(HEADER_OVERRULED)
    return _for_three_axes(given), frozenset(flags)


def _for_three_axes(spacing: Tensor) -> Tensor:
    spacing = spacing.to(widest_float(spacing.device))
    return torch.nn.functional.pad(spacing, (0, _AXES - spacing.shape[1]), value=1.0)


def usable_or_ones(spacing: np.ndarray) -> np.ndarray:
    """(B, 3), with ones where it is unknown. A wrong one is left for `compute` to refuse."""
    return np.where(_is_usable(spacing)[:, None], spacing.astype(np.float64), 1)


def _is_usable(spacing: np.ndarray) -> np.ndarray:
    return np.all((spacing > 0) & (spacing < np.inf), axis=1)


def voxel_volumes(batch: HostBatch, needs_one_unit: bool) -> np.ndarray | None:
    """The volume of each row's voxels; None unless all are known."""
    if SPACING not in batch.columns:
        return None
    spacing = batch.columns[SPACING].astype(np.float64, copy=False)
    known = _is_usable(spacing)
    if known.all():
        return spacing.prod(1)
    if SPACING_GIVEN in batch.info.flags:
        wrong = ~known & ~np.isnan(spacing).all(1)
        shown = np.where((spacing > 0) & (spacing < np.inf), np.inf, spacing).min(1)
        batch.refuse(wrong, shown, "spacing is not a positive number", "Pass the size of a voxel along each axis.")
    if needs_one_unit and (known.any() or SPACING_GIVEN in batch.info.flags):
        raise BadValuesError(
            f"The spacing of {batch.count(~known):,} of {plural(batch.size, 'sample')} is unknown, so voxels "
            "would be mixed with millimetres. Pass spacing= for all of them. A picture, an array and a "
            "MetaTensor whose affine is the identity have none of their own."
        )
    return None


def is_one_for_all(spacing: Any) -> bool:
    """Whether `spacing=` has no row for each sample, and so no order."""
    return not hasattr(spacing, "__len__") or _numbers(spacing).ndim < 2
