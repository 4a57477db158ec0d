"""Where a number lies on an axis of the page."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import final

_MARGIN = 0.04
_ROOM_FOR_A_LABEL = 4  # characters


@final
@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    is_log: bool = False

    @classmethod
    def around(cls, numbers: Iterable[float | None], is_log: bool = False) -> "Scale":
        known = [number for number in numbers if number is not None and math.isfinite(number)] or [1]
        low, high = min(known), max(known)
        if math.isclose(low, high):
            spread = abs(low) / 10 or 1
            return cls(low - spread, high + spread, is_log)
        return cls(low, high, is_log)

    def at(self, number: float) -> float:
        """In percent of its length. What lies beyond it is at 0 or 100."""
        if self.is_log and number <= 0:
            return 0
        low, high, number = map(math.log if self.is_log else float, (self.low, self.high, number))
        share = _MARGIN + (1 - 2 * _MARGIN) * (number - low) / (high - low)
        return round(100 * min(max(share, 0), 1), 1)

    def ticks(self, most: int) -> dict[str, float]:
        """The places of up to `most` round numbers, by their labels."""
        if self.is_log and self.high > 10 * self.low:
            powers = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)) + 1)
            choices = ([digit * 10.0**power for power in powers for digit in digits] for digits in ((1, 3), (1,)))
        else:
            unit = 10.0 ** math.floor(math.log10((self.high - self.low) / most))
            choices = (self._multiples(unit * digit) for digit in (1, 2, 5, 10, 20))
        for choice in choices:
            places = {f"{number:z,.10g}": self.at(number) for number in choice if 0 < self.at(number) < 100}
            if len(places) <= most and len("".join(places)) <= _ROOM_FOR_A_LABEL * most:
                break
        return places

    def _multiples(self, step: float) -> list[float]:
        return [step * times for times in range(math.floor(self.low / step), math.ceil(self.high / step) + 1)]
