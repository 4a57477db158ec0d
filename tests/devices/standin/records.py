"""What the device was asked to do, and by which line."""

import sys
from collections import Counter
from contextlib import contextmanager
from typing import NamedTuple

_open_records = []


class Call(NamedTuple):
    operator: str
    site: str
    launches: int
    waits: int
    bytes_moved: int


class Record(list):
    """The calls made inside `record()`."""

    @property
    def launches(self):
        return sum(call.launches for call in self)

    @property
    def waits(self):
        return sum(call.waits for call in self)

    @property
    def bytes_moved(self):
        return sum(call.bytes_moved for call in self)

    def by_site(self, cost):
        """The lines that cause the most "launches", "waits" or "bytes_moved", as text."""
        totals = Counter()
        for call in self:
            totals[f"{call.site} {call.operator}"] += getattr(call, cost)
        return "\n".join(f"{total:>12,} {site}" for site, total in (+totals).most_common(15))


@contextmanager
def record():
    calls = Record()
    _open_records.append(calls)
    try:
        yield calls
    finally:
        _open_records.pop()


def log(operator, launches, waits, bytes_moved):
    for calls in _open_records:
        calls.append(Call(operator, _calling_line(), launches, waits, bytes_moved))


def _calling_line():
    frame = sys._getframe()
    while frame:
        module = frame.f_globals.get("__name__", "")
        if module.startswith("torchfair."):
            return f"{module}:{frame.f_lineno}"
        frame = frame.f_back
    return "outside torchfair"
