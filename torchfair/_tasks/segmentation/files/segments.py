"""Classes that are stored by name: the segments of a `.seg.nrrd` file, and a file for each class."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from torchfair._errors import listed
from torchfair._tasks.segmentation.files.stored import StoredMask
from torchfair._tasks.segmentation.masks.pairs import Layer
from torchfair._tasks.segmentation.options import ANY, SegmentationSettings, is_background


def labels_by_name(settings: SegmentationSettings) -> dict[str, int]:
    """From `class_names`, without the background."""
    labels = settings.named_labels
    if not labels and settings.class_names:
        names = list(map(str, settings.class_names))
        starts_at_0 = settings.counts_class_0 or settings.names_the_background or len(names) == settings.num_classes
        labels = dict(enumerate(names, 1 - starts_at_0))
    return {name: label for label, name in labels.items() if not is_background(name)}


def numbered_alike(
    preds: StoredMask, target: StoredMask, settings: SegmentationSettings
) -> tuple[StoredMask, StoredMask]:
    """Segments get the labels that `class_names` gives their names, or else those that they have in the target."""
    labels = {name.casefold(): label for name, label in labels_by_name(settings).items()}
    names = {*preds.segments, *target.segments}
    if names & labels.keys():
        if unknown := sorted(names - labels.keys()):
            raise ValueError(f"class_names lacks the segments {listed(unknown)}. Name every segment.")
        return _renumbered(preds, labels, settings.background), _renumbered(target, labels, settings.background)
    is_binary = settings.label == ANY or (len(preds.segments) == len(target.segments) == 1 and not settings.labels)
    if not preds.segments or not target.segments or is_binary:
        return preds, target
    labels = {**preds.segments, **target.segments}
    if len(set(labels.values())) < len(labels):
        raise ValueError(
            f"Segments are paired by name, but preds has {listed(preds.segments)} and target has "
            f"{listed(target.segments)}. Give them the same names, or pass all the names as class_names."
        )
    return _renumbered(preds, labels, 0), target


def _renumbered(mask: StoredMask, labels: Mapping[str, int], background: int) -> StoredMask:
    wanted = {name: labels[name] for name in mask.segments}
    if not wanted or (wanted == mask.segments and not background):
        return mask
    values = mask.values.to(torch.int16).masked_fill(mask.values == 0, background)
    for name, label in wanted.items():
        values.masked_fill_(mask.values == mask.segments[name], label)
    return mask._replace(values=values, segments=wanted)


def require_same_numbers(
    place: str, segments: Mapping[str, int], seen: dict[str, int], settings: SegmentationSettings
) -> None:
    """Of one target and those before it, whose labels `seen` collects."""
    if not settings.labels and not settings.asked_labels:
        return
    for name, label in segments.items():
        if seen.setdefault(name, label) != label:
            raise ValueError(
                f"{place}The segment {name!r} has the label {label} here and {seen[name]} in an earlier target. "
                "Pass the segments' names as class_names."
            )


def inside(values: Tensor, path: Path) -> np.ndarray:
    """The mask in one class's file."""
    array = values.numpy()
    marked, top = array != 0, array.max(initial=0)
    if top % 1 or not np.array_equal(marked, array == (top or 1)):
        raise ValueError(
            f"{path} holds more than 0 and one whole number. If each class's file holds scores, pass multilabel=True."
        )
    return marked


def layered(
    classes: Iterable[tuple[int, dict[int, np.ndarray]]], label_maps: list[Tensor | None], background: int
) -> list[Layer]:
    """Each class's predicted and true mask, painted into the first pair of label maps where it covers no other.

    Sides are 0 for preds and 1 for target. One that is among `label_maps` is the same in every layer.
    """
    layers: list[tuple[list[int], dict[int, np.ndarray]]] = []
    for label, given in classes:
        layer = next((layer for layer in layers if not _covers(given, layer[1], background)), None)
        if layer is None:
            layer = [], {side: np.full_like(mask, background, np.int16) for side, mask in given.items()}
            layers.append(layer)
        labels, maps = layer
        labels.append(label)
        for side, mask in given.items():
            np.copyto(maps[side], label, where=mask)

    def side_of(maps: dict[int, np.ndarray], side: int) -> Tensor:
        whole = label_maps[side]
        return (torch.from_numpy(maps[side]) if whole is None else whole)[None]

    return [Layer(labels, side_of(maps, 0), side_of(maps, 1)) for labels, maps in layers]


def _covers(masks: dict[int, np.ndarray], maps: dict[int, np.ndarray], background: int) -> bool:
    return any(((maps[side] != background) & mask).any() for side, mask in masks.items())
