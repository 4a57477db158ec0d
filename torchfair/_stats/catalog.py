"""`Catalog`: the statistics and metrics that a task offers to a report."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from torchfair._stats.comparison import Definition
from torchfair._stats.statistic import Statistic


@dataclass(frozen=True, kw_only=True)
class Catalog:
    """What a task can measure."""

    task: str
    columns: frozenset[str]  # of its samples
    metrics: Sequence[Definition]  # a report's summary
    context: Sequence[Definition]  # further columns of the summary, which set the scene and are no fairness metrics
    by_group: Sequence[Statistic]  # a report's columns for each group
    primary: Sequence[Statistic]  # those of them that findings and default checks rest on
    counts: Sequence[Statistic] = ()  # shown before the columns for each group
    later_counts: Sequence[Statistic] = ()  # shown after them
    others: Sequence[Statistic] = ()  # that `Disparity` knows by name
    aliases: Mapping[str, str] = field(default_factory=dict)  # other names of statistics
    main: Sequence[Statistic] = ()  # those of `by_group` that a paper's table has; by default all
    adapted: Callable[[Definition], Definition] = lambda metric: metric  # what a user's metric means here

    def without(self, *columns: str) -> "Catalog":
        """What is left for samples that lack these columns."""

        def kept(entries: Sequence[Any]) -> list[Any]:
            return [entry for entry in entries if set(entry.columns).isdisjoint(columns)]

        return replace(
            self,
            metrics=kept(self.metrics),
            context=kept(self.context),
            by_group=kept(self.by_group),
            primary=kept(self.primary),
            counts=kept(self.counts),
        )
