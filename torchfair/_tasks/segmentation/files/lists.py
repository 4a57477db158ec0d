"""Lists of mask files, checked as a whole and then read a few pairs at a time."""

import sys
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm  # type: ignore[import-untyped]

from torchfair._data.values import plain
from torchfair._errors import counted, listed
from torchfair._tasks.segmentation.files.formats import StoredMask, read_image, read_mask, stem
from torchfair._tasks.segmentation.files.pairs import paired
from torchfair._tasks.segmentation.grids import affines_of, is_default, spacing_of
from torchfair._tasks.segmentation.options import SegmentationSettings
from torchfair._tasks.segmentation.pairs import Pair, as_mask

_SIDES = ("preds", "target")
_READ_AHEAD = 2  # pairs; decompression releases the GIL, so they load while another is counted
_QUIET_SECONDS = 2

Source = Path | StoredMask


def is_path(item: Any) -> bool:
    return isinstance(item, str | PathLike)


def _is_image(item: Any) -> bool:
    pillow = sys.modules.get("PIL.Image")  # nobody holds an image without having imported Pillow
    return pillow is not None and isinstance(item, pillow.Image)


def is_stored(item: Any) -> bool:
    """Whether it has to be decoded: a path, or a Pillow image."""
    return is_path(item) or _is_image(item)


def file_pairs(preds: list[Any], target: list[Any], settings: SegmentationSettings) -> Iterator[Pair]:
    """Each item is a path, a Pillow image, or a mask in memory."""
    sources = [_sources(masks, side, settings) for masks, side in zip((preds, target), _SIDES, strict=True)]
    _require_same_order(*sources)
    # `disable=None` is tqdm's "only on a terminal".
    with tqdm(total=len(preds), desc="Masks", unit="pair", disable=None, delay=_QUIET_SECONDS, leave=False) as bar:
        for pair in _read_ahead(sources, settings):
            yield pair
            bar.update()


def _sources(masks: list[Any], side: str, settings: SegmentationSettings) -> list[Source]:
    sources = [_source(item, index, side, settings) for index, item in enumerate(masks)]
    paths = [source for source in sources if isinstance(source, Path)]
    if absent := [path for path in paths if not path.is_file()]:
        message = f"{side} names {counted(len(absent), 'file')} that cannot be found: {listed(map(str, absent))}."
        if not absent[0].is_absolute():
            message += f" Relative paths start at {Path.cwd()}."
        raise FileNotFoundError(message)
    for path in paths:
        stem(path)  # refuses a format that cannot be read
    return sources


def _source(item: Any, index: int, side: str, settings: SegmentationSettings) -> Source:
    if _is_image(item):
        return read_image(item, index, side, settings)
    if (isinstance(item, str) or not (is_path(item) or hasattr(item, "__len__"))) and plain(item) == "":
        raise ValueError(f"{side} has no path for sample {index}. Fill it in, or drop that sample.")
    if is_path(item):
        return Path(item).expanduser()
    mask, affines = as_mask(item, side), affines_of(item, 1)
    if affines is None or is_default(affines[0]) or mask.ndim < 3:
        return StoredMask(mask)
    return StoredMask(mask, affine=affines[0], spacing=spacing_of(affines[0]))


def _require_same_order(preds: list[Source], target: list[Source]) -> None:
    """Two folders listed in different orders would score each case against another's target."""
    files = [[item for item in items if isinstance(item, Path)] for items in (preds, target)]
    guesses, truths = ([stem(path) for path in paths] for paths in files)
    if len(set(guesses)) == len(preds) and set(guesses) == set(truths) and set(files[0]).isdisjoint(files[1]):
        for index, (guess, truth) in enumerate(zip(guesses, truths, strict=True)):
            if guess != truth:
                raise ValueError(
                    f"preds and target list the same names in different orders: {preds[index]} would be paired with "
                    f"{target[index]}. Put both lists in the order of groups."
                )


def _read_ahead(sources: list[list[Source]], settings: SegmentationSettings) -> Iterator[Pair]:
    with ThreadPoolExecutor(_READ_AHEAD) as pool:
        pending: deque[Future[Pair]] = deque()
        for index, (preds, target) in enumerate(zip(*sources, strict=True)):
            pending.append(pool.submit(_read_pair, index, preds, target, settings))
            if len(pending) > _READ_AHEAD:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _name(source: Source) -> str:
    if isinstance(source, Path):
        return str(source)
    return "in memory"


def _read(source: Source, side: str, settings: SegmentationSettings) -> StoredMask:
    if isinstance(source, Path):
        source = read_mask(source, side, settings)
    return source._replace(values=as_mask(source.values, side))


def _read_pair(index: int, guess: Source, truth: Source, settings: SegmentationSettings) -> Pair:
    place = f"Mask {index} (preds {_name(guess)}, target {_name(truth)}): "
    preds, target = _read(guess, "preds", settings), _read(truth, "target", settings)
    try:
        preds, target = paired(preds, target, settings)
    except ValueError as error:
        raise ValueError(f"{place}{error}") from None
    if any(mask.values.ndim > (mask.spatial_dims or mask.values.ndim) for mask in (preds, target)):
        place += "The last axis of a 4-D NIfTI file is read as channels, on axis 1. "
    spatial_dims = settings.spatial_dims or target.spatial_dims or preds.spatial_dims
    spacing = next((mask.spacing for mask in (target, preds) if mask.spacing is not None), np.full(3, np.nan))
    settings = replace(settings, spatial_dims=spatial_dims)
    return Pair(place, preds.values[None], target.values[None], settings, spacing[None], from_files=True)
