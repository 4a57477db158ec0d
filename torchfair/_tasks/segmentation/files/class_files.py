"""A file for each class, painted into label maps. They take far less memory than a channel for each."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from torchfair._tasks.segmentation.files.formats import is_path, read_mask
from torchfair._tasks.segmentation.files.pairing import on_grid_of
from torchfair._tasks.segmentation.files.stored import StoredMask
from torchfair._tasks.segmentation.masks.pairs import errors_from
from torchfair._tasks.segmentation.options import SegmentationSettings


class ClassFiles(dict[int, Path]):
    """One case's masks, by label."""


def files_of(item: Any) -> list[Path]:
    if isinstance(item, ClassFiles):
        return list(item.values())
    if is_path(item):
        return [Path(item).expanduser()]
    return []


def read_classes(files: ClassFiles, argument: str, settings: SegmentationSettings) -> StoredMask:
    """On the grid of the first that has one. With `multilabel` each is a channel."""
    for_one_class = SegmentationSettings(score_type=settings.score_type, spatial_dims=settings.spatial_dims)
    paths = list(files.values())
    first = read_mask(paths[0], argument, for_one_class)
    first = first._replace(segments={})
    if settings.spatial_dims and not first.spatial_dims:  # no axis of one class's mask is of channels
        first = first._replace(spatial_dims=first.values.ndim)

    def read(path: Path) -> np.ndarray:
        nonlocal first
        mask = first if path == paths[0] else read_mask(path, argument, for_one_class)
        if mask.is_placed and not first.is_placed:
            first = first._replace(geometry=mask.geometry)
        with errors_from(f"{path}, beside {paths[0]}: "):
            values = on_grid_of(first, mask).values.numpy()
        if values.shape != first.values.shape:
            raise ValueError(f"{path} has another shape than the first class's file.")
        return values

    if settings.multilabel:
        channels = np.stack([read(path) for path in paths])
        return first._replace(values=torch.from_numpy(channels))
    maps, layers = _painted(((label, _marked(read(path), path)) for label, path in files.items()), settings.background)
    if len(maps) > 1 and (settings.merged or settings.include_background):
        raise ValueError(
            f"The classes beside {paths[0]} overlap, so label, regions and include_background have no meaning."
        )
    if argument == "target":
        for label in layers.keys() & settings.ignored:  # its voxels count for no class, in any layer
            np.copyto(maps, label, where=maps[layers[label]] == label)
    return first._replace(values=torch.from_numpy(maps), layers=layers)


def _painted(masks: Iterable[tuple[int, np.ndarray]], background: int) -> tuple[np.ndarray, dict[int, int]]:
    """Label maps, and which of them holds each label: the first where it covers no other."""
    maps: list[np.ndarray] = []
    layers = {}
    for label, mask in masks:
        free = (layer for layer, labels in enumerate(maps) if not ((labels != background) & mask).any())
        layers[label] = layer = next(free, len(maps))
        if layer == len(maps):
            maps.append(np.full_like(mask, background, np.int16))
        np.copyto(maps[layer], label, where=mask)
    return np.stack(maps), layers


def _marked(values: np.ndarray, path: Path) -> np.ndarray:
    marked, top = values != 0, values.max(initial=0)
    if top % 1 or not np.array_equal(marked, values == (top or 1)):
        raise ValueError(
            f"{path} holds more than 0 and one whole number. If each class's file holds scores, pass multilabel=True."
        )
    return marked
