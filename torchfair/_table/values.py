"""Single values on the host: what counts as missing, when two names are one, and how text is kept in a tensor."""

import unicodedata
from collections.abc import Mapping
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from hashlib import blake2b
from numbers import Integral, Real

import numpy as np
from torch import Tensor

Value = int | float | str
"""A number or stripped text. The empty text is the missing value."""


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
        return int(value) if abs(int(value)) < 2**63 else str(value)
    if isinstance(value, Real | Decimal):
        # A float32 0.1 is the number that it prints as.
        number = float(str(value)) if isinstance(value, np.floating) else float(value)
        return "" if number != number else int(number) if number.is_integer() and abs(number) < 2**63 else number
    if isinstance(value, list | tuple | set | Mapping):
        raise TypeError(f"Expected one number or name for each sample, but got {value!r:.60}.")
    return str(value)


def as_number(value: Value) -> Value:
    """The number that text such as "34" or "True" spells; anything else as it is."""
    if not isinstance(value, str):
        return value
    if value.lower() in ("false", "true"):
        return int(value.lower() == "true")
    try:
        return plain(float(value))
    except ValueError:
        return value


def require_number(value: Value, name: str, advice: str = "Pass numbers.") -> float:
    """A number, with NaN for a missing value."""
    number = as_number(value)
    if isinstance(number, str) and number:
        raise TypeError(f"{name} holds the text {number!r}. {advice}")
    return float("nan") if isinstance(number, str) else number


def identity(value: Value) -> str:
    """Equal for values that name the same thing: 1 and "1", "Female" and "FEMALE"."""
    return str(value) if type(value) is int else unicodedata.normalize("NFC", str(value)).casefold()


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


def decoded(column: Tensor, texts: Mapping[int, str]) -> list[Value]:
    """The values that a short column of numbers and text codes stands for."""
    numbers = column.cpu().numpy() if column.is_floating_point() else column.tolist()
    return [texts.get(value, value) if isinstance(value, int) else value for value in map(plain, numbers)]
