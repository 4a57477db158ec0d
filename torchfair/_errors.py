"""What torchfair raises and warns, and the phrases that its messages share."""

from collections.abc import Iterable
from typing import Literal, NamedTuple


class Message(NamedTuple):
    """Something said to the user. A report shows every level; a metric issues the warnings."""

    level: Literal["warning", "note"]  # a warning could change a result; a note says how the input was read
    code: str  # a short, stable name for what happened, such as "ignored_samples"
    text: str


class BadValuesError(ValueError):
    """Samples hold values that cannot be read. Raised after the sync, so on every rank together."""


class UnsettledError(BadValuesError):
    """More samples, or a trained model, could settle what these leave in doubt."""


class FairnessWarning(UserWarning):
    """A result is undefined, or leaves out something that could change it."""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def listed(items: Iterable[object], limit: int = 6) -> str:
    """The first few items, for a message."""
    shown = [repr(item) for item in items]
    return ", ".join(shown[:limit]) + (f" and {len(shown) - limit} more" if len(shown) > limit else "")


def require_matplotlib() -> None:
    try:
        import matplotlib  # noqa: F401
    except ImportError as error:
        raise ImportError('Plots need matplotlib, which the plot extra installs: pip install ".[plot]"') from error
