"""Templates, folders and lists of files, paired with the rows of a table."""

import glob
import os
import sys
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from torchfair._data.batch import SPACING
from torchfair._errors import counted, listed
from torchfair._tasks.segmentation.files import templates
from torchfair._tasks.segmentation.files.formats import file_of, is_mask_file, library_of, stem
from torchfair._tasks.segmentation.files.lists import ClassFiles, files_of, is_path
from torchfair._tasks.segmentation.files.segments import labels_by_name
from torchfair._tasks.segmentation.files.templates import CASE, CLASS, Rows
from torchfair._tasks.segmentation.masks.spacing import is_one_for_all
from torchfair._tasks.segmentation.options import SegmentationSettings

_SIDES = ("preds", "target")
_INDEX_BY_NAME = "a DataFrame whose index holds the case names, as metadata.set_index('case') gives"
_AS_COLUMNS = "To pair them by position, pass the paths as columns of the same table as groups."
_FORMAT = "The index of groups fills {case}, and a format such as {case:03d} pads its numbers."

Masks = dict[int, Any]
"""One side's mask for each row that has one."""


def paired_by_name(arguments: Mapping[str, Any], settings: SegmentationSettings) -> tuple[dict[str, Any], bool]:
    """The arguments with a case at the same position in each, and whether rows with no files were left out."""
    places = {side: os.path.expanduser(arguments[side]) for side in _SIDES if _is_place(arguments.get(side))}
    index = _index(arguments.get("groups"))
    if places and index is None:
        index = _names_in_folder(places, arguments.get("groups"))
    found = {side: _from_place(side, place, index, settings) for side, place in places.items()}
    found |= {side: _from_list(side, arguments.get(side), index) for side in _SIDES if side not in places}
    named = {side: masks for side, masks in found.items() if masks}
    if not named:
        _require_same_order(arguments.get("preds"), arguments.get("target"))
        return dict(arguments), False

    # Masks with no names follow the table beside a template or a folder, and otherwise the list beside them.
    rows = list(range(len(index))) if places else list(next(iter(named.values())))
    preds, target = (found[side] or _by_position(side, arguments.get(side), rows) for side in _SIDES)
    _require_both(preds, target, index)
    kept = [row for row in rows if row in preds]
    masks = {"preds": [preds[row] for row in kept], "target": [target[row] for row in kept]}
    return _with_rows(arguments, index, kept, bool(places)) | masks, len(kept) < len(rows)


def case_index(data: Any) -> Any:
    """The index of a pandas argument, unless it only numbers the rows."""
    index = _index(data)
    if index is None or _holds_row_numbers(index):
        return None
    return index


def paths_of(masks: Any) -> list[Path] | None:
    """Of a list in which each mask is a file, or an image that was opened from one."""
    is_list = isinstance(masks, list | tuple) or getattr(masks, "ndim", None) == 1 or hasattr(masks, "to_list")
    if not is_list or not len(masks):
        return None
    paths = []
    for item in masks:
        name = file_of(item) if library_of(item) else item
        if not is_path(name) or not is_mask_file(name):
            return None
        paths.append(Path(name))
    return paths


def _is_place(masks: Any) -> bool:
    """Whether it is a template or a folder."""
    return is_path(masks) and ("{" in Path(masks).as_posix() or not is_mask_file(Path(masks)))


def _is_pandas(data: Any) -> bool:
    pandas = sys.modules.get("pandas")  # nobody holds a Series without having imported pandas
    return pandas is not None and isinstance(data, pandas.Series | pandas.DataFrame)


def _index(groups: Any) -> Any:
    columns = [groups]
    if isinstance(groups, Mapping):
        columns = list(groups.values())
    return next((column.index for column in columns if _is_pandas(column)), None)


def _holds_row_numbers(index: Any) -> bool:
    return index.dtype.kind in "iu" and index.name is None


def _cases(index: Any) -> list[Any]:
    """A spreadsheet with an empty row leaves its integers as floats."""
    if index.dtype.kind == "f" and not (index.to_numpy() % 1).any():
        return index.astype(int).tolist()
    return index.tolist()


def _rows(index: Any) -> Rows:
    cases = _cases(index)
    if all(isinstance(case, int) for case in cases):
        return {case: row for row, case in enumerate(cases)}
    return {templates.without_extension(str(case)): row for row, case in enumerate(cases)}


def _names_in_folder(places: Mapping[str, str], groups: Any) -> Any:
    """With no groups at all, as in `dice_per_sample`, the predictions name the cases."""
    import pandas as pd

    if len(places) < 2 or templates.fields_of(places["preds"]) or hasattr(groups, "__len__"):
        raise TypeError(
            f"Beside a template or a folder, groups must be {_INDEX_BY_NAME}. Otherwise pass a list of masks or of "
            "paths, in the order of groups."
        )
    return pd.Index(map(templates.without_extension, _mask_files("preds", Path(places["preds"])))).unique()


