"""`Statistic`: one object that says all there is to say about a number that each group has."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import final

import numpy as np

from torchfair._stats.samples import Grouped, Influence, Samples

MISSES, FALSE_ALARMS, SELECTION = "misses", "false alarms", "selection"


class Statistic(ABC):
    """A number for each group. Subclass it to give `Disparity` and reports a statistic of your own.

    Attributes:
        name: Its column in a report.
        title: How it reads in a sentence. By default its name.
        short_title: How it reads beside a number, if its title is too long for that.
        when_lower: What a group with the lower value "has", in a summary. By default "a lower <title>".
        when_higher: The same for the higher value. With an `ideal`, the two are said of values below and above it.
        description: What it means, for the page's glossary.
        columns: The columns of the samples that it reads. A classifier has "score" (as passed), "probability", and
            the booleans "label" and "decision". Masks have their measures, such as "dice".
        higher_is_better: None where neither direction is.
        best_at_zero: Whether it is a signed error, whose worst value is the furthest from 0.
        ideal: The best value, where neither higher nor lower is better: 0 with `best_at_zero`, or 1 for a ratio. For
            any other, subtract it and set `best_at_zero`.
        range: The lowest and the highest value that it can have.
        is_distance: Whether it is in the unit of a mask's spacing.
        discrete: Whether it moves in steps, as a share of counted samples does.
        undefined_when: What a group lacks if it has samples and `value` gives NaN.
        biased_below: With fewer independent samples in a group, its bias would raise false alarms, so it has no test.
        no_interval: Why it has no valid interval at all, if so.
        follows_prevalence: Whether even a perfect model's value differs between groups whose prevalence does.
        compares_pairs: Whether it compares samples with each other, as AUC does. Its value on pooled groups then also
            reflects how they differ, so a contrast takes the mean of the other groups' own values as its reference.
        per_class: False where it judges all of a classifier's classes at once, as top-1 accuracy does.

    >>> from torchfair import Disparity, Statistic
    >>> class MissRate(Statistic):
    ...     name, columns, higher_is_better, range = "miss_rate", ("label", "decision"), False, (0, 1)
    ...
    ...     def value(self, grouped):
    ...         return grouped.mean(~grouped["decision"], among=grouped["label"])
    ...
    ...     def influence(self, grouped):
    ...         return [grouped.influence_on_mean(~grouped["decision"], among=grouped["label"])]
    >>> Disparity(MissRate(), "worst", threshold=0.5)([0.9, 0.2, 0.7], [1, 1, 1], ["F", "F", "M"])
    tensor(0.5000)
    """

    name: str
    columns: tuple[str, ...]
    title: str = ""
    short_title: str = ""
    when_lower: str = ""
    when_higher: str = ""
    description: str = "A statistic that this report's author supplied, computed on each group."
    higher_is_better: bool | None = None
    best_at_zero: bool = False
    range: tuple[float, float] = (-math.inf, math.inf)
    is_distance: bool = False
    discrete: bool = False
    undefined_when: str = "no weight"
    biased_below: int = 0
    no_interval: str | None = None
    follows_prevalence: bool = False
    compares_pairs: bool = False
    per_class: bool = True
    method: str | None = None  # its topic in the methods paragraph
    rate_of: str | None = None  # what it tells of a classifier's decisions: MISSES, FALSE_ALARMS or SELECTION
    complement: "Statistic | None" = None  # 1 minus it
    title_if_negative: str = ""  # with favorable_outcome=0

    @abstractmethod
    def value(self, grouped: Grouped) -> np.ndarray:
        """The value of each group; NaN for one that cannot give it."""

    def influence(self, grouped: Grouped) -> list[Influence] | None:
        """The terms of each sample's influence on its group's value. With None, intervals resample the patients."""
        return None

    def limits(self, grouped: Grouped, confidence: float) -> tuple[np.ndarray, np.ndarray] | None:
        """Each group's interval, if the statistic has a method of its own for that."""
        return None

    def caveat(self, grouped: Grouped) -> str | None:
        """What could make these groups' values misleading."""
        return None

    def why_undefined(self, samples: Samples) -> str:
        """`undefined_when`, in the words that fit these samples."""
        return self.undefined_when

    @property
    def ideal(self) -> float | None:
        return 0.0 if self.best_at_zero else None

    @property
    def counted(self) -> list[list[str]] | None:
        """If it is one count over another: the columns of a report that add up to each."""
        return None

    @property
    def needs_labels(self) -> bool:
        return "label" in self.columns

    def __eq__(self, other: object) -> bool:
        # A copied or unpickled metric must still know its statistics.
        return self is other or (type(self) is type(other) and vars(self) == vars(other))

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"


def values_of(grouped: Grouped, statistic: Statistic) -> np.ndarray:
    """The statistic for each group; NaN where a group cannot give it."""
    with np.errstate(divide="ignore", invalid="ignore"):
        values = np.asarray(statistic.value(grouped), np.float64)
    if values.shape != (grouped.size,):
        raise ValueError(
            f"{type(statistic).__name__}.value must give one number for each of the {grouped.size} groups, but "
            f"gave the shape {values.shape}. Use grouped.mean, grouped.total or grouped.members."
        )
    return np.where(np.isfinite(values), values, np.nan)


@final
@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Mean(Statistic):
    """The mean of one column, over the samples where it is not NaN."""

    name: str
    title: str
    description: str
    column: str
    higher_is_better: bool | None
    best_at_zero: bool = False
    range: tuple[float, float] = (-math.inf, math.inf)
    is_distance: bool = False
    discrete: bool = False
    undefined_when: str = "no weight"
    when_lower: str = ""
    when_higher: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "columns", (self.column,))

    def value(self, grouped: Grouped) -> np.ndarray:
        return grouped.mean(grouped[self.column], _known(grouped[self.column]))

    def influence(self, grouped: Grouped) -> list[Influence]:
        return [grouped.influence_on_mean(grouped[self.column], _known(grouped[self.column]))]


@final
@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Count(Statistic):
    """How many samples a boolean column marks, whatever their weights. A report shows it, and compares nothing."""

    name: str
    title: str
    description: str
    column: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "columns", (self.column,))

    def value(self, grouped: Grouped) -> np.ndarray:
        return grouped.count(grouped[self.column])


def _known(values: np.ndarray) -> np.ndarray | None:
    unknown = np.isnan(values)
    if not unknown.any():
        return None
    return ~unknown
