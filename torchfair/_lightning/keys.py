"""Logger keys made from users' names."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from torchfair._table.values import text_hash

Scalars = dict[tuple[str, ...], float]

_WORDS = {">=": "ge", "<=": "le", "<": "lt", ">": "gt", "=": "eq", "&": "and", "/": "slash", "+": "plus"}
# A full stop between digits stays, so any other one in a key opens or closes an escape.
_UNSAFE = re.compile(r">=|<=|^ | \Z|(?<![0-9])\.|\.(?![0-9])|[^A-Za-z0-9_ .-]")
_LONGEST = 64
_NOT_LOGGED = ("attribute", "group", "class", "skipped")


@lru_cache(maxsize=2**16)
def safe(name: str) -> str:
    """One part of a key that every logger and file system accepts. Different names give different parts.

    >>> safe("F & >=60"), safe("18.5-25"), safe("Asian/Pacific")
    ('F .and. .ge.60', '18.5-25', 'Asian.slash.Pacific')
    """
    part = _UNSAFE.sub(lambda found: f".{_WORDS.get(found[0]) or f'u{ord(found[0]):x}'}.", name) or ".blank."
    return part if len(part) <= _LONGEST else f"{part[: _LONGEST - 18]}.h{text_hash(name) % 2**64:016x}"


def scalars(data: Mapping[str, Any]) -> Scalars:
    """A report's numbers by the parts of their key, in an order that every rank agrees on."""
    separate = data["metadata"]["options"].get("average", "macro") is None
    places: list[tuple[tuple[str, ...], Mapping[str, Any]]] = [((row["attribute"],), row) for row in data["summary"]]
    places += [((row["attribute"], row["group"]), row) for row in data["by_group"]]
    # One part longer than a group's key, so that a class and a group of the same name never meet.
    places += [((row["attribute"], "class", row["class"]), row) for row in data["class_summary"] if separate]
    return {
        (*place, column): float("nan") if value is None else value
        for place, row in places
        for column, value in row.items()
        if column not in _NOT_LOGGED
    }
