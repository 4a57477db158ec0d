"""The tables of one attribute, as cells of text."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, final

from torchfair._report import text
from torchfair._report.build import Row
from torchfair._report.contrasts import Standardised
from torchfair._report.evidence import Kind
from torchfair._report.glossary import CASES
from torchfair._report.plots.panels import Panels, reference_of

_MOST_GROUPS = 100
_MOST_ROWS = 300


class Cell(NamedTuple):
    words: str
    small: Sequence[str] = ()  # lines under them
    is_marked: bool = False


class Line(NamedTuple):
    cells: list[Cell]  # the first names the row
    is_total: bool = False


class Table(NamedTuple):
    caption: str
    headings: list[str]
    blocks: list[tuple[str | None, list[Line]]]  # each with its heading, if there are several


@final
class Tables:
    def __init__(self, source: Panels, attribute: str, classes: Sequence[str]) -> None:
        """`classes` are in the order of their interest, for when not all fit."""
        self._report, self._evidence, self._attribute = source.report, source.evidence, attribute
        report = self._report
        panel = source.saved(attribute, None, report.main[0])
        if len(panel.points) > _MOST_GROUPS:
            panel = panel.at_most(_MOST_GROUPS)
        self._positions = [point.position for point in panel.points]
        self._hidden = {row["group"] for row in report.rows(attribute)} - {point.group for point in panel.points}
        self._kept = {None, *classes[: max(_MOST_ROWS // (len(panel.points) + 1), 1)]}
        self._notes = [panel.note]
        if len(self._kept) <= len(classes):
            self._notes.append(f"{len(self._kept) - 1} of {len(classes)} {text.class_noun(report.options)[1]}")
        self._decimals = {name: text.decimals_of(report, name) for name in report.titles}
        found = [each for each in self._evidence.of(attribute) if each.kind is Kind.WORSE]
        self._worse = {(each.subject.group, each.class_name, each.statistic) for each in found}

    def of_groups(self) -> Table:
        report = self._report
        caption = "Each group"
        if intervals := report.table("groups"):
            caption += f", with {text.percent(intervals['confidence'])} intervals"
        headings = ["Group", "n", *["Cases", "Prevalence"] * report.has_cases]
        blocks = self._blocks(self._main_line)
        return Table(self._caption(caption), headings + self._titles(report.main + report.other_counts), blocks)

    def of_other_statistics(self) -> Table | None:
        names = [name for name in self._report.titles if name not in self._report.main]
        if not names:
            return None
        blocks = self._blocks(lambda row: [self._estimate(row, name) for name in names])
        return Table(self._caption("Further statistics of each group"), ["Group", *self._titles(names)], blocks)

    def of_contrasts(self) -> Table | None:
        classes = dict.fromkeys([*self._evidence.classes, None])
        rows = [row for name in classes for row in self._evidence.rows(self._attribute, name)]
        against = reference_of(rows)
        averaged = [name for name in self._report.main if self._report.glossary[name].compares_pairs]
        if averaged and any(row["reference"] is None for row in rows):
            against += f" (for the {text.joined(self._report.titles[name] for name in averaged)}, their mean)"
        return self._of_contrasts(rows, self._contrast, f"Each group minus {against}")

    def of_standardised(self, standardised: Standardised) -> Table | None:
        rows = [row for row in standardised.rows if row["attribute"] == self._attribute]
        covariates = text.joined(name for name in standardised.covariates if name != self._attribute)
        opening = f"Standardised for {covariates}: each group minus {reference_of(rows)}"
        return self._of_contrasts(rows, self._standardised, opening)

    def _of_contrasts(self, contrasts: list[Row], cell: Callable[[Row], Cell], opening: str) -> Table | None:
        evidence, main, blocks = self._evidence, self._report.main, []
        for class_name in dict.fromkeys([*evidence.classes, None]):
            by_group: dict[str, dict[str, Row]] = {}
            for row in contrasts:
                if row["class"] == class_name and row["group"] not in self._hidden:
                    by_group.setdefault(row["group"], {})[row["statistic"]] = row
            lines = [Line([Cell(name), *(cell(rows[each]) for each in main)]) for name, rows in by_group.items()]
            if lines and class_name in self._kept:
                blocks.append((self._heading(class_name, "Averaged over the"), lines))
        if not blocks:
            return None
        caption = f"{opening}, with {text.percent(evidence.confidence)} intervals and adjusted p"
        return Table(self._caption(caption), ["Group", *self._titles(main)], blocks)

    def _caption(self, words: str) -> str:
        if notes := "; ".join(filter(None, self._notes)):
            return f"{words} ({notes})"
        return words

    def _titles(self, names: Sequence[str]) -> list[str]:
        return [text.capitalised(self._report.glossary[name].title) for name in names]

    def _heading(self, class_name: str | None, of_all: str) -> str | None:
        if class_name is None and len(self._report.classes) > 1:
            return f"{of_all} {text.class_noun(self._report.options)[1]}"
        return class_name

    def _blocks(self, cells: Callable[[Row], list[Cell]]) -> list[tuple[str | None, list[Line]]]:
        blocks = []
        for class_name in self._report.parts:
            if class_name not in self._kept:
                continue
            rows = self._report.rows(self._attribute, class_name)
            lines = [Line([_name(rows[position]), *cells(rows[position])]) for position in self._positions]
            if pooled := self._report.pooled(class_name):
                lines.append(Line([Cell("All samples"), *cells(pooled)], is_total=True))
            blocks.append((self._heading(class_name, "All"), lines))
        return blocks

    def _main_line(self, row: Row) -> list[Cell]:
        report, sizes = self._report, [row["n"]]
        if report.has_cases:
            sizes += [row[CASES], _prevalence(row)]
        cells = [Cell(text.number(size)) for size in sizes] + [self._estimate(row, name) for name in report.main]
        return cells + [Cell(text.number(row[name])) for name in report.other_counts]

    def _estimate(self, row: Row, statistic: str) -> Cell:
        decimals = self._decimals[statistic]
        small = [text.interval(*self._report.limits(row, statistic), decimals)]
        if counts := self._report.counts(row, statistic):
            small.append("{:,} of {:,}".format(*counts))
        class_name = row.get("class")
        if self._evidence.classes == [None]:
            class_name = None
        elif class_name is None:  # a finding without a class is about their mean, which this figure is not
            return Cell(text.number(row[statistic], decimals), small)
        is_worse = (row.get("group"), class_name, statistic) in self._worse
        return Cell(text.number(row[statistic], decimals), small, is_worse)

    def _contrast(self, row: Row) -> Cell:
        decimals = self._decimals[row["statistic"]]
        small = [text.interval(row["low"], row["high"], decimals)]
        if row["adjusted_p"] is not None:
            small.append(f"p {text.p_value(row['adjusted_p'])}")
        is_worse = (row["group"], row["class"], row["statistic"]) in self._worse
        return Cell(text.number(row["difference"], decimals), small, is_worse)

    def _standardised(self, row: Row) -> Cell:
        """Findings are about the crude differences, so no cell is marked."""
        cell, decimals = self._contrast(row), self._decimals[row["statistic"]]
        small = [*cell.small, f"crude {text.number(row['crude_difference'], decimals)}"]
        if row["left_out"]:
            small.append(f"{row['left_out']:,} left out")
        if row["difference"] is None:
            small.append(row["reason"])
        return Cell(cell.words, small)


def _name(row: Row) -> Cell:
    return Cell(row["group"], [row["skipped"] or ""])


def _prevalence(row: Row) -> str | None:
    if row[CASES] is None or not row["n"]:
        return None
    return f"{row[CASES] / row['n']:.1%}"
