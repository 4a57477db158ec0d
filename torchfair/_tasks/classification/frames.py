"""The column names of `preds` and `target`, which pair the columns and stand in for options."""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from itertools import product
from os.path import commonprefix
from typing import Any

from torchfair._data.values import as_number, identity
from torchfair._errors import listed
from torchfair._tasks.classification.options import ClassificationSettings

_IMPLIED = "options "  # the start of a flag, which goes on with the options as JSON

Names = list[str]  # of one frame's columns, in its order


def paired_by_name(data: Mapping[str, Any], settings: ClassificationSettings) -> tuple[Mapping[str, Any], list[str]]:
    """`data` with the columns of its frames in one order, and the flag of the options that their names imply."""
    frames = {key: data[key] for key in ("preds", "target") if len(getattr(data.get(key), "columns", ())) > 1}
    if not frames:
        return data, []
    names = _class_names(frames, settings)
    order = _order(names, settings)
    paired = {}
    for key, frame in frames.items():
        if _identities(names[key]) == _identities(order):
            columns = dict(zip(map(_identity, names[key]), frame.columns, strict=True))
            paired[key] = frame[[columns[_identity(name)] for name in order]]
    options = _implied_by(order, paired.keys(), settings)
    return {**data, **paired}, [_IMPLIED + json.dumps(options)] if options else []


def implied_options(flags: Collection[str]) -> dict[str, Any]:
    """Of batches with these flags."""
    implied = [json.loads(flag.removeprefix(_IMPLIED)) for flag in sorted(flags) if flag.startswith(_IMPLIED)]
    if len(implied) > 1:
        raise ValueError(
            f"Every batch, on every rank, must have the same column names, but some imply {implied[0]} and others "
            f"{implied[1]}. If only their order differs, pass num_labels or num_classes, and class_names to set it."
        )
    return next(iter(implied), {})


def _identity(name: object) -> str:
    return identity(as_number(str(name)))


def _identities(names: Iterable[object]) -> frozenset[str]:
    return frozenset(map(_identity, names))


def _is_numbered(names: Names) -> bool:
    """As pandas names columns that were given no names."""
    return _identities(names) == _identities(range(len(names)))


def _class_names(frames: Mapping[str, Any], settings: ClassificationSettings) -> dict[str, Names]:
    """The columns' names; without a part that a whole frame shares, as "prob_", where only that makes them fit."""
    given = {key: list(map(str, frame.columns)) for key, frame in frames.items()}
    for key, names in given.items():
        if len(_identities(names)) < len(names):
            raise ValueError(f"Each column of {key} needs its own name, but they are {listed(names, 20)}.")
    choices = list(product(*((names, _without_shared_part(names)) for names in given.values())))
    agreeing = [choice for choice in choices if len(set(map(_identities, choice))) == 1]
    if agreeing:
        chosen = max(agreeing, key=lambda choice: _are_declared(choice[0], settings))
        return dict(zip(given, chosen, strict=True))
    of_preds, of_target = map(_identities, given.values())
    if not of_preds.isdisjoint(of_target):
        raise ValueError(
            f"The columns of preds and target are paired by name, but only one of them has "
            f"{listed(sorted(of_preds ^ of_target))}. Select the same columns from both, or pass .to_numpy() to pair "
            "them by position."
        )
    return given


def _without_shared_part(names: Names) -> Names:
    """Such a part ends, or starts, at a character that is no letter or digit."""
    prefix = re.sub(r"[^\W_]*$", "", commonprefix(names))  # noqa: RUF071 (these are no paths)
    rest = [name.removeprefix(prefix) for name in names]
    suffix = re.sub(r"^[^\W_]*", "", commonprefix([name[::-1] for name in rest])[::-1])  # noqa: RUF071
    return [name.removesuffix(suffix) for name in rest]


def _are_declared(names: Names, settings: ClassificationSettings) -> bool:
    if settings.class_names is not None:
        return _identities(names) == _identities(settings.class_names)
    return _picks_a_column(settings) and _identity(settings.pos_label) in _identities(names)


def _picks_a_column(settings: ClassificationSettings) -> bool:
    return settings.pos_label is not None and settings.score_column is None and not settings.classes


def _order(names: Mapping[str, Names], settings: ClassificationSettings) -> Names:
    """That of class_names, or else of `preds`. The positive class comes first, whatever the order of a batch."""
    first = next(iter(names.values()))
    if settings.class_names is not None and any(_are_declared(each, settings) for each in names.values()):
        return list(map(str, settings.class_names))
    if _is_numbered(first):
        return list(map(str, range(len(first))))
    if "preds" in names and _are_declared(first, settings):
        return sorted(first, key=lambda name: (_identity(name) != _identity(settings.pos_label), name))
    return first


def _implied_by(order: Names, paired: Collection[str], settings: ClassificationSettings) -> dict[str, Any]:
    if _is_numbered(order) or settings.class_names is not None or settings.score_column is not None:
        return {}
    if len(order) == settings.classes:
        return {"class_names": order}
    options: dict[str, Any] = {}
    if _are_declared(order, settings):
        column = list(map(_identity, order)).index(_identity(settings.pos_label))
        if "preds" in paired:
            options["score_column"] = column
        if "target" in paired:  # one-hot rows, which are read as the number of their column
            options["pos_label"] = column
    elif len(paired) == 2 and not settings.classes and settings.pos_label is None:
        options = {"num_labels": len(order), "class_names": order}
    return options
