"""A column of values -> groups; and several attributes -> their combinations."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchfair._classification.inputs import matches
from torchfair._core.samples import Attribute
from torchfair._errors import BadValuesError, listed
from torchfair._groups.grouping import MAX_GROUPS, Grouping, bin_names
from torchfair._table.distinct import Distinct, distinct, refuse
from torchfair._table.table import BOOLEAN, GROUP, TOO_MANY_TEXTS, Table
from torchfair._table.values import MISSING, Value, as_number, identity

MAX_UNDECLARED_NUMBERS = 20
SIDES = ["privileged", "unprivileged"]
_JOIN = " & "


def read_attribute(table: Table, name: str, grouping: Grouping) -> Attribute:
    if TOO_MANY_TEXTS in table.info.flags:
        raise _too_many_groups("An attribute")
    if grouping.bins is not None:
        return _binned(table, name, grouping)
    found = distinct(table, GROUP + name)
    # Refused before each value is looked at. There is room for several spellings of each group.
    if len(found.numbers) > 3 * MAX_GROUPS and grouping.privileged is None:
        raise _too_many_groups(f"The attribute {name!r}")
    values = found.values(table.info.texts)
    signed = -1 in grouping.names if grouping.names else callable(grouping.privileged) and _goes_below_zero(values)
    absent = {"", *grouping.missing_numbers, *([] if signed else [-1])}
    if table.columns[GROUP + name].dtype is torch.float32:
        absent |= {float(str(np.float32(number))) for number in grouping.missing_numbers}
    values = ["" if value in absent else value for value in values]
    if grouping.names is not None:
        return _declared(table, name, grouping, found, values)
    return _discovered(table, name, grouping, found, values)


def _declared(table: Table, name: str, grouping: Grouping, found: Distinct, values: list[Value]) -> Attribute:
    names = grouping.names or {}
    position: dict[Value, int] = {code: index for index, code in enumerate(names)} | {"": len(names)}
    position = {number: position[code] for number, code in grouping.numeric_names.items()} | position
    if any(value not in position for value in values):
        known = (
            f"group_names {names}" if grouping.named else f"num_groups={len(names)}, which allows 0 to {len(names) - 1}"
        )
        refuse(
            table,
            found.lookup([value not in position for value in values]).bool(),
            table.columns[GROUP + name],
            f"The attribute {name!r} has an unknown group",
            f"It is declared by {known:.200}. Declare every group, or mark the value with -1 or missing=[...].",
        )
    codes = found.lookup([position[value] for value in values])
    groups = list(names.values())
    sides = _sides(name, grouping, codes, groups, list(groups if grouping.named else names))
    return Attribute(name, groups, codes, grouping.min_size, sides)


def _discovered(table: Table, name: str, grouping: Grouping, found: Distinct, values: list[Value]) -> Attribute:
    # A column that needs `missing` to be rid of its "?" is text by accident.
    numbers = sum(not isinstance(as_number(value) if grouping.missing else value, str) for value in values)
    boolean = BOOLEAN + GROUP + name in table.info.flags and set(values) <= {0, 1, ""}
    continuous = numbers > MAX_UNDECLARED_NUMBERS or (numbers > 0 and callable(grouping.privileged) and not boolean)
    if continuous:
        if grouping.privileged is None:
            raise BadValuesError(
                f"The attribute {name!r} has {numbers:,} different numbers, and more than {MAX_UNDECLARED_NUMBERS} are "
                "not taken for groups. Cut a measure with bins=[40, 60] or bins=4, or declare codes with num_groups."
            )
        codes = found.lookup([2 if value == "" else int(not _is_privileged(grouping, value)) for value in values])
        sides = Attribute(name, SIDES, codes, grouping.min_size)
        return Attribute(name, SIDES, codes, grouping.min_size, sides)

    spellings: dict[str, Counter[Value]] = defaultdict(Counter)
    for value, count in zip(values, found.counts.tolist(), strict=True):
        if value != "":
            spellings[identity(value)][value] += count
    if len(spellings) > MAX_GROUPS:
        raise _too_many_groups(f"The attribute {name!r}")
    commonest = [min(seen, key=lambda value: (-seen[value], str(value))) for seen in spellings.values()]
    commonest.sort(key=_natural_order)
    position = {identity(value): index for index, value in enumerate(commonest)} | {"": len(commonest)}
    codes = found.lookup([position[identity(value)] for value in values])
    shown = [bool(value) if boolean else value for value in commonest]
    groups = list(map(str, shown))
    return Attribute(name, groups, codes, grouping.min_size, _sides(name, grouping, codes, groups, shown))


def _natural_order(value: Value) -> tuple[bool, float, str]:
    number = as_number(value)
    return (True, 0, identity(value)) if isinstance(number, str) else (False, number, identity(value))


def _binned(table: Table, name: str, grouping: Grouping) -> Attribute:
    column = table.columns[GROUP + name]
    absent = column.isnan()
    for number in (MISSING, *grouping.missing_numbers):
        absent = absent | matches(column, number)
    if table.info.texts:
        text = torch.isin(column.double(), torch.tensor(list(table.info.texts), device=column.device).double())
        advice = "Mark it with missing=[...], or give bins to numeric attributes only: bins={'age': [40, 60]}."
        refuse(table, text & ~absent, column, f"The attribute {name!r} has bins, but is not a number", advice)
    if isinstance(grouping.bins, list):
        below = grouping.bins[0] == 0 and bool(((column < 0) & ~absent & ~matches(column, -1)).any())
        signed = grouping.bins[0] < 0 or below
    else:
        signed = _goes_below_zero(column[(column < 0) & ~absent].unique().tolist())
    absent = absent if signed else absent | matches(column, -1)

    if isinstance(grouping.bins, list):
        cuts = grouping.bins
        column = column if column.is_floating_point() else column.double()
    else:
        column = column.double()
        cuts = _quantile_cuts(column[~absent].cpu().numpy(), grouping.bins or 2)
    groups = bin_names(cuts) if cuts else ["all"]
    edges = torch.tensor(cuts, dtype=column.dtype, device=column.device)
    codes = torch.bucketize(column.contiguous(), edges, right=True).masked_fill_(absent, len(groups))
    if not callable(grouping.privileged):
        return Attribute(name, groups, codes, grouping.min_size, _sides(name, grouping, codes, groups, groups))
    original = table.columns[GROUP + name]
    present = distinct(Table({name: original[~absent]}), name)
    side = present.lookup([int(not _is_privileged(grouping, value)) for value in present.values({})])
    sides = Attribute(name, SIDES, torch.full_like(codes, 2).masked_scatter_(~absent, side), grouping.min_size)
    return Attribute(name, groups, codes, grouping.min_size, sides)


def _goes_below_zero(values: Sequence[Value]) -> bool:
    """-1 marks a missing age, but is an ordinary value of a measure with several other negative values."""
    return sum(not isinstance(value, str) and value < 0 and value != -1 for value in values) > 1


def _quantile_cuts(values: np.ndarray, bins: int) -> list[float]:
    finite = values[np.isfinite(values)]
    if not len(finite):
        return []
    cuts = np.unique(np.quantile(finite, np.arange(1, bins) / bins))
    return cuts[cuts > values.min()].tolist()


def _is_privileged(grouping: Grouping, value: Any) -> bool:
    privileged: frozenset[str] | Callable[[Any], Any] = grouping.privileged or frozenset()
    if callable(privileged):
        return bool(privileged(value))
    return identity(value) in privileged or identity(as_number(str(value))) in privileged


def _sides(name: str, grouping: Grouping, codes: Tensor, groups: list[str], values: list[Any]) -> Attribute | None:
    if grouping.privileged is None:
        return None
    side = [int(not _is_privileged(grouping, value)) for value in values]
    return Attribute(name, SIDES, torch.tensor([*side, 2], device=codes.device)[codes], grouping.min_size)


def doubts(attribute: Attribute, grouping: Grouping, ignored: Table | None) -> list[str]:
    """Groups that the user may expect, but that are not there."""
    if grouping.privileged is None and ignored is None:
        return []
    found, present = [], {identity(name) for group in attribute.groups for name in (group, as_number(group))}
    if isinstance(grouping.privileged, frozenset) and attribute.groups is not SIDES:
        unmatched = sorted(grouping.privileged - present)
        if 0 < len(unmatched) < len(grouping.privileged):
            found.append(f"{attribute.name}: privileged names {listed(unmatched)}, which no sample has.")
    if ignored is not None and grouping.names is None and grouping.bins is None and attribute.groups is not SIDES:
        with suppress(BadValuesError):  # rows that only pad a batch may hold anything
            groups = read_attribute(ignored, attribute.name, replace(grouping, privileged=None)).groups
            if lost := [group for group in groups if identity(group) not in present]:
                found.append(f"{attribute.name}: left out {listed(lost)} (every target is ignore_index).")
    return found


def absent_from_combinations(attribute: Attribute) -> list[str]:
    """A declared group with no samples is in no combination, so only this can name it."""
    sizes = torch.bincount(attribute.codes, minlength=len(attribute.groups)).tolist()
    empty = [group for group, size in zip(attribute.groups, sizes, strict=False) if not size]
    return [f"{attribute.name}: left out {listed(empty)} (no samples)."] if empty else []


def intersection(attributes: list[Attribute]) -> Attribute:
    """The combinations that occur. A sample is privileged if it is so in every attribute that says who is."""
    first = attributes[0]
    if len(attributes) == 1:
        return first
    name = joined([attribute.name for attribute in attributes])
    absent = torch.stack([attribute.codes == len(attribute.groups) for attribute in attributes]).any(0)
    combinations: list[list[str]] = [[]]
    codes = torch.zeros_like(first.codes)
    for attribute in attributes:
        size = len(attribute.groups)
        found = distinct(Table({name: (codes * size + attribute.codes).masked_fill_(absent, -1)}), name)
        cells = found.numbers.tolist()
        skip = int(-1 in cells)
        if len(cells) - skip > MAX_GROUPS:
            raise _too_many_groups(f"The combination of {listed(part.name for part in attributes)}")
        combinations = [[*combinations[cell // size], attribute.groups[cell % size]] for cell in cells[skip:]]
        codes = found.lookup([len(combinations)] * skip + list(range(len(combinations))))
    min_size = max(attribute.min_size for attribute in attributes)
    sides = None
    if known := [attribute.sides.codes for attribute in attributes if attribute.sides is not None]:
        sides = Attribute(name, SIDES, torch.stack(known).amax(0).masked_fill_(absent, 2), min_size)
    return Attribute(name, list(map(joined, combinations)), codes, min_size, sides)


def joined(parts: list[str]) -> str:
    """Parts that could be confused with the joint are quoted, so that two combinations never share a name."""
    return _JOIN.join(
        json.dumps(part, ensure_ascii=False) if _JOIN in f" {part} " or part.startswith('"') else part for part in parts
    )


def _too_many_groups(subject: str) -> BadValuesError:
    return BadValuesError(
        f"{subject} has more than {MAX_GROUPS:,} groups, which is the limit. Were ids passed as groups? They belong in "
        "sample_ids or subject_ids. Otherwise use bins in place of num_groups, merge groups, or cross fewer attributes."
    )
