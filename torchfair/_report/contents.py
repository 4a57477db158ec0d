"""Which columns a report has."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, final

from torchfair._errors import listed
from torchfair._stats.comparison import Catalog, Definition
from torchfair._stats.statistic import Statistic


@final
@dataclass(frozen=True)
class Contents:
    task: str
    definitions: list[Definition]  # the summary's columns
    metrics: list[Definition]  # the fairness metrics among them
    statistics: list[Statistic]  # the columns for each group that are compared
    counts: list[Statistic]  # those that are only shown, and add up over classes
    columns: list[Statistic]  # both, in the order that they are shown

    @classmethod
    def of(cls, catalog: Catalog, chosen: Iterable[Any] | None, options: Mapping[str, Any]) -> "Contents":
        """`chosen` holds column names, or metrics such as `Disparity(...)`; None for all. `options` are a report's."""
        definitions, statistics = [*catalog.metrics, *catalog.context], list(catalog.by_group)
        if chosen is not None:
            definitions = _chosen_definitions(catalog, chosen, options)
            needed = dict.fromkeys(statistic for column in definitions for statistic in column.statistics)
            statistics = [each for each in catalog.by_group if each in needed]
            statistics += [each for each in needed if each not in catalog.by_group]
        # A count is shown beside the statistics that are made of it.
        before = [count for count in catalog.counts if any({*count.columns} <= {*each.columns} for each in statistics)]
        columns = [*before, *statistics, *catalog.later_counts]
        if len({"n", *(column.name for column in columns)}) <= len(columns):
            raise ValueError("Two different statistics share a name. Give each Disparity its own name=.")
        metrics = [definition for definition in definitions if definition not in catalog.context]
        return cls(catalog.task, definitions, metrics, statistics, [*before, *catalog.later_counts], columns)


def _chosen_definitions(catalog: Catalog, chosen: Iterable[Any], options: Mapping[str, Any]) -> list[Definition]:
    known = {column.name: column for column in (*catalog.metrics, *catalog.context)}
    definitions: dict[str, Definition] = {}
    for metric in chosen:
        definition = getattr(metric, "definition", None)
        if isinstance(metric, str):
            definition = known.get(metric)
        if not isinstance(definition, Definition) or not definition.columns <= catalog.columns:
            raise ValueError(
                f"{metric!r} is not a {catalog.task} metric. Pass a Disparity, or one of {listed(known, 30)}."
            )
        if own := [
            name for name, value in getattr(metric, "options", {}).items() if (name, value) not in options.items()
        ]:
            raise ValueError(f"A report applies its own options to every metric. Pass {listed(own)} to the report.")
        if definitions.setdefault(definition.name, definition) != definition or definition.name in ("n", "n_groups"):
            raise ValueError(f"Two columns are called {definition.name!r}. Give each Disparity its own name=.")
    if not definitions:
        raise ValueError("metrics is empty. Name at least one, or leave it out for all of them.")
    return list(definitions.values())
