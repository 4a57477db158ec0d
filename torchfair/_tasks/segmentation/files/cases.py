"""Templates, folders and lists of files, paired with the rows of a table."""

import glob
import os
import sys
from collections.abc import Hashable, Iterable, Mapping, Sequence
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
from torchfair._tasks.segmentation.options import SegmentationSettings
from torchfair._tasks.segmentation.spacing import is_one_for_all

_SIDES = ("preds", "target")
_INDEX_BY_NAME = "a DataFrame whose index holds the case names, as metadata.set_index('case') gives"
_AS_COLUMNS = "To pair them by position, pass the paths as columns of the same table as groups."

Masks = dict[int, Any]
"""One side's mask for each row that has one."""


def paired_by_name(arguments: Mapping[str, Any], settings: SegmentationSettings) -> tuple[dict[str, Any], bool]:
    """The arguments with a case at the same position in each, and whether rows with no files were left out."""
    arguments = dict(arguments)
    index = _index(arguments.get("groups"))
    places = {side: os.path.expanduser(arguments[side]) for side in _SIDES if _is_place(arguments.get(side))}
    if places and index is None:
        return arguments | _by_equal_names(places, arguments), False
    if places:
        return _from_places(arguments, places, index, settings)
    lists = {} if index is None else _named_lists(arguments, index)
    if not all(_is_column(arguments[side], index) for side in lists):
        return _from_lists(arguments, lists, index), False
    if not lists:
        _require_same_order(arguments.get("preds"), arguments.get("target"))
    return arguments, False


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


def _one_pairing(side: str, paths: Sequence[Path], texts: Sequence[str], index: Any) -> tuple[int | None, ...]:
    """Each file's row, by the one template that fits. One that gives all files a row comes before any other."""
    rows = _rows(index)
    pairings = list(templates.fitting(texts, rows))
    pairings = [pairing for pairing in pairings if None not in pairing] or pairings
    if len(pairings) != 1 or _has_another(texts, pairings[0], rows):
        fault = "Several templates fit" if pairings else "No template fits"
        raise ValueError(
            f"{fault} the files in {side} ({listed(_short(paths), 3)}) "
            f"and the index of groups ({listed(index.tolist(), 3)}). Pass a template as {side}, such as "
            f"{templates.example(paths, rows)!r}, with {CLASS} too if each organ has a file. {_AS_COLUMNS}"
        )
    _require_one_file_each(side, texts, pairings[0])
    return pairings[0]


def _has_another(texts: Sequence[str], pairing: Sequence[int | None], rows: Rows) -> bool:
    """Whether the files with no row hold the same cases again, as "a_seg.nii" does beside "a.nii"."""
    used = set(pairing)
    others = [text for text, row in zip(texts, pairing, strict=True) if row is None]
    return templates.has_every_case(others, {case: row for case, row in rows.items() if row in used})


def _require_one_file_each(side: str, texts: Iterable[str], cases: Iterable[Hashable]) -> None:
    first: dict[Hashable, str] = {}
    for text, case in zip(texts, cases, strict=True):
        if case is not None and case in first:
            raise ValueError(f"{side} has several files for one case: {first[case]!r} and {text!r}. Keep one of them.")
        first[case] = text


def _short(paths: Sequence[Path]) -> list[str]:
    names = [path.name for path in paths]
    if len(set(names)) == len(names):
        return names
    return [f"{path.parent.name}/{path.name}" for path in paths]


def _refuse_files_without_rows(side: str, paths: Sequence[Path], index: Any, advice: str = "") -> None:
    if paths:
        raise ValueError(
            f"{side} has {counted(len(paths), 'file')} with no row in groups: {listed(_short(paths))}. Its index "
            f"holds {listed(index.tolist(), 3)}. Pass {_INDEX_BY_NAME}, with a row for each case. {advice}".strip()
        )


# Templates and folders


