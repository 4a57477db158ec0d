"""What a report saves about its statistics and metrics, so that its words, tables and pictures need no names."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from torchfair._stats import comparison
from torchfair._stats.comparison import Definition
from torchfair._stats.quantiles import Median
from torchfair._stats.statistic import Mean, Statistic

CASES = "n_positive"
"""The column that counts a group's positive labels."""
CONFUSION = ("tn", "fp", "fn", "tp")

_COMPARED = {
    comparison.gap: "The highest group's {} minus the lowest group's. 0 is equal.",
    comparison.ratio: "The lowest group's {} over the highest group's. 1 is equal.",
    comparison.worst: "The least good {} that any group shows.",
    comparison.furthest: "How far from 0 the {} is, in the group where it is furthest. 0 is best.",
    comparison.std: "The standard deviation of the groups' {}. 0 is equal.",
    comparison.skewness: "1 minus the lowest group's {}, over 1 minus the highest group's. 1 is equal.",
    comparison.equity_scaled: "The pooled {}, divided by 1 plus the sum of the groups' distances from it.",
    comparison.equity_scaled_dice: "The pooled {}, divided by 1 plus the standard deviation of the groups' values.",
    comparison.signed_difference: "Everyone else's {} minus that of the privileged. 0 is equal.",
    comparison.signed_ratio: "Everyone else's {} over that of the privileged. 1 is equal.",
}
_COMBINED: dict[Callable[..., Any], str] = {
    comparison.mean_of: "The mean of the {}. 0 is equal.",
    comparison.largest_of: "The larger of the {}. 0 is equal.",
    comparison.one_minus_mean_of: "1 minus the mean of the {}. 1 is equal.",
}


@dataclass(frozen=True)
class Entry:
    """One column of `by_group`. Most fields are those of its `Statistic`."""

    title: str
    description: str = Statistic.description
    higher_is_better: bool | None = None
    ideal: float | None = None
    short_title: str = ""
    when_lower: str = ""
    when_higher: str = ""
    unit: str = ""
    is_share: bool = False  # it lies in [0, 1]
    is_count: bool = False
    is_main: bool = True  # a paper's table has it
    per_class: bool = True
    follows_prevalence: bool = False
    compares_pairs: bool = False
    reads_decisions: bool = False
    rate_of: str | None = None
    mean_of: str | None = None  # the samples' column, if it is the mean of a measure
    counted: Sequence[Sequence[str]] | None = None
    method: str | None = None  # a topic of the methods paragraph

    @property
    def label(self) -> str:
        """Its title beside a number."""
        return self.short_title or self.title

    @property
    def direction(self) -> str:
        """Which values are better, in words; empty where none are."""
        if self.ideal is not None:
            return f"{self.ideal:g} is ideal"
        return {True: "higher is better", False: "lower is better", None: ""}[self.higher_is_better]

    def merit(self, value: float) -> float:
        """Higher is better. With no `direction`, it is the value."""
        if self.ideal is not None:
            return -self.distance(value)
        if self.higher_is_better is False:
            return -value
        return value

    def lead(self, value: float, other: float) -> float:
        """How much better a value is than another; 0 with no `direction`."""
        if not self.direction:
            return 0
        return self.merit(value) - self.merit(other)

    def size_of(self, difference: float, *values: float) -> float:
        """In points for a statistic in [0, 1], and as a share of the larger value for any other."""
        larger = max(map(abs, values))
        if self.is_share or not larger:
            return abs(difference)
        return abs(difference) / larger

    def distance(self, value: float) -> float:
        """How far a value is from `ideal`. For a ratio, a half is as far from 1 as 2 is."""
        assert self.ideal is not None
        if self.ideal == 1:
            return 1 - min(value, 1) / max(value, 1)
        return abs(value - self.ideal)


def entry(statistic: Statistic, metadata: Mapping[str, Any], is_count: bool, is_main: bool = True) -> Entry:
    title = statistic.title or statistic.name
    if is_count:
        return Entry(title, statistic.description, is_count=True, is_main=False)
    if metadata["options"].get("favorable_outcome") == 0:
        title = statistic.title_if_negative or title
    return Entry(
        title,
        statistic.description,
        statistic.higher_is_better,
        ideal=statistic.ideal,
        short_title=statistic.short_title,
        when_lower=statistic.when_lower,
        when_higher=statistic.when_higher,
        unit=_unit(metadata) if statistic.is_distance else "",
        is_share=tuple(statistic.range) == (0, 1),
        is_main=is_main,
        per_class=statistic.per_class,
        follows_prevalence=statistic.follows_prevalence,
        compares_pairs=statistic.compares_pairs,
        reads_decisions="decision" in statistic.columns,
        rate_of=statistic.rate_of,
        mean_of=statistic.column if isinstance(statistic, Mean) and not statistic.discrete else None,
        counted=statistic.counted,
        method=_method(statistic),
    )


def _unit(metadata: Mapping[str, Any]) -> str:
    """Only a header's spacing is in mm for sure. Distances that were measured elsewhere have no known unit."""
    if metadata.get("spacing_from") == "headers":
        return "mm"
    return {"spacing": "spacing units", "voxels": "voxels"}.get(metadata.get("unit", ""), "")


def _method(statistic: Statistic) -> str | None:
    if isinstance(statistic, Median):
        return "median"
    if type(statistic).influence is Statistic.influence and not statistic.no_interval:
        return "resampling"
    return statistic.method


def of_metric(definition: Definition, signed: bool, options: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "description": meaning(definition, signed, options),
        "statistics": [statistic.name for statistic in definition.statistics],
        "comparison": definition.comparison.__name__,
    }


def meaning(definition: Definition, signed: bool, options: Mapping[str, Any]) -> str:
    """A metric, for a reader who is not a programmer."""
    titles = " and ".join(statistic.title for statistic in definition.statistics)
    if len(definition.statistics) > 1 and signed:
        return _COMBINED[definition.combine].format(f"differences in {titles}, everyone else minus the privileged")
    if len(definition.statistics) > 1:
        return _COMBINED[definition.combine].format(f"gaps in {titles}")
    compared = definition.comparison
    if signed and definition.signed is not None:
        compared = definition.signed
    if compared is comparison.equity_scaled_dice and options.get("variant") == "fairseg":
        compared = comparison.equity_scaled
    if compared not in _COMPARED:
        return definition.statistics[0].description
    return _COMPARED[compared].format(titles)


def behind(extremes: Sequence[Mapping[str, Any]], entries: Mapping[str, Entry]) -> dict[str, Any]:
    """A metric's `extremes` from the widest gap down, and the group that is worst off in that one, if any is."""

    def gap(ends: Mapping[str, Any]) -> float:
        return abs(ends["worst"]["value"] - ends["best"]["value"])

    widest_first, group = sorted(extremes, key=gap, reverse=True), None
    if widest_first and gap(widest_first[0]):
        ends = widest_first[0]
        statistic = entries[ends["statistic"]]
        if statistic.direction:
            group = min(ends["worst"], ends["best"], key=lambda end: statistic.merit(end["value"]))["group"]
    return {"worst_group": group, "extremes": widest_first}
