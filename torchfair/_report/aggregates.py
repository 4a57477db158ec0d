"""A report's figures at one confidence, looked up by attribute, group, class and statistic."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any, final

from torchfair._errors import Message, listed
from torchfair._report.analysis import Analysis
from torchfair._report.glossary import CASES, CONFUSION, Entry
from torchfair._report.intervals import interval_rows
from torchfair._report.saved.formats import without_nan
from torchfair._stats.results import IntervalOptions, Row
from torchfair._tasks.catalog import ALIASES

Limits = tuple[float | None, float | None]
Place = tuple[str | None, str | None]  # an attribute, or None for all samples; a class, or None for the whole


@final
class Aggregates:
    """What every sentence, check, table and page is made from. Apart from `analysis`, it is what `to_json` saves."""

    def __init__(
        self, data: Mapping[str, Any], options: IntervalOptions, analysis: Analysis | None, saved: Mapping[str, Row]
    ) -> None:
        """Intervals are worked out from `analysis` when they are first read. Without one, they are those of `saved`."""
        self.data, self.analysis, self.confidence = data, analysis, options.confidence
        self._interval_options, self._saved = options, saved
        self.options: Row = data["metadata"]["options"]
        self.design: Row = data["design"]
        self.attributes: list[str] = [row["attribute"] for row in data["summary"]]
        self.classes: list[str] = data["metadata"].get("classes", [])
        self.primary: list[str] = data["primary"]
        self.metrics: list[Row] = data["findings"]
        """A row for each attribute and metric."""
        self.messages = [Message(**message) for message in data["messages"]]
        self.glossary = {name: Entry(**saved) for name, saved in data["glossary"].items()}
        self.titles = {name: entry.title for name, entry in self.glossary.items() if not entry.is_count}
        """Of the statistics, by name."""
        self.main = [name for name in self.titles if self.glossary[name].is_main]
        self._tables: dict[tuple[str, str | None], list[Row] | None] = {}
        self._indexes: dict[tuple[str, str], dict[tuple[str | None, ...], Row]] = {}

    @property
    def has_whole(self) -> bool:
        """Whether `by_group` is computed on the samples, and not averaged over the classes."""
        return self.design["has_whole"]

    @property
    def table_classes(self) -> list[str | None]:
        """What a table has rows for: the whole if a statistic is of the whole, and each class that is not the whole."""
        if len(self.classes) > 1 and (self.has_whole or not all(self.glossary[name].per_class for name in self.main)):
            return [None, *self.classes]
        if self.has_whole:
            return [None]
        return list(self.classes)

    @cached_property
    def inapplicable(self) -> set[str]:
        """The statistics that need scores, and the metrics made of them, if the model gives only decisions."""
        if self.data["metadata"].get("score_type") != "decision":
            return set()
        statistics = {name for name in self.titles if not self.glossary[name].reads_decisions}
        statistics = {name for name in statistics - {*self.primary} if self.data["overall"][name] is None}
        return statistics | {row["metric"] for row in self.metrics if statistics & {*row["statistics"]}}

    @property
    def has_cases(self) -> bool:
        return self.data["overall"].get(CASES) is not None

    @property
    def other_counts(self) -> list[str]:
        """The counts that a table shows beside n, such as of missed structures. A classifier's are in its rates."""
        counts = [name for name, entry in self.glossary.items() if entry.is_count and name not in CONFUSION]
        return [name for name in counts if name != CASES and self.data["overall"][name] is not None]

    @cached_property
    def statistic_names(self) -> dict[str, str]:
        """Each statistic's own name, by any that it goes by."""
        measures = {entry.mean_of: name for name, entry in self.glossary.items() if name == f"mean_{entry.mean_of}"}
        aliases = {alias: name for alias, name in ALIASES.items() if name in self.titles}
        return (
            {str(measure): name for measure, name in measures.items()} | aliases | {name: name for name in self.titles}
        )

    def statistic_named(self, name: str) -> str:
        if name not in self.statistic_names:
            raise ValueError(f"statistic must be one of {listed(self.titles, 30)}, but it is {name!r}.")
        return self.statistic_names[name]

    def rows(self, attribute: str, class_name: str | None = None) -> list[Row]:
        """One for each group."""
        return self._rows.get((attribute, class_name), [])

    def metric_values(self, attribute: str, class_name: str | None = None) -> Row:
        return self._metric_values[attribute, class_name]

    def pooled(self, class_name: str | None) -> Row | None:
        """The row of all samples. The oldest reports have none for a class."""
        if class_name is None:
            return self.data["overall"]
        return next((row for row in self.data["class_overall"] if row["class"] == class_name), None)

    def too_small(self, attribute: str, class_name: str | None = None) -> set[str]:
        """The groups under `min_group_size`."""
        if "min_group_size" not in self.options:
            return set()
        largest_first = sorted(self.rows(attribute, class_name), key=lambda row: -row["n"])
        return {row["group"] for row in largest_first[self.metric_values(attribute, class_name)["n_groups"] :]}

    def intervals(self, table: str, only: str | None = None) -> list[Row] | None:
        """One of `TABLES`, or its rows for one statistic, metric or class. None if the report lacks it."""
        if self.analysis is None:
            return self._saved_rows(table, only)
        if (table, only) not in self._tables:
            self._tables[table, only] = without_nan(interval_rows(self.analysis, table, only, self._interval_options))
        return self._tables[table, only]

    def _saved_rows(self, table: str, only: str | None) -> list[Row] | None:
        saved = self._saved.get(table)
        if saved is None or saved["confidence"] != self.confidence:
            return None
        keys = ["class"] if table == "calibration" else ["statistic", "metric"]
        return [row for row in saved["rows"] if only is None or only in map(row.get, keys)]

    def to_save(self, wanted: Mapping[str, Sequence[str] | None]) -> dict[str, Row]:
        """These tables with their options: each whole, or just for the statistics, metrics or classes named."""
        tables = {}
        for table, names in wanted.items():
            found = [self.intervals(table, name) for name in ([None] if names is None else names)]
            if None not in found:
                rows = [row for each in found for row in each or []]
                tables[table] = asdict(self._interval_options) | {"is_whole": names is None, "rows": rows}
        return tables

    def find(self, table: str, name: str, place: Place, group: str | None = None) -> Row | None:
        """One row of a table, for the statistic or metric `name`. Only what that needs is worked out."""
        if (table, name) not in self._indexes:
            rows = self.intervals(table, name) or []
            self._indexes[table, name] = {(*_place(row), row.get("group")): row for row in rows}
        return self._indexes[table, name].get((*place, group))

    def limits(self, row: Row, statistic: str) -> Limits:
        """The interval of a statistic in a group's row, or in a pooled one."""
        found = self.find("groups" if "group" in row else "overall", statistic, _place(row), row.get("group"))
        if found is None:
            return None, None
        return found["low"], found["high"]

    def tests(self, attribute: str) -> list[Row]:
        """The contrasts of the primary statistics, under one adjustment for the report."""
        return self._tests.get(attribute, [])

    def counts(self, row: Row, statistic: str) -> tuple[int, int] | None:
        """A rate's numerator and denominator, where it is exactly a ratio of two counts."""
        sums = self.glossary[statistic].counted
        is_averaged = "class" not in row and not self.has_whole
        if not sums or is_averaged or self.design["weighted"] or row[statistic] is None:
            return None
        numerator, denominator = (sum(row[name] for name in names) for names in sums)
        return numerator, denominator

    @cached_property
    def _rows(self) -> dict[Place, list[Row]]:
        rows: dict[Place, list[Row]] = {}
        for row in (*self.data["by_group"], *self.data["by_class"]):
            rows.setdefault(_place(row), []).append(row)
        return rows

    @cached_property
    def _metric_values(self) -> dict[Place, Row]:
        return {_place(row): row for row in (*self.data["summary"], *self.data["class_summary"])}

    @cached_property
    def _tests(self) -> dict[str, list[Row]]:
        rows: dict[str, list[Row]] = {}
        for row in self.intervals("primary") or []:
            if row["statistic"] in self.primary:  # older reports tested every statistic
                rows.setdefault(row["attribute"], []).append(row)
        return rows


def _place(row: Row) -> Place:
    return row.get("attribute"), row.get("class")