def _from_place(side: str, place: str, index: Any, settings: SegmentationSettings) -> Masks:
    if not index.is_unique:
        repeated = listed(index[index.duplicated()].tolist())
        raise ValueError(f"The index of groups repeats {repeated}. Name each case once.")
    if templates.fields_of(place):
        return _from_template(side, place, index, labels_by_name(settings))
    files = _mask_files(side, Path(place))
    paths = list(files.values())
    if _holds_row_numbers(index) and not all(stem(path).isdecimal() for path in paths):
        raise ValueError(
            f"The index of groups may hold mere row numbers. Pass {_INDEX_BY_NAME}. If the numbers are cases, pass a "
            f"template as {side}, such as {templates.example(paths, _rows(index))!r}."
        )
    return _by_template_that_fits(side, paths, list(files), paths, index, may_have_more=side == "target")


def _from_template(side: str, template: str, index: Any, labels: Mapping[str, int]) -> Masks:
    fields = templates.fields_of(template)
    if CASE not in fields:
        raise ValueError(f"The template {template!r} needs {CASE}, which the index of groups fills.")
    if CLASS in fields and not labels:
        raise ValueError(f"The template {template!r} needs class_names, which fill {CLASS}.")

    def files(case: Any) -> Path | ClassFiles:
        if CLASS not in fields:
            return templates.filled(template, case)
        return ClassFiles({label: templates.filled(template, case, name) for name, label in labels.items()})

    masks = list(map(files, _cases(index)))
    found = {row: mask for row, mask in enumerate(masks) if any(path.exists() for path in files_of(mask))}
    if masks and not found:
        raise FileNotFoundError(
            f"The template of {side} gives no file that exists, such as {files_of(masks[0])[0].absolute()}. {_FORMAT}"
        )
    if side == "preds" and len(found) < len(index):  # files with no row are then likely to be those cases
        used = {path for mask in found.values() for path in files_of(mask)}
        existing = templates.existing(template.replace(CLASS, next(iter(labels), "")))
        _refuse_files_without_rows(side, [path for path in existing if path not in used], index, _FORMAT)
    return found


def _mask_files(side: str, folder: Path) -> dict[str, Path]:
    """By their paths in it: those in the folder itself, or else those in its subfolders. Hidden ones are skipped."""
    if not folder.is_dir():
        raise FileNotFoundError(
            f"{side} is {folder.absolute()}, which is neither a folder nor a template such as 'labels/{CASE}.nii.gz'."
        )
    for pattern in ("*", "**/*"):
        names = sorted(filter(is_mask_file, glob.glob(pattern, root_dir=folder, recursive=True)))
        # nnU-Net saves each case's probabilities as .npz beside its mask.
        beside = {f"{templates.without_extension(name)}.npz" for name in names if not name.endswith(".npz")}
        if names:
            return {name.replace(os.sep, "/"): folder / name for name in names if name not in beside}
    raise FileNotFoundError(f"{side} names the folder {folder.absolute()}, which holds no mask files.")


def _from_list(side: str, masks: Any, index: Any) -> Masks:
    """Nothing where they pair by position."""
    paths = None if index is None else paths_of(masks)
    if paths is None:
        return {}
    is_named = index.is_unique and not _holds_row_numbers(index)
    if _is_column(masks, index):
        if not (is_named and masks.index.is_unique):
            return {}
        return dict(zip(index.get_indexer(masks.index).tolist(), masks, strict=True))
    texts = [path.as_posix() for path in paths]
    if is_named or _are_its_numbers(paths, index):
        return _by_template_that_fits(side, paths, texts, list(masks), index, may_have_more=False)
    _require_order_of_index(side, texts, index)
    return {}


def _is_column(masks: Any, index: Any) -> bool:
    if not _is_pandas(masks):
        return False
    return bool(masks.index.equals(index) or (not _holds_row_numbers(masks.index) and masks.index.isin(index).all()))


def _are_its_numbers(paths: Sequence[Path], index: Any) -> bool:
    """Whether an index with no name, which is not 0, 1, 2, ... in any order, holds the files' whole names."""
    numbers = set(index)
    if not index.is_unique or numbers == set(range(len(index))):
        return False
    return all(stem(path).isdecimal() and int(stem(path)) in numbers for path in paths)


def _by_template_that_fits(
    side: str, paths: Sequence[Path], texts: Sequence[str], masks: Sequence[Any], index: Any, may_have_more: bool
) -> Masks:
    """`texts` are the parts of the paths in which the case may be. With `may_have_more`, a file needs no row."""
    rows = _rows(index)
    pairings = templates.fitting(texts, rows)
    if len(pairings) != 1:
        fault = "Several templates fit" if pairings else "No template fits"
        raise ValueError(
            f"{fault} the files in {side} ({listed(_short(paths), 3)}) and the index of groups "
            f"({listed(index.tolist(), 3)}). Pass a template as {side}, such as {templates.example(paths, rows)!r}, "
            f"with {CLASS} too if each organ has a file. {_AS_COLUMNS}"
        )
    positions: dict[int, int] = {}
    for position, row in enumerate(pairings[0]):
        if row is not None and positions.setdefault(row, position) != position:
            raise ValueError(
                f"{side} has several files for one case: {texts[positions[row]]!r} and {texts[position]!r}. Keep one."
            )
    if not may_have_more:
        others = [path for path, row in zip(paths, pairings[0], strict=True) if row is None]
        _refuse_files_without_rows(side, others, index, f"To score only its rows, pass a template with {CASE}.")
    return {row: masks[position] for row, position in positions.items()}


