"""A report's tables of intervals and tests: worked out from the samples when first read, or read from a file."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, final

from torchfair._report.build import ReportBuilder, Row
from torchfair._report.calibration import calibration_rows, why_no_calibration
from torchfair._report.formats import normalised
from torchfair._stats import tables
from torchfair._stats.comparison import Definition
from torchfair._stats.group_table import Level
from torchfair._stats.results import IntervalOptions
from torchfair._stats.sample_size import precision_rows
from torchfair._stats.statistic import Statistic

TABLES = (
    *("primary", "groups", "ranges", "metrics", "class_metrics", "class_checks", "joint_checks"),
    *("contrasts", "class_contrasts", "calibration", "precision"),
)
_OF_TESTS = (
    *("attribute", "group", "class", "statistic", "reference", "value", "reference_value", "difference", "low", "high"),
    *("p_value", "adjusted_p", "test", "n", "reference_n", "events", "reference_events", "reason"),
)
_OF_CHECKS = ("attribute", "class", "metric", "value", "low", "high", "size", "size_low", "size_high", "reason")


@final
class Computed:
    """Each table is a function of the samples and `options`, and is worked out once."""

    def __init__(self, source: ReportBuilder, options: IntervalOptions) -> None:
        self._source, self._evaluation, self._options = source, source.evaluation, options
        self.confidence = options.confidence
        self._known: dict[tuple[str, str | None], list[Row] | None] = {}

    def rows(self, table: str, only: str | None = None) -> list[Row] | None:
        """`only` is the statistic or metric needed, or for calibration the class. None if there is no such table."""
        if (table, only) not in self._known:
            self._known[table, only] = normalised(self._computed(table, only))
        return self._known[table, only]

    def saved(self, only: Mapping[str, Sequence[str] | None]) -> dict[str, Row]:
        """These tables as a file holds them: each whole, or just for the statistics, metrics or classes named."""
        saved = {}
        for table, names in only.items():
            parts = [self.rows(table, name) for name in ([None] if names is None else names)]
            if None not in parts:
                rows = [row for part in parts for row in part or []]
                saved[table] = asdict(self._options) | {"is_whole": names is None, "rows": rows}
        return saved

    def _computed(self, table: str, only: str | None) -> list[Row] | None:
        source, evaluation, options = self._source, self._evaluation, self._options
        if table == "calibration" and why_no_calibration(source):
            return None
        if not source.cohort.attributes:
            return []
        statistics = [each for each in source.contents.statistics if only in (None, each.name)]
        metrics = [each for each in source.contents.metrics if only in (None, each.name)]
        by_name: dict[str, Callable[[], list[Row]]] = {
            "primary": lambda: _with(_OF_TESTS, tables.contrast_rows(evaluation, source.primary, options)),
            "groups": lambda: tables.group_rows(evaluation, statistics, options),
            "ranges": lambda: self._ranges(statistics),
            "metrics": lambda: tables.metric_rows(evaluation, metrics, options, source.headline_average, only is None),
            "class_metrics": lambda: tables.class_metric_rows(evaluation, metrics, options),
            "class_checks": lambda: self._of_classes(metrics, 1),
            "joint_checks": lambda: self._of_classes(metrics, len(source.cohort.classes)),
            "precision": lambda: precision_rows(evaluation, metrics, options),
            "contrasts": lambda: contrast_table(source, options, "headline"),
            "class_contrasts": lambda: contrast_table(source, options, "classes"),
            "calibration": lambda: calibration_rows(source, options, [only] if only else []),
        }
        return by_name[table]()

    def _shared_by(self, tests: int) -> IntervalOptions:
        """Any of so many intervals could miss by luck, so they share the error rate (Bonferroni)."""
        if tests < 2:
            return self._options
        return replace(self._options, confidence=1 - (1 - self.confidence) / tests)

    def _of_classes(self, metrics: list[Definition], tests: int) -> list[Row]:
        rows = tables.class_metric_rows(self._evaluation, metrics, self._shared_by(tests), with_test=False)
        return _with((*_OF_CHECKS, "uninformative"), rows)

    def _ranges(self, statistics: list[Statistic]) -> list[Row]:
        """For each attribute and class, what some group is surely above, and what some group is surely below."""
        cohort = self._source.cohort
        tests = {each.name: len(each.groups) * max(len(cohort.classes), 1) for each in cohort.attributes}
        found: dict[tuple[str, str | None, str], Row] = {}
        for number in sorted(set(tests.values())):
            for row in tables.group_rows(self._evaluation, statistics, self._shared_by(number)):
                if tests.get(row["attribute"]) == number and row["low"] <= row["high"]:
                    place = {name: row[name] for name in ("attribute", "class", "statistic")}
                    ends = found.setdefault((*place.values(),), place | {"above": row["low"], "below": row["high"]})
                    ends |= {"above": max(ends["above"], row["low"]), "below": min(ends["below"], row["high"])}
        return list(found.values())


@final
class Saved:
    """The tables of a file that have one confidence."""

    def __init__(self, saved: Mapping[str, Row], confidence: float) -> None:
        self.confidence = confidence
        self._tables = {name: table for name, table in saved.items() if table["confidence"] == confidence}

    def rows(self, table: str, only: str | None = None) -> list[Row] | None:
        """None for a table that was not saved."""
        if table not in self._tables:
            return None
        rows = self._tables[table]["rows"]
        keys = ["class"] if table == "calibration" else ["statistic", "metric"]
        return [row for row in rows if only is None or only in map(row.get, keys)]


def contrast_table(source: ReportBuilder, options: IntervalOptions, level: Level, **question: Any) -> list[Row]:
    """The rows that users see. `question` has the arguments of `contrasts()`, with a builder as the baseline."""
    if not source.cohort.attributes:
        return []
    statistics = source.contents.statistics
    if (baseline := question.get("baseline")) is not None:
        if baseline.contents.task != source.contents.task:
            raise ValueError(
                f"The baseline cannot be paired with this report: it is a {baseline.contents.task} report."
            )
        shared = {statistic.name for statistic in baseline.contents.statistics}
        statistics = [statistic for statistic in statistics if statistic.name in shared]
        if not statistics:
            raise ValueError("The baseline has none of this report's statistics. Make both with the same metrics.")
        question["baseline"] = baseline.evaluation
    rows = tables.contrast_rows(source.evaluation, statistics, options, level=level, **question)
    columns = ["attribute", "group", "statistic", *tables.CONTRAST_COLUMNS]
    if level == "classes":
        columns = ["class", *(name for name in columns if name != "n_classes")]
    return _with(columns, (row | {"reference": row["reference"] or "all others"} for row in rows))


def _with(columns: Iterable[str], rows: Iterable[Row]) -> list[Row]:
    names = list(columns)
    return [{name: row[name] for name in names if name in row} for row in rows]
