"""A file for each class, painted into label maps. They take far less memory than a channel for each."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchfair._tasks.segmentation.files.formats import is_path
from torchfair._tasks.segmentation.masks.pairs import Layer
from torchfair._tasks.segmentation.options import SegmentationSettings


@dataclass(frozen=True)
class ClassFiles:
    """One case's masks."""

    paths: Mapping[int, Path]  # by label


def files_of(item: Any) -> list[Path]:
    if isinstance(item, ClassFiles):
        return list(item.paths.values())
    if is_path(item):
        return [Path(item).expanduser()]
    return []


def class_layers(
    masks: Mapping[str, ClassFiles | Tensor], read: Callable[[Path, str], Tensor], settings: SegmentationSettings
) -> list[Layer]:
    """From `preds` and `target`. Each class goes into the first pair of label maps where it covers no other."""
    files = {argument: mask.paths for argument, mask in masks.items() if isinstance(mask, ClassFiles)}
    whole = {argument: mask for argument, mask in masks.items() if isinstance(mask, Tensor)}
    labels = list(next(iter(files.values())))

    def layer(labels: list[int], made: Mapping[str, Tensor]) -> Layer:
        return Layer(labels, *({**whole, **made}[argument][None] for argument in masks))

    if settings.multilabel:
        return [
            layer(
                labels,
                {argument: torch.stack([read(files[argument][k], argument) for k in labels]) for argument in files},
            )
        ]
    layers: list[tuple[list[int], dict[str, np.ndarray]]] = []
    for label in labels:
        marks = {
            argument: _marked(read(paths[label], argument).numpy(), paths[label]) for argument, paths in files.items()
        }
        free = next((each for each in layers if not _covers(marks, each[1], settings.background)), None)
        if free is None:
            free = [], {argument: np.full_like(mask, settings.background, np.int16) for argument, mask in marks.items()}
            layers.append(free)
        free[0].append(label)
        for argument, mask in marks.items():
            np.copyto(free[1][argument], label, where=mask)
    if len(layers) > 1 and (settings.merged or settings.include_background):
        raise ValueError("Its classes overlap, so label, regions and include_background have no meaning.")
    return [layer(held, {argument: torch.from_numpy(maps[argument]) for argument in maps}) for held, maps in layers]


def _marked(values: np.ndarray, path: Path) -> np.ndarray:
    marked, top = values != 0, values.max(initial=0)
    if top % 1 or not np.array_equal(marked, values == (top or 1)):
        raise ValueError(
            f"{path} holds more than 0 and one whole number. If each class's file holds scores, pass multilabel=True."
        )
    return marked


def _covers(marks: Mapping[str, np.ndarray], maps: Mapping[str, np.ndarray], background: int) -> bool:
    return any(((maps[argument] != background) & mask).any() for argument, mask in marks.items())
