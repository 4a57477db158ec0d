"""Lists of mask files, checked as a whole and then read a few pairs at a time."""

from collections import deque
from collections.abc import Generator, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import Tensor
from tqdm import tqdm  # type: ignore[import-untyped]

from torchfair._data.values import plain
from torchfair._errors import counted, listed
from torchfair._tasks.segmentation.files.class_files import ClassFiles, class_layers, files_of
from torchfair._tasks.segmentation.files.formats import extension, is_path, library_of, read_image, read_mask
from torchfair._tasks.segmentation.files.pairing import order_of_axes, paired, spacing_in_millimetres
from torchfair._tasks.segmentation.files.segments import numbered_alike, require_same_numbers
from torchfair._tasks.segmentation.files.stored import Geometry, StoredMask
from torchfair._tasks.segmentation.masks.grids import affines_of, is_default, spacing_of
from torchfair._tasks.segmentation.masks.pairs import Layer, MaskPair, as_mask
from torchfair._tasks.segmentation.options import SegmentationSettings

_READ_AHEAD = 2  # pairs; decompression releases the GIL, so they load while another is counted
_QUIET_SECONDS = 2

Source = Path | ClassFiles | StoredMask
Loaded = tuple[MaskPair, Mapping[str, int]]  # with the labels of its target's segments


def is_stored(item: Any) -> bool:
    """Whether it has to be decoded: a file, or an image of Pillow, nibabel, SimpleITK or TorchIO."""
    return is_path(item) or isinstance(item, ClassFiles) or library_of(item) is not None


def file_pairs(preds: list[Any], target: list[Any], settings: SegmentationSettings) -> Generator[MaskPair, None, None]:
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


def _require_files(masks: list[Any], argument: str) -> None:
    for index, item in enumerate(masks):
        if (isinstance(item, str) or not (is_stored(item) or hasattr(item, "__len__"))) and plain(item) == "":
            raise ValueError(f"{argument} has no path for sample {index}. Fill it in, or drop that sample.")
    paths = [path for item in masks for path in files_of(item)]
    if absent := [path for path in paths if not path.is_file()]:
        message = f"{argument} names {counted(len(absent), 'file')} that cannot be found: {listed(map(str, absent))}."
        if not absent[0].is_absolute():
            message += f" Relative paths start at {Path.cwd()}."
        raise FileNotFoundError(message)
    for path in paths:
        extension(path)  # refuses a format that cannot be read


def _read_ahead(preds: list[Any], target: list[Any], settings: SegmentationSettings) -> Iterator[Loaded]:
    with ThreadPoolExecutor(_READ_AHEAD) as pool:
        pending: deque[Future[Loaded]] = deque()
        for index, (guess, truth) in enumerate(zip(preds, target, strict=True)):
            # An opened image has one position in its file, so only one thread may read it.
            sources = _opened(guess, index, "preds", settings), _opened(truth, index, "target", settings)
            pending.append(pool.submit(_read_pair, index, *sources, settings))
            if len(pending) > _READ_AHEAD:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _opened(item: Any, index: int, argument: str, settings: SegmentationSettings) -> Source:
    if isinstance(item, ClassFiles):
        return item
    if is_path(item):
        return Path(item).expanduser()
    if library_of(item):
        return read_image(item, index, argument, settings)
    mask, affines = as_mask(item, argument), affines_of(item, 1)
    if affines is None or is_default(affines[0]) or mask.ndim < 3:
        return StoredMask(mask)
    return StoredMask(mask, geometry=Geometry({"sform": affines[0]}, spacing_of(affines[0])))


def _read(source: Source, argument: str, settings: SegmentationSettings) -> StoredMask:
    """Of files by class, the first."""
    if isinstance(source, ClassFiles):
        return _read(files_of(source)[0], argument, _for_one_class(settings))
    if isinstance(source, Path):
        source = read_mask(source, argument, settings)
    return source._replace(values=as_mask(source.values, argument))


def _for_one_class(settings: SegmentationSettings) -> SegmentationSettings:
    return SegmentationSettings(score_type=settings.score_type, spatial_dims=settings.spatial_dims)


def _read_pair(index: int, guess: Source, truth: Source, settings: SegmentationSettings) -> Loaded:
    names = [str(next(iter(files_of(source)), "in memory")) for source in (guess, truth)]
    place = f"Mask {index} (preds {names[0]}, target {names[1]}): "
    preds, grid = _read(guess, "preds", settings), _read(truth, "target", settings)

    def read_class(path: Path, argument: str) -> Tensor:
        first = first_values[argument]
        if str(path) == names[argument == "target"]:
            return first
        try:
            values = paired(_read(path, argument, _for_one_class(settings)), grid, settings)[0].values
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
        if values.shape != first.shape:
            raise ValueError(f"{path} has another shape than the first class's file.")
        return values

    try:
        preds, target = numbered_alike(*paired(preds, grid, settings), settings)
        flags = order_of_axes(preds, target) | order_of_axes(target, preds)
        first_values = {"preds": preds.values, "target": target.values}
        layers = [Layer([], preds.values[None], target.values[None])]
        if files := {
            argument: each for argument, each in (("preds", guess), ("target", truth)) if isinstance(each, ClassFiles)
        }:
            layers = class_layers(first_values | files, read_class, settings)
    except ValueError as error:
        raise ValueError(f"{place}{error}") from None
    if any(mask.geometry and mask.values.ndim > 3 for mask in (preds, target)):
        place += "The last axis of a 4-D NIfTI file is read as channels, on axis 1. "
    settings = replace(settings, spatial_dims=settings.spatial_dims or target.spatial_dims or preds.spatial_dims)
    spacing, first = spacing_in_millimetres(preds, target)[None], layers[0]
    return MaskPair(place, first.preds, first.target, settings, spacing, True, layers[1:], flags), target.segments
