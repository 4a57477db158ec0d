"""Lists of mask files, checked as a whole and then read a few pairs at a time."""

from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm  # type: ignore[import-untyped]

from torchfair._data.values import plain
from torchfair._errors import counted, listed
from torchfair._tasks.segmentation.files.formats import extension, library_of, read_image, read_mask
from torchfair._tasks.segmentation.files.pairs import paired, spacing_in_millimetres
from torchfair._tasks.segmentation.files.segments import inside, layered, numbered_alike, require_same_numbers
from torchfair._tasks.segmentation.files.stored import Geometry, StoredMask
from torchfair._tasks.segmentation.masks.grids import affines_of, is_default, spacing_of
from torchfair._tasks.segmentation.masks.pairs import Layer, MaskPair, as_mask
from torchfair._tasks.segmentation.options import SegmentationSettings

_SIDES = ("preds", "target")
_READ_AHEAD = 2  # pairs; decompression releases the GIL, so they load while another is counted
_QUIET_SECONDS = 2


@dataclass(frozen=True)
class ClassFiles:
    """One case's masks, where each class has a file."""

    paths: Mapping[int, Path]  # by label


def files_of(item: Any) -> list[Path]:
    if isinstance(item, ClassFiles):
        return list(item.paths.values())
    if is_path(item):
        return [Path(item).expanduser()]
    return []


def is_path(item: Any) -> bool:
    return isinstance(item, str | PathLike)


def is_stored(item: Any) -> bool:
    """Whether it has to be decoded: a file, or an image of Pillow, nibabel, SimpleITK or TorchIO."""
    return is_path(item) or isinstance(item, ClassFiles) or library_of(item) is not None


def file_pairs(preds: list[Any], target: list[Any], settings: SegmentationSettings) -> Iterator[MaskPair]:
    """Each item is stored, or a mask in memory."""
    _require_files(preds, "preds")
    _require_files(target, "target")
    labels: dict[str, int] = {}
    # `disable=None` is tqdm's "only on a terminal".
    with tqdm(total=len(preds), desc="Masks", unit="pair", disable=None, delay=_QUIET_SECONDS, leave=False) as bar:
        for pair, segments in _read_ahead(preds, target, settings):
            require_same_numbers(pair.place, segments, labels, settings)
            yield pair
            bar.update()


def _require_files(masks: list[Any], side: str) -> None:
    for index, item in enumerate(masks):
        if (isinstance(item, str) or not (is_stored(item) or hasattr(item, "__len__"))) and plain(item) == "":
            raise ValueError(f"{side} has no path for sample {index}. Fill it in, or drop that sample.")
    paths = [path for item in masks for path in files_of(item)]
    if absent := [path for path in paths if not path.is_file()]:
        message = f"{side} names {counted(len(absent), 'file')} that cannot be found: {listed(map(str, absent))}."
        if not absent[0].is_absolute():
            message += f" Relative paths start at {Path.cwd()}."
        raise FileNotFoundError(message)
    for path in paths:
        extension(path)  # refuses a format that cannot be read


def _read_ahead(
    preds: list[Any], target: list[Any], settings: SegmentationSettings
) -> Iterator[tuple[MaskPair, Mapping[str, int]]]:
    with ThreadPoolExecutor(_READ_AHEAD) as pool:
        pending: deque[Future[tuple[MaskPair, Mapping[str, int]]]] = deque()
        for index, items in enumerate(zip(preds, target, strict=True)):
            # An opened image has one position in its file, so only one thread may read it.
            guess, truth = (_opened(item, index, side, settings) for item, side in zip(items, _SIDES, strict=True))
            pending.append(pool.submit(_read_pair, index, guess, truth, settings))
            if len(pending) > _READ_AHEAD:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


Source = Path | ClassFiles | StoredMask


