"""The column names of `preds` and `target`, which pair the columns and stand in for options."""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from itertools import product
from os.path import commonprefix
from typing import Any

import numpy as np

from torchfair._data.values import as_number, identity
from torchfair._errors import listed
from torchfair._tasks.classification.options import ClassificationSettings

_FLAG = "frames "  # it goes on with JSON: each frame's "columns" as they are stored, and the "options" that they imply
_WORD_BREAK = re.compile(r"(?<=[\W_])|(?=[\W_])|(?<=[a-z])(?=[A-Z\d])")

ColumnNames = list[str]  # of one frame's columns


def paired_by_name(
    data: Mapping[str, Any], settings: ClassificationSettings, earlier_flags: Collection[str]
) -> tuple[Mapping[str, Any], list[str]]:
    """`data` with the columns of its frames in one order, which is that of earlier batches; and its flags."""
    frames = {key: data[key] for key in ("preds", "target") if len(getattr(data.get(key), "columns", ())) > 1}
    if not frames:
        return data, []
    names = _class_names(frames, settings)
    order = _order(names, _name_of(data.get("target")), settings)
    paired = [key for key in names if _identities(names[key]) == _identities(order)]
    earlier = _record(earlier_flags).get("columns", {}).get(paired[0], order)
    if earlier != order and _identities(earlier) == _identities(order):
        by_position = [data.get(key, ()) for key in ("preds", "target") if key not in paired]
        if all(np.ndim(values) < 2 for values in by_position):  # a matrix could be in either order
            order = earlier

    reordered = {}
    for key in paired:
        positions = [_position(name, names[key]) for name in order]
        reordered[key] = getattr(frames[key], "iloc", frames[key])[:, positions]
    record = {"columns": names | dict.fromkeys(paired, order), "options": _implied_by(order, paired, settings)}
    return {**data, **reordered}, [_FLAG + json.dumps(record)]


def implied_options(flags: Collection[str]) -> dict[str, Any]:
    """Of batches with these flags."""
    return _record(flags).get("options", {})


def _record(flags: Collection[str]) -> dict[str, Any]:
    records = [json.loads(flag.removeprefix(_FLAG)) for flag in sorted(flags) if flag.startswith(_FLAG)]
    if len(records) > 1:
        raise ValueError(
            f"Every batch, on every rank, must have the same column names, but some have {records[0]['columns']} and "
            f"others {records[1]['columns']}. If only their order differs, select them in one order, or set that with "
            "class_names."
        )
    return next(iter(records), {})


def _identity(name: object) -> str:
    """Equal for "1", "True" and "yes", and for any name in another letter case."""
    spelt = identity(as_number(str(name)))
    return {"no": "0", "yes": "1"}.get(spelt, spelt)


def _identities(names: Iterable[object]) -> frozenset[str]:
    return frozenset(map(_identity, names))


def _position(name: object, names: ColumnNames) -> int:
    return list(map(_identity, names)).index(_identity(name))


def _are_numbers(names: ColumnNames) -> bool:
    """Whether they are 0, 1, ... in any order."""
    return _identities(names) == _identities(range(len(names)))


def _class_names(frames: Mapping[str, Any], settings: ClassificationSettings) -> dict[str, ColumnNames]:
    """The columns' names; without a part that a whole frame shares, as "prob_", where only that makes them fit."""
    given = {key: list(map(str, frame.columns)) for key, frame in frames.items()}
    for key, names in given.items():
        if len(_identities(names)) < len(names):
            raise ValueError(f"Each column of {key} needs its own name, but they are {listed(names, 20)}.")

    def fit(choice: tuple[ColumnNames, ...]) -> tuple[bool, bool]:
        numbers_classes = len(choice) == 1 and not settings.num_labels and _are_numbers(choice[0])
        return _are_declared(choice[0], settings), numbers_classes

    choices = list(product(*((names, _without_shared_part(names)) for names in given.values())))
    if agreeing := [choice for choice in choices if len(set(map(_identities, choice))) == 1]:
        return dict(zip(given, max(agreeing, key=fit), strict=True))
    for of_preds, of_target in (map(_identities, choice) for choice in choices):
        if of_preds & of_target:
            raise ValueError(
                f"The columns of preds and target are paired by name, but only one of them has "
                f"{listed(sorted(of_preds ^ of_target))}. Select the same columns from both, or pass .to_numpy() to "
                "pair them by position."
            )
    return given


def _without_shared_part(names: ColumnNames) -> ColumnNames:
    """Without the words that all of them begin or end with."""
    words = [[word for word in _WORD_BREAK.split(name) if word] for name in names]
    start = len(commonprefix(words))  # noqa: RUF071 (these are no paths)
    end = len(commonprefix([each[start:][::-1] for each in words]))  # noqa: RUF071
    return ["".join(each[start : len(each) - end]) for each in words]


def _are_declared(names: ColumnNames, settings: ClassificationSettings) -> bool:
    if settings.class_names is not None:
        return _identities(names) == _identities(settings.class_names)
    return (
        settings.pos_label is not None and not settings.classes and _identity(settings.pos_label) in _identities(names)
    )


def _order(names: Mapping[str, ColumnNames], target_name: str | None, settings: ClassificationSettings) -> ColumnNames:
    """That of class_names, or else of `preds`. Where a label picks a column they are sorted, as unnamed ones are."""
    first = next(iter(names.values()))
    if settings.class_names is not None and any(_are_declared(each, settings) for each in names.values()):
        return list(map(str, settings.class_names))
    if settings.score_column is not None:
        return first
    if _are_numbers(first):
        return sorted(first, key=lambda name: int(_identity(name)))
    if "preds" in names and _are_declared(first, settings):
        return sorted(first)
    if "preds" in names and isinstance(settings.positive, str) and not settings.classes:
        raise ValueError(
            f"pos_label={settings.pos_label!r} names none of the columns of preds, which are {listed(first)}. Rename "
            "its column, or pass its position as score_column."
        )
    if len(first) == 2 and not settings.classes and target_name in _identities(first):
        return sorted(first, key=lambda name: _identity(name) == target_name)  # the second column is the positive one
    return first


def _name_of(column: Any) -> str | None:
    """Of a Series, or of a frame of one column."""
    names = getattr(column, "columns", [getattr(column, "name", None)])
    if len(names) != 1 or names[0] is None:
        return None
    return _identity(names[0])


def _implied_by(order: ColumnNames, paired: Collection[str], settings: ClassificationSettings) -> dict[str, Any]:
    if settings.class_names is not None or order == list(map(str, range(len(order)))):  # pandas' names for no names
        return {}
    if settings.classes:
        return {"class_names": order} if len(order) == settings.classes else {}
    if settings.pos_label is None and settings.score_column is None:
        return {"num_labels": len(order), "class_names": order} if len(paired) == 2 else {}
    options: dict[str, Any] = {}
    column = _position(settings.pos_label, order) if _are_declared(order, settings) else None
    if "preds" in paired and settings.score_column is None and column is not None:
        options["score_column"] = column
    if "target" in paired:  # one-hot rows, which are read as the number of their column
        if column is not None:
            options["pos_label"] = column
        elif len(paired) == 2:
            options["pos_label"] = settings.score_column if settings.pos_label is None else settings.pos_label
    return options
