"""What is asked for, and what comes back."""

from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

import numpy as np

Row = dict[str, Any]
"""Of a table."""

_MAX_DRAWS = 5_000_000


class NoIntervalError(Exception):
    """There is no valid answer. The message says why, and becomes a result's `reason`."""


@dataclass(frozen=True)
class IntervalOptions:
    confidence: float = 0.95
    resamples: int = 1000
    seed: int = 0

    def __post_init__(self) -> None:
        confidence: Any = self.confidence
        if not (isinstance(confidence, Real) and 0.5 <= float(confidence) < 1):
            raise ValueError(f"confidence must be at least 0.5 and below 1, such as 0.95, but it is {confidence!r}.")
        object.__setattr__(self, "confidence", float(confidence))
        for name, least in (("resamples", 20), ("seed", 0)):
            value = getattr(self, name)
            if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
                raise ValueError(f"{name} must be an integer of at least {least}, but it is {value!r}.")
            object.__setattr__(self, name, int(value))

    def generator(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *stream])

    def shape_of_draws(self, groups: int) -> tuple[int, int]:
        if self.resamples * groups > _MAX_DRAWS:
            raise NoIntervalError(
                f"{self.resamples:,} resamples of {groups:,} groups are more than {_MAX_DRAWS:,} draws; lower resamples"
            )
        return self.resamples, groups


@dataclass(frozen=True, repr=False)
class Interval:
    """A metric with its uncertainty. Each number is a float, or with `average=None` an array over the classes.

    Attributes:
        value: The metric.
        low: The lower end of the confidence interval.
        high: Its upper end.
        p_value: Against "all groups are equal". For a gap it is below 1 - confidence just when `low` is above 0.
        chance: What a fair model would typically show at these group sizes; for a signed metric, without its sign.
        reason: Why any of them is NaN.
    """

    value: Any
    low: Any = np.nan
    high: Any = np.nan
    p_value: Any = np.nan
    chance: Any = np.nan
    reason: str | None = None
    size_low: Any = field(default=np.nan, repr=False)  # of the value without its direction
    size_high: Any = field(default=np.nan, repr=False)

    def __repr__(self) -> str:
        shown = [f"{name}={_rounded(getattr(self, name))}" for name in ("value", "low", "high", "p_value", "chance")]
        if self.reason:
            shown.append(f"reason={self.reason!r}")
        return f"Interval({', '.join(shown)})"


def _rounded(numbers: Any) -> str:
    if np.ndim(numbers):
        return f"[{', '.join(map(_rounded, numbers))}]"
    return f"{numbers:.4g}"
