"""Lists of mask files, checked as a whole and then read a few pairs at a time."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor
from tqdm import tqdm  # type: ignore[import-untyped]

from torchfair._errors import counted, listed
from torchfair._segmentation.files.formats import StoredMask, extension, read_mask
from torchfair._segmentation.files.pairs import on_scale, paired, require_channels_first
from torchfair._segmentation.options import SegmentationSettings
from torchfair._segmentation.overlap import IN_ONE_HOT, IN_PREDS, IN_TARGET
from torchfair._table.values import plain

_SIDES = ("preds", "target")
_READ_AHEAD = 2  # pairs; decompression releases the GIL, so they load while another is counted
_QUIET_SECONDS = 2


class Pair(NamedTuple):
    """Masks with a batch axis."""

    place: str  # where they came from, to begin an error with
    preds: Any
    target: Any
    settings: SegmentationSettings
    from_files: bool = False


def is_path(item: Any) -> bool:
    return isinstance(item, str | PathLike)


def file_pairs(
    preds: list[Any], target: list[Any], settings: SegmentationSettings, as_mask: Callable[[Any, str], Tensor]
) -> Iterator[Pair]:
    """Each item is a path, or a mask in memory for `as_mask`."""
    items = [_checked(masks, side, as_mask) for masks, side in zip((preds, target), _SIDES, strict=True)]
    _require_same_order(*items)
    faint, bright = None, False
    # `disable=None` is tqdm's "only on a terminal".
    with tqdm(total=len(preds), desc="Masks", unit="pair", disable=None, delay=_QUIET_SECONDS, leave=False) as bar:
        for pair, top in _read_ahead(items, settings):
            faint, bright = faint or (pair.place if top == 1 else None), bright or top > 1
            yield pair
            bar.update()
    if faint and not bright:
        raise ValueError(
            f"{faint}With score_type='probability' a picture runs from black to white, but those in preds hold only "
            "0 and 1, which would be empty masks. Leave score_type out."
        )


def _checked(masks: list[Any], side: str, as_mask: Callable[[Any, str], Tensor]) -> list[Path | Tensor]:
    for index, item in enumerate(masks):
        if (isinstance(item, str) or not (is_path(item) or hasattr(item, "__len__"))) and plain(item) == "":
            raise ValueError(f"{side} has no path for sample {index}. Fill it in, or drop that sample.")
    items = [Path(item).expanduser() if is_path(item) else as_mask(item, side) for item in masks]
    paths = [item for item in items if isinstance(item, Path)]
    if absent := [path for path in paths if not path.is_file()]:
        start = "" if absent[0].is_absolute() else f" Relative paths start at {Path.cwd()}."
        raise FileNotFoundError(
            f"{side} names {counted(len(absent), 'file')} that cannot be found: {listed(map(str, absent))}.{start}"
        )
    for path in paths:
        extension(path)
    return items


def _require_same_order(preds: list[Path | Tensor], target: list[Path | Tensor]) -> None:
    """Two folders listed in different orders would score each case against another's target."""
    files = [[item for item in items if isinstance(item, Path)] for items in (preds, target)]
    guesses, truths = ([path.name[: -len(extension(path))] for path in paths] for paths in files)
    if len(set(guesses)) == len(preds) and set(guesses) == set(truths) and set(files[0]).isdisjoint(files[1]):
        for index, (guess, truth) in enumerate(zip(guesses, truths, strict=True)):
            if guess != truth:
                raise ValueError(
                    f"preds and target list the same names in different orders: {preds[index]} would be paired with "
                    f"{target[index]}. Put both lists in the order of groups."
                )


def _read_ahead(items: list[list[Path | Tensor]], settings: SegmentationSettings) -> Iterator[tuple[Pair, int]]:
    with ThreadPoolExecutor(_READ_AHEAD) as pool:
        pending: deque[Future[tuple[Pair, int]]] = deque()
        for index, sources in enumerate(zip(*items, strict=True)):
            pending.append(pool.submit(_read_pair, index, sources, settings))
            if len(pending) > _READ_AHEAD:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _read_pair(index: int, sources: tuple[Path | Tensor, ...], settings: SegmentationSettings) -> tuple[Pair, int]:
    """The pair, and the largest stored value of a `preds` picture that is read as probabilities (otherwise 0)."""
    names = [str(source) if isinstance(source, Path) else "in memory" for source in sources]
    place = f"Mask {index} (preds {names[0]}, target {names[1]}): "
    stored = [
        read_mask(source, side, settings) if isinstance(source, Path) else StoredMask(source)
        for source, side in zip(sources, _SIDES, strict=True)
    ]
    try:
        scaled = [
            on_scale(mask, side, settings) if isinstance(source, Path) else mask
            for source, mask, side in zip(sources, stored, _SIDES, strict=True)
        ]
        preds, target = paired(scaled[0], scaled[1], settings)
        if isinstance(sources[1], Path) and settings.spatial_dims is None and preds.spatial_dims is None:
            require_channels_first(target)
    except ValueError as error:
        raise ValueError(f"{place}{error}") from None
    if any(mask.values.ndim > (mask.spatial_dims or mask.values.ndim) for mask in (preds, target)):
        place += "The last axis of a 4-D NIfTI file is read as channels, on axis 1. "
    settings = replace(settings, spatial_dims=settings.spatial_dims or target.spatial_dims or preds.spatial_dims)
    top = int(stored[0].values.max()) if stored[0].is_picture and scaled[0] is not stored[0] else 0
    return Pair(place, preds.values[None], target.values[None], settings, from_files=True), top


def require_valid_values(wrong: Tensor, classes: int, settings: SegmentationSettings) -> None:
    """Raise now what `compute` would raise later, when the file's name is no longer known."""
    found = {where: value for where, value in enumerate(wrong[0].tolist()) if value != float("-inf")}
    if IN_ONE_HOT in found:
        raise ValueError(
            f"A mask with channels is not one-hot: a voxel is marked in {found[IN_ONE_HOT]:g} of them. "
            "Pass multilabel=True if regions overlap or lack a background channel."
        )
    for where, side in ((IN_TARGET, "target"), (IN_PREDS, "preds")):
        if where not in found:
            continue
        if classes and not settings.multilabel:
            kind, advice = f"a class from 0 to {classes - 1}", "Raise num_classes, or leave it out for 0/255 masks."
        elif side == "preds":
            kind, advice = "a valid score or label", "Check the file for NaN, and that score_type fits it."
        else:
            kind, advice = "a non-negative whole number", "Data comes as (preds, target). Round a resampled mask."
        void = " Leave a void label out with ignore_index." if side == "target" else ""
        raise ValueError(f"{side} has the value {found[where]:g}, which is not {kind}. {advice}{void}")
