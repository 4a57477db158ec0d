"""What every format's reader gives, and what all of them check."""

import math
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from torchfair._tasks.segmentation.masks.grids import spacing_of

DEFLATE_LIMIT = 1032  # gzip, zip and PNG cannot compress by more than this
_HARMLESS_SIZE = 2**24  # bytes
_LARGEST_PACKED = 2**30  # voxels, or four times as many bytes, in a file of under a hundredth of its size


class UnclearMaskError(Exception):
    """Its message continues a sentence that starts with the file's name."""


class Geometry(NamedTuple):
    """What a scan's header declares, in its own unit."""

    affines: Mapping[str, np.ndarray]  # from a voxel to RAS space: NIfTI's "sform" and "qform", where they are set
    spacing: np.ndarray | None  # along three axes
    millimetres: float | None = None  # in that unit; None where it names none

    @classmethod
    def of(cls, affine: np.ndarray) -> "Geometry":
        return cls({"sform": affine, "qform": affine}, spacing_of(affine))


class StoredMask(NamedTuple):
    values: Any  # (*spatial) or (C, *spatial): an array or a tensor
    spatial_dims: int | None = None  # None where the format does not say
    geometry: Geometry | None = None  # only of a scan
    segments: Mapping[str, int] = {}  # the label of each named segment
    rows_first: bool = False  # a picture, or nnU-Net's scores: its axes may be a scan's in reverse
    from_itk: bool = False  # a scan whose own library gives arrays in reverse
    exif_orientation: int = 1
    palette: Mapping[int, int] = {}  # the class that each colour stands for
    layers: Mapping[int, int] = {}  # where `values` is a stack of label maps, the one that holds each label

    @property
    def is_placed(self) -> bool:
        """Whether a header says where its voxels lie."""
        return bool(self.geometry and self.geometry.affines)

    def layer(self, position: int) -> Any:
        """With a batch axis. A mask that is no stack is its only layer."""
        if not self.layers:
            return self.values[None]
        return self.values[position : position + 1]


def require_plausible_size(shape: tuple[int, ...], itemsize: float, stored: float, compression: float) -> None:
    """Refuse a header that declares more than `stored` bytes can hold, before any memory is set aside for it."""
    voxels = math.prod(int(length) for length in shape)
    declared = voxels * itemsize
    size = (
        f"declares the shape {tuple(map(int, shape))}, a size of {declared / 1e9:.3g} GB, in a file of {stored} bytes"
    )
    if declared > max(stored * compression, _HARMLESS_SIZE):
        raise UnclearMaskError(f"{size}, which cannot hold that much. It is damaged: copy or save it again.")
    if max(voxels, declared / 4) > _LARGEST_PACKED and declared > 100 * stored:
        raise UnclearMaskError(f"{size}, which is too large to unpack unasked. Load it yourself and pass the array.")


def from_io_extra(module: str, package: str, path: Path) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f'Reading {path} needs {package}, from the io extra. In torchfair\'s folder, run: pip install ".[io]"'
        ) from error
