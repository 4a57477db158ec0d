"""The page's tables, as cells of text."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from torchfair._report import text
from torchfair._report.aggregates import Aggregates
from torchfair._report.checks import Check
from torchfair._report.html.selection import Selection
from torchfair._report.paper import table as paper_table
from torchfair._report.subgroups import Searched
from torchfair._stats.results import Row

_WORSE, _BETTER = "230 120 40", "70 150 215"  # red, green and blue
_FULL_COLOUR = 0.25  # the least relative difference that may have it


class Cell(NamedTuple):
    text: str
    small: Sequence[str] = ()  # lines under it
    style: str = ""  # "found" for a finding, "words" for a sentence
    colour: str = ""


class Table(NamedTuple):
    headings: list[Cell]
    blocks: list[tuple[str | None, list[list[Cell]]]]  # a heading and its rows, whose first cells name them
    caption: str = ""


def _table(headings: Iterable[str], lines: Iterable[tuple[str | None, list[Cell]]], caption: str = "") -> Table:
    blocks: dict[str | None, list[list[Cell]]] = {}
    for heading, line in lines:
        blocks.setdefault(heading, []).append(line)
    return Table(list(map(Cell, headings)), list(blocks.items()), caption)


def of_groups(report: Aggregates, shown: Selection, class_name: str | None) -> Table:
    headings, rows = paper_table.cells(report, paper_table.usual_statistics(report), [class_name])
    names = {attribute: {None, *shown.names(attribute)} for attribute in report.attributes}
    lines = [
        (
            None if attribute is None else shown.heading(attribute),
            [Cell(paper_table.group_name(attribute, group)), *map(_with_interval_below, cells)],
        )
        for (attribute, group, _), cells in rows.items()
        if attribute is None or group in names[attribute]
    ]
    lines.sort(key=lambda line: line[0] is not None)
    return _table(["", *headings], lines, class_name or "")


def _with_interval_below(cell: str) -> Cell:
    value, _, interval = cell.partition(" (")
    return Cell(value, [interval.removesuffix(")")])


def of_contrasts(report: Aggregates, shown: Selection, contrasts: list[Row], caption: str = "") -> Table:
    """Of the primary statistics over all classes. Two groups are compared once."""
    by_group: dict[tuple[str, str, str | None], dict[str, Row]] = {}
    for row in contrasts:
        is_mirror = (row["attribute"], row["reference"], row["group"]) in by_group
        if row.get("class") is None and not is_mirror:
            by_group.setdefault((row["attribute"], row["group"], row["reference"]), {})[row["statistic"]] = row
    hidden = {name: {row["group"] for row in report.rows(name)} - {*shown.names(name)} for name in report.attributes}
    decimals = {name: text.decimals_of(report, name) for name in shown.statistics}
    lines = []
    for (attribute, group, reference), rows in by_group.items():
        if group not in hidden[attribute]:
            cells = [_contrast(rows.get(name), decimals[name], shown) for name in shown.statistics]
            lines.append((shown.heading(attribute), [Cell(group, [f"minus {reference}"] if reference else []), *cells]))
    return _table(["", *(paper_table.heading(report, name) for name in shown.statistics)], lines, caption)


def of_subgroups(report: Aggregates, searched: Searched) -> Table:
    figures, lines = ("value", "reference_value", "difference"), []
    decimals = text.decimals_for(row[name] for row in searched.rows for name in figures)
    for row in searched.rows:
        style = "found" if row["adjusted_p"] < round(1 - report.confidence, 12) else ""
        cells = [Cell(text.number(row[name], decimals)) for name in ("n", *figures)]
        lines.append((None, [Cell(row["rule"]), *cells, Cell(text.p_value(row["adjusted_p"]), style=style)]))
    caption = text.capitalised(searched.title) + ("" if lines else ": no subgroup that is large enough is worse")
    return _table(["", "n", "Subgroup", "Others", "Cross-fitted difference", "p"], lines, caption)


def _contrast(row: Row | None, decimals: int, shown: Selection) -> Cell:
    if row is None:
        return Cell("-")
    difference, small = text.number(row["difference"], decimals), [text.interval(row["low"], row["high"], decimals)]
    if row["adjusted_p"] is not None:
        small.append(f"p {text.p_value(row['adjusted_p'])}")
    if "crude_difference" not in row:
        sides = {(row["attribute"], side, None, row["statistic"]) for side in (row["group"], row["reference"])}
        return Cell(difference, small, "found" if sides & shown.worse else "")
    small.append(f"crude {text.number(row['crude_difference'], decimals)}")
    if row["left_out"]:
        small.append(f"{row['left_out']:,} left out")
    if row["difference"] is None:
        return Cell(difference, [*small, row["reason"]], "words")
    return Cell(difference, small)


def of_calibration(report: Aggregates, shown: Selection, calibration: list[Row], class_name: str | None) -> Table:
    names = {attribute: shown.names(attribute) for attribute in report.attributes}
    by_group: dict[tuple[str, str], list[Cell]] = {}
    for row in calibration:
        if row.get("class") == class_name and row["group"] in names[row["attribute"]]:
            cell = Cell(text.number(row["value"], 2), [text.interval(row["low"], row["high"], 2)])
            by_group.setdefault((row["attribute"], row["group"]), []).append(cell)
    lines = [(shown.heading(attribute), [Cell(group), *cells]) for (attribute, group), cells in by_group.items()]
    return _table(["", "Observed/expected", "Intercept", "Slope"], lines, class_name or "")


def of_checks(checks: Sequence[Check]) -> Table:
    lines = [
        (
            check.attribute,
            [
                Cell(text.capitalised(check.title), [check.class_name or ""]),
                Cell(text.figure(check.value), [text.interval(check.low, check.high)]),
                Cell(f"{check.band.low:g} to {check.band.high:g}"),
                Cell(check.verdict, style="found" if check.verdict == "outside" else ""),
                Cell("", [text.capitalised(_without_the_obvious(check).note or "")], "words"),
            ],
        )
        for check in checks
    ]
    return _table(["", "Value", "Band", "Check", ""], lines)


def _without_the_obvious(check: Check) -> Check:
    """The table itself shows that an interval crosses an edge."""
    return replace(check, cause=None) if check.cause == "crosses an edge" else check


def of_metrics(report: Aggregates) -> Table:
    by_metric: dict[str, list[Cell]] = {}
    for row in report.metrics:
        if row["metric"] not in report.inapplicable:
            name = Cell(text.capitalised(row["title"]), [row["description"] or ""])
            by_metric.setdefault(row["metric"], [name]).append(Cell(text.figure(row["value"])))
    return _table(["", *report.attributes], [(None, line) for line in by_metric.values()])


def heat_maps(report: Aggregates, shown: Selection) -> list[Table]:
    """For each primary statistic, a row for each class and a column for each group."""
    return [
        _heat_map(report, shown, name) for name in shown.statistics if shown.classes and report.glossary[name].per_class
    ]


def _heat_map(report: Aggregates, shown: Selection, statistic: str) -> Table:
    places = [(attribute, position) for attribute, positions in shown.groups.items() for position in positions]
    decimals = text.decimals_of(report, statistic)
    pooled = {name: (report.pooled(name) or {}).get(statistic) for name in shown.classes}
    rows = {name: [report.rows(attribute, name)[position] for attribute, position in places] for name in pooled}
    leads = {name: [_lead(report, statistic, row[statistic], pooled[name]) for row in rows[name]] for name in pooled}
    full = max([_FULL_COLOUR, *(abs(lead) for of_class in leads.values() for lead in of_class)])

    def cell(row: Row, lead: float) -> Cell:
        is_found = (row["attribute"], row["group"], row["class"], statistic) in shown.worse
        colour = f"rgb({_BETTER if lead > 0 else _WORSE} / {0.8 * abs(lead) / full:.0%})"
        return Cell(text.number(row[statistic], decimals), style="found" if is_found else "", colour=colour)

    lines = [
        [Cell(name), Cell(text.number(pooled[name], decimals)), *map(cell, rows[name], leads[name])] for name in pooled
    ]
    headings = [Cell(report.rows(attribute)[position]["group"], [attribute]) for attribute, position in places]
    return Table([Cell(""), Cell("All"), *headings], [(None, lines)], paper_table.heading(report, statistic))


def _lead(report: Aggregates, statistic: str, value: float | None, pooled: float | None) -> float:
    """How much better a value is than the pooled one, as a share of the larger. 0 where no direction is better."""
    entry = report.glossary[statistic]
    if value is None or pooled is None or value == pooled:
        return 0
    if entry.ideal == 1:  # its distances are shares already
        return entry.lead(value, pooled)
    return entry.lead(value, pooled) / max(abs(value), abs(pooled))