def _short(paths: Sequence[Path]) -> list[str]:
    names = [path.name for path in paths]
    if len(set(names)) == len(names):
        return names
    return [f"{path.parent.name}/{path.name}" for path in paths]


def _refuse_files_without_rows(side: str, paths: Sequence[Path], index: Any, advice: str) -> None:
    if paths:
        raise ValueError(
            f"{side} has {counted(len(paths), 'file')} with no row in groups: {listed(_short(paths))}. Its index "
            f"holds {listed(index.tolist(), 3)}. Pass {_INDEX_BY_NAME}, with a row for each case. {advice}"
        )


def _require_order_of_index(side: str, texts: Sequence[str], index: Any) -> None:
    """An index with repeats, or of numbers with no name, cannot put files in order, but can show that they are not."""
    names = index.unique()
    if _holds_row_numbers(index) and set(names) == set(range(len(index))):
        return
    pairings = [rows for rows in templates.fitting(texts, _rows(names)) if None not in rows]
    if pairings and tuple(names.get_indexer(index)) not in pairings:
        raise ValueError(
            f"The index of groups holds the names of the files in {side}, in another order. To pair by name, give each "
            f"file a row of its own and name the index: groups.rename_axis('case'). {_AS_COLUMNS}"
        )


def _require_same_order(preds: Any, target: Any) -> None:
    """Two globs in different orders would score each case against another's target."""
    guesses, truths = paths_of(preds), paths_of(target)
    are_columns = all(getattr(masks, "name", None) not in (None, "") for masks in (preds, target))
    if guesses is None or truths is None or len(guesses) != len(truths) or are_columns:
        return
    pairs = sorted(zip(templates.sort_keys(guesses), templates.sort_keys(truths), guesses, truths, strict=True))
    for (_, before, guess, truth), (_, after, *_) in pairwise(pairs):
        if after < before:
            raise ValueError(
                f"preds and target sort into different orders: {guess} would be paired with {truth}. Put both lists in "
                f"the order of groups, or pass templates such as 'labels/{CASE}.nii.gz'. {_AS_COLUMNS}"
            )


def _by_position(side: str, masks: Any, rows: Sequence[int]) -> Masks:
    if is_path(masks) or not hasattr(masks, "__len__") or len(masks) != len(rows):
        raise ValueError(f"{side} must be a template, a folder, or a list with a mask for each of {len(rows)} cases.")
    return dict(zip(rows, masks, strict=True))


def _require_both(preds: Masks, target: Masks, index: Any) -> None:
    if lacking := sorted(preds.keys() - target.keys()):
        raise ValueError(f"target has no file for {counted(len(lacking), 'prediction')}: {listed(index[lacking])}.")
    if lacking := sorted(target.keys() - preds.keys()):  # leaving out a model's failures would flatter it
        raise ValueError(
            f"preds has no file for {counted(len(lacking), 'target')} of cases in groups: {listed(index[lacking])}. "
            "Save an empty mask for a case that the model failed on, or drop the rows of cases that are not to be "
            "scored."
        )


def _with_rows(arguments: Mapping[str, Any], index: Any, rows: list[int], in_table_order: bool) -> dict[str, Any]:
    """The groups, ids and weights of these rows. With `in_table_order`, a plain list has the table's order."""
    cases = index[rows]

    def take(name: str, data: Any) -> Any:
        if isinstance(data, Mapping):
            return {key: take(f"{name}[{key!r}]", column) for key, column in data.items()}
        if _is_pandas(data) and data.index.is_unique and cases.isin(data.index).all():
            return data.loc[cases].set_axis(cases.to_flat_index().rename("case"))
        if _is_pandas(data) and not _holds_row_numbers(data.index):
            raise ValueError(f"{name} needs the same index as groups, with each case once.")
        if rows == list(range(len(index))):
            return data
        if not in_table_order or len(data) != len(index):
            raise ValueError(
                f"The files are paired with groups by case name, so the order of {name} is unclear. Pass it as a "
                "Series with the same index as groups."
            )
        values = list(data)
        return [values[row] for row in rows]

    others = {name: data for name, data in arguments.items() if name not in _SIDES and hasattr(data, "__len__")}
    if is_one_for_all(others.get(SPACING)):
        others.pop(SPACING, None)
    return {**arguments} | {name: take(name, data) for name, data in others.items()}
