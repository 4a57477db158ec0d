"""What torchfair raises and warns, and the phrases that its messages share."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from torchmetrics.utilities import rank_zero_warn


class Message(NamedTuple):
    """Something said to the user. A report shows every level; a metric issues the warnings."""

    level: Literal["warning", "note"]  # a warning could change a result; a note says how the input was read
    code: str  # a short, stable name for what happened, such as "ignored_samples"
    text: str

    def about(self, subject: str) -> "Message":
        return self._replace(text=f"{subject}: {self.text}")


class BadValuesError(ValueError):
    """Samples hold values that cannot be read. Raised after the sync, so on every rank together."""


class UnsettledError(BadValuesError):
    """More samples, or a trained model, could settle how these are to be read."""


class FairnessWarning(UserWarning):
    """A result is undefined, or leaves out something that could change it."""


def undefined(text: str) -> Message:
    """Why a result is NaN."""
    return Message("warning", "undefined", text)


def misleading(text: str) -> Message:
    """What a value that is defined leaves out, or why it could mislead."""
    return Message("warning", "misleading", text)


def issue_warnings(messages: Sequence[Message], on_undefined: str) -> None:
    """As one `FairnessWarning`. With `on_undefined="raise"`, an undefined result is an error instead."""
    reasons = [message.text for message in messages if message.code == "undefined"]
    if reasons and on_undefined == "raise":
        raise ValueError(" ".join([*reasons, "Pass undefined='nan' to get NaN instead."]))
    if warnings := [message.text for message in messages if message.level == "warning"]:
        rank_zero_warn(" ".join(warnings), FairnessWarning)


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def with_article(noun: str) -> str:
    return f"an {noun}" if noun[0] in "aeiou" else f"a {noun}"


def listed(items: Iterable[object], limit: int = 6) -> str:
    """The first few items, for a message."""
    shown = [repr(item) for item in items]
    return ", ".join(shown[:limit]) + (f" and {len(shown) - limit} more" if len(shown) > limit else "")


def require_matplotlib() -> None:
    try:
        import matplotlib  # noqa: F401
    except ImportError as error:
        raise ImportError('Plots need matplotlib, which the plot extra installs: pip install ".[plot]"') from error
