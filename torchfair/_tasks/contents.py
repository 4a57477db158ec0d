"""Which metrics and statistics a report has, and which of them are primary."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, final

from torchfair._data.values import as_list
from torchfair._errors import listed, with_article
from torchfair._options import Settings
from torchfair._stats.catalog import Catalog
from torchfair._stats.comparison import Definition, disparity
from torchfair._stats.statistic import SELECTION, Mean, Statistic


@final
@dataclass(frozen=True)
class Contents:
    task: str
    definitions: list[Definition]  # the summary's columns
    metrics: list[Definition]  # the fairness metrics among them
    statistics: list[Statistic]  # the columns for each group that are compared
    primary: list[Statistic]  # those of them that findings and default checks rest on
    main: list[Statistic]  # those of them that a paper's table has
    counts: list[Statistic]  # those that are only shown, and add up over classes
    columns: list[Statistic]  # statistics and counts, in the order that they are shown
    metrics_are_chosen: bool
    primary_is_chosen: bool

    @classmethod
    def of(cls, catalog: Catalog, settings: Settings) -> "Contents":
        metrics, primary, options = settings.metrics, settings.primary, settings.chosen()
        definitions, needed = [*catalog.metrics, *catalog.context], list(catalog.by_group)
        if metrics is not None:
            definitions = _chosen_definitions(catalog, _names(metrics), options)
            needed = [statistic for definition in definitions for statistic in definition.statistics]
        if primary is None:
            tested = _default_primary(catalog, needed, metrics is not None or _asks_for_parity(options))
        else:
            tested = _chosen_primary(catalog, needed, _names(primary))
        needed = list(dict.fromkeys([*needed, *tested]))
        statistics = [each for each in catalog.by_group if each in needed]
        statistics += [each for each in needed if each not in catalog.by_group]
        # A count is shown beside the statistics that are made of it.
        before = [count for count in catalog.counts if any({*count.columns} <= {*each.columns} for each in statistics)]
        columns = [*before, *statistics, *catalog.later_counts]
        if len({"n", *(column.name for column in columns)}) <= len(columns):
            raise ValueError("Two different statistics share a name. Give each Disparity its own name=.")
        of_fairness = [definition for definition in definitions if definition not in catalog.context]
        counts, are_chosen = [*before, *catalog.later_counts], (metrics is not None, primary is not None)
        main = _main_statistics(catalog, statistics, tested)
        return cls(catalog.task, definitions, of_fairness, statistics, tested, main, counts, columns, *are_chosen)

    @property
    def asked_for(self) -> list[Statistic]:
        """The statistics that the user named."""
        if self.metrics_are_chosen:
            return self.statistics
        if self.primary_is_chosen:
            return self.primary
        return []


def _names(option: Any) -> list[Any]:
    """Of a dict, such as one of bands, its keys."""
    if isinstance(option, Mapping):
        return list(option)
    return as_list(option)


def _main_statistics(catalog: Catalog, held: Sequence[Statistic], primary: Sequence[Statistic]) -> list[Statistic]:
    """The task's own if the report holds them all, with the primary and any that the user added. Otherwise all."""
    if not catalog.main or not all(each in held for each in catalog.main):
        return list(held)
    return [each for each in held if each in (*catalog.main, *primary) or each not in catalog.by_group]


def _asks_for_parity(options: Mapping[str, Any]) -> bool:
    return "privileged" in options or options.get("favorable_outcome") == 0


def _default_primary(catalog: Catalog, held: Sequence[Statistic], with_parity: bool) -> list[Statistic]:
    """The task's own among those that the report holds, and the user's own. Failing those, all."""
    primary = []
    for statistic in catalog.primary:
        primary += [statistic] if statistic in held else [each for each in held if each.complement == statistic]
    if with_parity:
        primary += [each for each in held if each.rate_of == SELECTION]
    primary += [each for each in held if each not in (*catalog.by_group, *catalog.others)]
    return list(dict.fromkeys(primary or [each for each in held if not each.no_interval] or held))


def by_name(catalog: Catalog, further: Iterable[Statistic] = ()) -> dict[str, Statistic]:
    """Each statistic under every name that it goes by."""
    named = {each.name: each for each in (*catalog.by_group, *catalog.others, *further)}
    measures = {name.removeprefix("mean_"): each for name, each in named.items() if isinstance(each, Mean)}
    aliases = {alias: named[name] for alias, name in catalog.aliases.items() if name in named}
    return measures | aliases | named


def _chosen_primary(catalog: Catalog, held: Sequence[Statistic], chosen: Sequence[Any]) -> list[Statistic]:
    known, primary = by_name(catalog, held), []
    for given in chosen:
        statistic = known.get(given) if isinstance(given, str) else given
        if not isinstance(statistic, Statistic) or not {*statistic.columns} <= catalog.columns:
            raise ValueError(f"primary names {given!r}, which is not among these statistics: {listed(known, 40)}.")
        if statistic.no_interval:
            raise ValueError(f"{statistic.name!r} cannot be primary, since it has no test: {statistic.no_interval}.")
        primary.append(statistic)
    if not primary:
        raise ValueError("primary is empty. Name at least one statistic, or leave it out for the usual ones.")
    return list(dict.fromkeys(primary))


def _metric_named(catalog: Catalog, name: str) -> Definition | None:
    """One of the catalog, or "<statistic>_gap" or "worst_group_<statistic>"."""
    for definition in (*catalog.metrics, *catalog.context):
        if definition.name == name:
            return definition
    for alias, statistic in by_name(catalog).items():
        if name == f"{alias}_gap":
            return disparity(statistic, "gap", name)
        if name == f"worst_group_{alias}":
            return disparity(statistic, "worst", name)
    return None


def _chosen_definitions(catalog: Catalog, chosen: Iterable[Any], options: Mapping[str, Any]) -> list[Definition]:
    definitions: dict[str, Definition] = {}
    for metric in chosen:
        definition = getattr(metric, "definition", None)
        if isinstance(metric, str):
            definition = _metric_named(catalog, metric)
        if not isinstance(definition, Definition) or not definition.columns <= catalog.columns:
            known = [each.name for each in (*catalog.metrics, *catalog.context)]
            raise ValueError(
                f"{metric!r} is not {with_article(catalog.task)} metric. Pass a Disparity, one of {listed(known, 30)}, "
                f"or '<statistic>_gap' or 'worst_group_<statistic>' with one of {listed(by_name(catalog), 40)}."
            )
        if own := [
            name for name, value in getattr(metric, "options", {}).items() if (name, value) not in options.items()
        ]:
            raise ValueError(f"A report applies its own options to every metric. Pass {listed(own)} to the report.")
        definition = catalog.adapted(definition)
        if definitions.setdefault(definition.name, definition) != definition or definition.name in ("n", "n_groups"):
            raise ValueError(f"Two columns are called {definition.name!r}. Give each Disparity its own name=.")
    if not definitions:
        raise ValueError("metrics is empty. Name at least one, or leave it out for all of them.")
    return list(definitions.values())
