"""The segments of `.seg.nrrd` files, which are paired by name."""

from collections.abc import Mapping

import torch

from torchfair._errors import listed
from torchfair._tasks.segmentation.classes import labels_by_name
from torchfair._tasks.segmentation.files.stored import StoredMask
from torchfair._tasks.segmentation.options import ANY, SegmentationSettings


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


def require_same_numbers(segments: Mapping[str, int], seen: dict[str, int], settings: SegmentationSettings) -> None:
    """Of one target and those before it, whose labels `seen` collects."""
    if not settings.labels and not settings.asked_labels:
        return
    for name, label in segments.items():
        if seen.setdefault(name, label) != label:
            raise ValueError(
                f"The segment {name!r} has the label {label} here and {seen[name]} in an earlier target. "
                "Pass the segments' names as class_names."
            )
