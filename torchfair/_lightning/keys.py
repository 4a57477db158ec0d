"""Logger keys made from users' names."""

import itertools
import re
from functools import lru_cache
from typing import final

from torchfair._data.values import text_hash

_WORDS = {">=": "ge", "<=": "le", "<": "lt", ">": "gt", "=": "eq", "&": "and", "/": "slash", "+": "plus"}
# A full stop between digits stays, so any other one in a key opens or closes an escape.
_UNSAFE = re.compile(r">=|<=|^ | \Z|(?<![0-9])\.|\.(?![0-9])|[^A-Za-z0-9_ .-]")
_LONGEST = 64


@lru_cache(maxsize=2**16)
def safe(name: str) -> str:
    """One part of a key that every logger and file system accepts. Different names give different parts.

    >>> safe("F & >=60"), safe("18.5-25"), safe("Asian/Pacific")
    ('F .and. .ge.60', '18.5-25', 'Asian.slash.Pacific')
    """
    part = _UNSAFE.sub(lambda found: f".{_WORDS.get(found[0]) or f'u{ord(found[0]):x}'}.", name) or ".blank."
    if len(part) <= _LONGEST:
        return part
    return f"{part[: _LONGEST - 18]}.h{text_hash(name) % 2**64:016x}"


@final
class Keys:
    """Keys that a logger can store as files, as MLflow does: none is another's folder, or differs only in case.

    The name that comes first keeps its spelling, and a later one that would meet it gets ".v2". A report's metrics
    come before its groups, so a group called "n" is the one that gives way. A key never changes once it is given.
    """

    def __init__(self) -> None:
        self._paths: dict[tuple[str, tuple[str, ...], bool], str] = {}
        self._taken: set[str] = set()

    def of(self, prefix: str, parts: tuple[str, ...], is_folder: bool = False) -> str:
        if not parts:
            return prefix
        node = prefix, parts, is_folder
        if node not in self._paths:
            wanted = f"{self.of(prefix, parts[:-1], is_folder=True)}/{safe(parts[-1])}"
            candidates = itertools.chain([wanted], (f"{wanted}.v{version}" for version in itertools.count(2)))
            self._paths[node] = next(path for path in candidates if path.lower() not in self._taken)
            self._taken.add(self._paths[node].lower())
        return self._paths[node]