def _opened(item: Any, index: int, side: str, settings: SegmentationSettings) -> Source:
    if isinstance(item, ClassFiles):
        return item
    if is_path(item):
        return Path(item).expanduser()
    if library_of(item):
        return read_image(item, index, side, settings)
    mask, affines = as_mask(item, side), affines_of(item, 1)
    if affines is None or is_default(affines[0]) or mask.ndim < 3:
        return StoredMask(mask)
    return StoredMask(mask, geometry=Geometry({"sform": affines[0]}, spacing_of(affines[0])))


def _read(source: Source, side: str, settings: SegmentationSettings) -> StoredMask:
    """Of files by class, the first."""
    if isinstance(source, ClassFiles):
        return _read(files_of(source)[0], side, _for_one_class(settings))
    if isinstance(source, Path):
        source = read_mask(source, side, settings)
    return source._replace(values=as_mask(source.values, side))


def _for_one_class(settings: SegmentationSettings) -> SegmentationSettings:
    return SegmentationSettings(score_type=settings.score_type, spatial_dims=settings.spatial_dims)


def _read_pair(
    index: int, guess: Source, truth: Source, settings: SegmentationSettings
) -> tuple[MaskPair, Mapping[str, int]]:
    """The pair, and the labels of its target's segments."""
    names = [str(next(iter(files_of(source)), "in memory")) for source in (guess, truth)]
    place = f"Mask {index} (preds {names[0]}, target {names[1]}): "
    preds, grid = _read(guess, "preds", settings), _read(truth, "target", settings)
    try:
        preds, target = numbered_alike(*paired(preds, grid, settings), settings)
        layers = [Layer([], preds.values[None], target.values[None])]
        if isinstance(guess, ClassFiles) or isinstance(truth, ClassFiles):
            layers = _read_classes((guess, truth), (preds, target), grid, settings)
    except ValueError as error:
        raise ValueError(f"{place}{error}") from None
    if any(mask.geometry and mask.values.ndim > 3 for mask in (preds, target)):
        place += "The last axis of a 4-D NIfTI file is read as channels, on axis 1. "
    settings = replace(settings, spatial_dims=settings.spatial_dims or target.spatial_dims or preds.spatial_dims)
    spacing, first = spacing_in_millimetres(preds, target)[None], layers[0]
    return MaskPair(place, first.preds, first.target, settings, spacing, True, layers[1:]), target.segments


def _read_classes(
    sources: tuple[Source, Source],
    first: tuple[StoredMask, StoredMask],
    grid: StoredMask,
    settings: SegmentationSettings,
) -> list[Layer]:
    """Where a side has a file for each class. `first` is what has been read of each side, and `grid` its target."""
    files = {side: source.paths for side, source in enumerate(sources) if isinstance(source, ClassFiles)}
    labels = list(next(iter(files.values())))
    whole = [None if side in files else first[side].values for side in range(2)]

    def read(side: int, label: int) -> torch.Tensor:
        if label == labels[0]:
            return first[side].values
        mask = _read(files[side][label], _SIDES[side], _for_one_class(settings))
        try:
            values = paired(mask, grid, settings)[0].values
        except ValueError as error:
            raise ValueError(f"{files[side][label]} does not fit the first target. {error}") from None
        if values.shape != first[side].values.shape:
            raise ValueError(f"{files[side][label]} has another shape than {files[side][labels[0]]}.")
        return values

    if settings.multilabel:
        stacks = {side: torch.stack([read(side, label) for label in labels]) for side in files}
        return [Layer(labels, *(stacks.get(side, first[side].values)[None] for side in range(2)))]

    def masks(label: int) -> dict[int, np.ndarray]:
        return {side: inside(read(side, label), paths[label]) for side, paths in files.items()}

    layers = layered(((label, masks(label)) for label in labels), whole, settings.background)
    if len(layers) > 1 and (settings.merged or settings.include_background):
        raise ValueError(
            "Its classes overlap, so label, regions and include_background have no meaning. Leave them out."
        )
    return layers