def _from_places(
    arguments: dict[str, Any], places: Mapping[str, str], index: Any, settings: SegmentationSettings
) -> tuple[dict[str, Any], bool]:
    if not index.is_unique:
        raise ValueError(
            f"The index of groups repeats {listed(index[index.duplicated()].tolist())}. Name each case once."
        )
    found = _named_lists(arguments, index)
    for side in _SIDES:
        if side in places and templates.fields_of(places[side]):
            found[side] = _from_template(side, places[side], index, settings)
        elif side in places:
            found[side] = _from_folder(side, Path(places[side]), index)
        elif side not in found:
            found[side] = _in_table_order(side, arguments.get(side), index)
    rows = _rows_of_both(found, index)
    if len(rows) < len(index) and templates.fields_of(places.get("preds", "")):
        _require_no_other_cases(places["preds"], found["preds"], index, settings)
    masks = {side: [found[side][row] for row in rows] for side in _SIDES}
    return _with_rows(arguments, index, rows, True) | masks, len(rows) < len(index)


def _from_template(side: str, template: str, index: Any, settings: SegmentationSettings) -> Masks:
    fields, labels = templates.fields_of(template), labels_by_name(settings)
    if CASE not in fields:
        raise ValueError(f"The template {template!r} needs {CASE}, which the index of groups fills.")
    if CLASS in fields and not labels:
        raise ValueError(f"The template {template!r} needs class_names, which fill {CLASS}.")
    masks: list[Path | ClassFiles] = [templates.filled(template, case) for case in _cases(index)]
    if CLASS in fields:
        masks = [
            ClassFiles({label: templates.filled(template, case, name) for name, label in labels.items()})
            for case in _cases(index)
        ]
    found = {row: mask for row, mask in enumerate(masks) if any(path.exists() for path in files_of(mask))}
    if masks and not found:
        there = templates.existing(template)
        raise FileNotFoundError(
            f"The template of {side} gives no file that exists, such as {files_of(masks[0])[0].absolute()}. "
            + (f"Files of its form are {listed(map(str, there), 3)}. " if there else "")
            + f"The index of groups fills {CASE}, and a format such as {{case:03d}} pads numbers."
        )
    return found


def _require_no_other_cases(template: str, found: Masks, index: Any, settings: SegmentationSettings) -> None:
    """Rows with no files, beside files with no rows, are likely to be the same cases under other names."""
    used = {path for mask in found.values() for path in files_of(mask)}
    one_class = template.replace(CLASS, next(iter(labels_by_name(settings)), ""))
    advice = "Other rows have no file: check the template's format, such as {case:03d}, or drop those rows."
    _refuse_files_without_rows(
        "preds", [path for path in templates.existing(one_class) if path not in used], index, advice
    )


def _from_folder(side: str, folder: Path, index: Any) -> Masks:
    files = _mask_files(side, folder)
    paths = list(files.values())
    if _holds_row_numbers(index) and not all(stem(path).isdecimal() for path in paths):
        raise ValueError(
            f"The index of groups may hold mere row numbers. Pass {_INDEX_BY_NAME}. If the numbers are cases, pass a "
            f"template as {side}, such as {templates.example(paths, _rows(index))!r}."
        )
    rows = _one_pairing(side, paths, list(files), index)
    if side == "preds":
        others = [path for path, row in zip(paths, rows, strict=True) if row is None]
        advice = f"To score only its rows, pass a template such as {templates.example(paths, _rows(index))!r}."
        _refuse_files_without_rows(side, others, index, advice)
    return {row: path for row, path in zip(rows, paths, strict=True) if row is not None}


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


def _in_table_order(side: str, masks: Any, index: Any) -> Masks:
    if is_path(masks) or not hasattr(masks, "__len__") or len(masks) != len(index):
        raise ValueError(f"{side} must be a template, a folder, or a list with a mask for each row of groups.")
    return dict(enumerate(masks))


def _rows_of_both(found: Mapping[str, Masks], index: Any) -> list[int]:
    preds, target = found["preds"], found["target"]
    if lacking := sorted(preds.keys() - target.keys()):
        raise ValueError(f"target has no file for {counted(len(lacking), 'prediction')}: {listed(index[lacking])}.")
    if lacking := sorted(target.keys() - preds.keys()):  # leaving out a model's failures would flatter it
        raise ValueError(
            f"preds has no file for {counted(len(lacking), 'target')} of cases in groups: {listed(index[lacking])}. "
            "Save an empty mask for a case that the model failed on, or drop the rows of cases that are not to be "
            "scored."
        )
    return sorted(preds)


