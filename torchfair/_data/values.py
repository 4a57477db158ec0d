"""Single values on the host: what counts as missing, when two names are one, and how text is kept in a tensor."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from hashlib import blake2b
from numbers import Integral, Real
from typing import Any

import numpy as np
from torch import Tensor

Value = int | float | str
"""A number or stripped text. The empty text is the missing value."""

_INVISIBLE = dict.fromkeys([0, 0xAD, 0x200B, 0x200E, 0x200F, 0x2060, 0xFEFF])  # NUL, soft hyphen, zero widths
_LOOKS_MISSING = re.compile(
    r"[?.-]+|#?n[/.]?a\.?|<na>|nan|none|null|missing|unk(nown)?|not (known|recorded|reported|available)|declined"
)


def plain(value: object) -> Value:
    if type(value) is int and abs(value) < 2**63:
        return value
    if isinstance(value, Enum):
        return plain(value.value)
    if isinstance(value, str):
        return str(value).strip()
    if value is None or type(value).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return ""
    if isinstance(value, bytes):
        return value.decode().strip()
    if isinstance(value, Tensor | np.ndarray):
        return plain(value.tolist())
    if isinstance(value, Integral | np.bool_):
        if abs(int(value)) < 2**63:
            return int(value)
        return str(value)
    if isinstance(value, np.floating):
        return _plain_float(float(str(value)))  # a float32 0.1 is the number that it prints as
    if isinstance(value, Real | Decimal):
        return _plain_float(float(value))
    if isinstance(value, list | tuple | set | Mapping):
        raise TypeError(f"Expected one number or name for each sample, but got {value!r:.60}.")
    return str(value)


def _plain_float(number: float) -> Value:
    if math.isnan(number):
        return ""
    if number.is_integer() and abs(number) < 2**63:
        return int(number)
    return number


def as_number(value: Value) -> Value:
    """The number that text such as "34" or "True" spells; anything else as it is."""
    if not isinstance(value, str):
        return value
    if value.lower() in ("false", "true"):
        return int(value.lower() == "true")
    try:
        return plain(float(identity(value).replace("\N{MINUS SIGN}", "-")))
    except ValueError:
        return value


def require_number(value: Value, name: str, advice: str = "Pass numbers.") -> float:
    """A number, with NaN for a missing value."""
    number = as_number(value)
    if not isinstance(number, str):
        return number
    if number:
        raise TypeError(f"{name} holds the text {number!r}. {advice}")
    return math.nan


def require_integer(option: str, value: Any, low: int, high: int | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or value < low or (high is not None and value > high):
        bound = f"from {low} to {high:,}" if high else f"of at least {low}"
        raise ValueError(f"{option} must be a whole number {bound}, but it is {value!r}.")
    return value


def as_list(given: Any) -> list[Any]:
    """An argument that is one item, several, or None."""
    if hasattr(given, "tolist"):
        given = given.tolist()
    if given is None:
        return []
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        return [given]
    return list(given)


def identity(value: Value) -> str:
    """Equal for values that read the same: 1 and "1", "Female" and "FEMALE", names with other spaces or widths."""
    if type(value) is int:
        return str(value)
    return " ".join(unicodedata.normalize("NFKC", str(value)).translate(_INVISIBLE).casefold().split())


def by_spelling(values: list[Value], counts: list[int]) -> tuple[list[Value], list[int]]:
    """The commonest spelling of each name, in natural order; and each value's position, the last for a missing one."""
    spellings: dict[str, Counter[Value]] = defaultdict(Counter)
    for value, count in zip(values, counts, strict=True):
        if identity(value):
            spellings[identity(value)][value] += count
    names = sorted(map(_commonest, spellings.values()), key=_natural_order)
    position = {identity(name): index for index, name in enumerate(names)} | {"": len(names)}
    return names, [position[identity(value)] for value in values]


def _commonest(seen: Counter[Value]) -> Value:
    return min(seen, key=lambda value: (-seen[value], str(value)))


def _natural_order(value: Value) -> tuple[bool, float, str]:
    number = as_number(value)
    if isinstance(number, str):
        return True, 0, identity(value)
    return False, number, identity(value)


def looks_missing(value: Value) -> bool:
    """Whether a name is one that people type where they have no value."""
    return _LOOKS_MISSING.fullmatch(identity(value)) is not None


def text_hash(text: str) -> int:
    """64 bits that every process agrees on."""
    return int.from_bytes(blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest(), "big", signed=True)


@lru_cache(maxsize=2**16)
def text_code(text: str) -> int:
    """The number that stands for `text` in a column.

    It depends on the text alone, so batches and ranks join with no renumbering, and it is exact in float64.
    """
    return -(2**52) - text_hash(text) % 2**52


MISSING = text_code("")


def decoded(column: np.ndarray, texts: Mapping[int, str]) -> list[Value]:
    """The values that a short column of numbers and text codes stands for."""
    numbers = map(plain, column) if column.dtype.kind == "f" else column.tolist()
    return [texts.get(number, number) for number in numbers]  # type: ignore[arg-type]
