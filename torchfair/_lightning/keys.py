"""Logger keys made from users' names."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from torchfair._inputs.values import text_hash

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


def scalars(data: Mapping[str, Any]) -> dict[tuple[str, ...], float]:
    """A report's numbers by the parts of their key, in an order that every rank agrees on."""
    separate = data["metadata"]["options"].get("average", "macro") is None
    found = {}
    for table, place in (
        ("summary", ("attribute",)),
        ("by_group", ("attribute", "group")),
        ("class_summary" if separate else None, ("attribute", "class")),
    ):
        for row in data[table] if table else ():
            for column, value in row.items():
                if column not in _NOT_LOGGED and (column != "n" or table != "class_summary"):
                    found[(*(row[name] for name in place), column)] = float("nan") if value is None else value
    return found