def _by_equal_names(places: Mapping[str, str], arguments: Mapping[str, Any]) -> dict[str, list[Path]]:
    """Two folders with no table, as `dice_per_sample` takes them."""
    if len(places) < 2 or any(map(templates.fields_of, places.values())) or hasattr(arguments.get("groups"), "__len__"):
        raise TypeError(
            f"Beside a template or a folder, groups must be {_INDEX_BY_NAME}. Otherwise pass a list of masks or of "
            "paths, in the order of groups."
        )
    preds, target = (_by_name(side, Path(folder)) for side, folder in places.items())
    if lacking := [name for name in preds if name not in target]:
        raise ValueError(f"target has no file for {counted(len(lacking), 'prediction')}: {listed(lacking)}.")
    return {"preds": list(preds.values()), "target": [target[name] for name in preds]}


def _by_name(side: str, folder: Path) -> dict[str, Path]:
    files = _mask_files(side, folder)
    names = list(map(templates.without_extension, files))
    _require_one_file_each(side, files, names)
    return dict(zip(names, files.values(), strict=True))


# Lists


def _named_lists(arguments: Mapping[str, Any], index: Any) -> dict[str, Masks]:
    """The sides that are lists of files beside an index of names. A column of the table has its own rows."""
    found = {}
    for side in _SIDES:
        masks: Any = arguments.get(side)
        paths = paths_of(masks)
        if paths is None:
            continue
        if _is_column(masks, index):
            if index.is_unique and masks.index.is_unique and not _holds_row_numbers(index):
                found[side] = dict(zip(index.get_indexer(masks.index).tolist(), masks, strict=True))
        elif not index.is_unique:
            _require_order_of_index(side, paths, index)
        elif not _holds_row_numbers(index) or _are_its_numbers(paths, index):
            rows = _one_pairing(side, paths, [path.as_posix() for path in paths], index)
            _refuse_files_without_rows(
                side, [path for path, row in zip(paths, rows, strict=True) if row is None], index
            )
            found[side] = {row: mask for row, mask in zip(rows, masks, strict=True) if row is not None}
    return found


def _is_column(masks: Any, index: Any) -> bool:
    if not _is_pandas(masks):
        return False
    return bool(masks.index.equals(index) or (not _holds_row_numbers(masks.index) and masks.index.isin(index).all()))


def _are_its_numbers(paths: Sequence[Path], index: Any) -> bool:
    """Whether an index with no name, which is not 0, 1, 2, ... in any order, holds the files' whole names."""
    numbers = set(index)
    return numbers != set(range(len(index))) and all(
        stem(path).isdecimal() and int(stem(path)) in numbers for path in paths
    )


def _require_order_of_index(side: str, paths: Sequence[Path], index: Any) -> None:
    """An index that repeats names cannot put files in order, but it can show that they are not."""
    names = index.unique()
    pairings = [
        rows for rows in templates.fitting([path.as_posix() for path in paths], _rows(names)) if None not in rows
    ]
    if pairings and not _holds_row_numbers(index) and tuple(names.get_indexer(index)) not in pairings:
        raise ValueError(
            f"The index of groups repeats the names of the files in {side}, in another order. Give each file a row "
            f"of its own. {_AS_COLUMNS}"
        )


def _from_lists(arguments: dict[str, Any], lists: Mapping[str, Masks], index: Any) -> dict[str, Any]:
    """The order is that of the first list, which masks in memory beside it follow."""
    rows = list(next(iter(lists.values())))
    if len(lists) == 2:
        _rows_of_both(lists, index)
    masks = {side: [found[row] for row in rows] for side, found in lists.items()}
    return _with_rows(arguments, index, rows, False) | masks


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


def _with_rows(arguments: dict[str, Any], index: Any, rows: list[int], in_table_order: bool) -> dict[str, Any]:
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
    return arguments | {name: take(name, data) for name, data in others.items()}
