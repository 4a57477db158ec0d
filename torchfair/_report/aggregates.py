"""A report's saved figures, looked up by attribute, group, class and statistic."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, final

from torchfair._errors import listed
from torchfair._report.build import Row
from torchfair._report.glossary import CASES, CONFUSION, glossary_of
from torchfair._tasks.catalog import ALIASES

Limits = tuple[float | None, float | None]


@final
class Aggregates:
    """It reads only what `to_json` saves, so a reloaded report gives the same. A class of None is the whole."""

    def __init__(self, data: Mapping[str, Any]) -> None:
        self.data = data
        self.options: Row = data["metadata"]["options"]
        self.design: Row = data.get("design", {})
        self.attributes: list[str] = [row["attribute"] for row in data["summary"]]
        self.classes: list[str] = data["metadata"].get("classes", [])
        self.glossary = glossary_of(data)
        self.titles = {name: entry.title for name, entry in self.glossary.items() if not entry.is_count}
        """Of the statistics, by name."""
        self.main = [name for name in self.titles if self.glossary[name].is_main]

    @property
    def has_whole(self) -> bool:
        """Whether `by_group` is computed on the samples, and not averaged over the classes."""
        has_a_cut_for_each = isinstance(self.data["metadata"].get("threshold"), list)  # all that older reports say
        return self.design.get("has_whole", not has_a_cut_for_each)

    @property
    def parts(self) -> list[str | None]:
        """What a table has rows for: the whole if there is one, and each class that is not the whole."""
        if not self.has_whole:
            return list(self.classes)
        if len(self.classes) > 1:
            return [None, *self.classes]
        return [None]

    @property
    def has_cases(self) -> bool:
        return self.data["overall"].get(CASES) is not None

    @property
    def other_counts(self) -> list[str]:
        """The counts that a table shows beside n, such as of missed structures. A classifier's are in its rates."""
        counts = [name for name, entry in self.glossary.items() if entry.is_count and name not in CONFUSION]
        return [name for name in counts if name != CASES and self.data["overall"][name] is not None]

    def statistic_named(self, name: str) -> str:
        """A statistic's own name, from any that it goes by."""
        means = [each for each in self.titles if self.glossary[each].mean_of == name]
        for candidate in (name, ALIASES.get(name), *means):
            if candidate in self.titles:
                return candidate
        raise ValueError(f"statistic must be one of {listed(self.titles, 30)}, but it is {name!r}.")

    def rows(self, attribute: str, class_name: str | None = None) -> list[Row]:
        """One for each group."""
        return self._rows.get((attribute, class_name), [])

    def summary(self, attribute: str, class_name: str | None = None) -> Row:
        return self._summaries[attribute, class_name]

    def pooled(self, class_name: str | None) -> Row | None:
        """The row of all samples. Older reports have none for a class."""
        if class_name is None:
            return self.data["overall"]
        return next((row for row in self.data.get("class_overall", []) if row["class"] == class_name), None)

    def too_small(self, attribute: str, class_name: str | None = None) -> set[str]:
        """The groups under `min_group_size`."""
        if "min_group_size" not in self.options:
            return set()
        largest_first = sorted(self.rows(attribute, class_name), key=lambda row: -row["n"])
        return {row["group"] for row in largest_first[self.summary(attribute, class_name)["n_groups"] :]}

    def table(self, name: str) -> Row | None:
        """One of the saved tables of intervals: its options, and its "rows"."""
        return self.data.get("intervals", {}).get(name)

    def limits(self, row: Row, statistic: str) -> Limits:
        """The interval of a statistic in a group's row, or in a pooled one."""
        return self._limits.get((*_place(row), row.get("group"), statistic), (None, None))

    def counts(self, row: Row, statistic: str) -> tuple[int, int] | None:
        """A rate's numerator and denominator, where it is exactly a ratio of two counts."""
        sums = self.glossary[statistic].counted
        is_averaged = "class" not in row and not self.has_whole
        if not sums or is_averaged or self.design.get("weighted") or row[statistic] is None:
            return None
        numerator, denominator = (sum(row[name] for name in names) for names in sums)
        if isinstance(denominator, float):  # weighted, in a report too old to say so
            return None
        return numerator, denominator

    @cached_property
    def _rows(self) -> dict[tuple[str | None, str | None], list[Row]]:
        rows: dict[tuple[str | None, str | None], list[Row]] = {}
        for row in (*self.data["by_group"], *self.data["by_class"]):
            rows.setdefault(_place(row), []).append(row)
        return rows

    @cached_property
    def _summaries(self) -> dict[tuple[str | None, str | None], Row]:
        return {_place(row): row for row in (*self.data["summary"], *self.data["class_summary"])}

    @cached_property
    def _limits(self) -> dict[tuple[str | None, ...], Limits]:
        tables = filter(None, [self.table("further"), self.table("groups")])
        return {
            (*_place(row), row["group"], row["statistic"]): (row["low"], row["high"])
            for table in tables
            for row in table["rows"]
        }


def _place(row: Row) -> tuple[str | None, str | None]:
    return row.get("attribute"), row.get("class")
