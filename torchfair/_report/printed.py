"""A report for a terminal."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

from torchfair._report import text
from torchfair._report.aggregates import Aggregates
from torchfair._report.checks import Bands, checks, tally
from torchfair._report.findings import findings
from torchfair._report.glossary import CASES, CONFUSION
from torchfair._report.summary import reading, sentence, summary

_WIDTH = 110
_MOST_FINDINGS = 6
_MOST_GROUPS = 40
_MOST_CLASS_ROWS = 400


def table(header: Sequence[str], rows: Sequence[Sequence[Any]], names: int = 1) -> list[str]:
    """The first `names` columns are set to the left."""
    cells = [list(map(text.figure, row)) for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    aligned = [str.ljust] * names + [str.rjust] * (len(header) - names)
    return [
        "  ".join(align(cell, width) for align, cell, width in zip(aligned, row, widths, strict=True)) for row in cells
    ]


def _wrapped(paragraphs: Iterable[str], bullet: str = "") -> list[str]:
    wrapper = textwrap.TextWrapper(_WIDTH, bullet, " " * len(bullet), break_on_hyphens=False)
    return [line for paragraph in paragraphs for line in wrapper.wrap(text.printable(paragraph))]


def explanation(report: Aggregates, bands: Bands | None) -> str:
    """The summary, and then in brief what it rests on."""
    if not report.attributes:
        return str(summary(report))
    found, checked = findings(report), checks(report, bands)
    return (
        text.environment()
        .get_template("explain.j2")
        .render(
            summary=summary(report),
            findings=[f"{text.printable(each.attribute)}: {sentence(report, each)}" for each in found[:_MOST_FINDINGS]],
            more_findings=max(len(found) - _MOST_FINDINGS, 0),
            reading=reading(report),
            warnings=report.data["warnings"],
            failed=[check for check in checked if check.verdict == "outside"],
            tally=tally(checked),
        )
    )


def full(report: Aggregates) -> str:
    """The summary, and every table of values."""
    data = report.data
    heading = [f"Fairness report: {data['task']}", *reading(report), text.of_input("over_classes", report)]
    lines = [*filter(None, heading), "", str(summary(report))]
    if rows := data["summary"]:
        body = [[name, *(row[name] for row in rows)] for name in rows[0] if name != "attribute"]
        lines += ["", *table(["", *report.attributes], body)]
    for attribute in report.attributes:
        lines += _by_group(report, attribute) + _by_class(report, attribute)
    if data["warnings"]:
        lines += ["", "Warnings", *_wrapped(data["warnings"], "- ")]
    return "\n".join(lines)


def _by_group(report: Aggregates, attribute: str) -> list[str]:
    rows = report.rows(attribute)
    if not rows:
        return []
    columns = [name for name in report.data["statistics"] if name not in CONFUSION]
    body = [[row["group"], *(row[name] for name in columns)] for row in rows[:_MOST_GROUPS]]
    lines = ["", *table([attribute, *columns], body)]
    if len(rows) > _MOST_GROUPS:
        lines.append(f"... and {len(rows) - _MOST_GROUPS:,} more groups, in report.by_group")
    return lines


def class_table(report: Aggregates, attribute: str) -> tuple[list[str], list[list[Any]]]:
    """The header and the rows of each class's groups. There are no rows for a report of one class."""
    columns = ["n", *[CASES] * report.has_cases, *report.main, *report.other_counts]
    rows = [row for name in report.classes for row in report.rows(attribute, name) if len(report.classes) > 1]
    return ["class", attribute, *columns], [[row[name] for name in ("class", "group", *columns)] for row in rows]


def _by_class(report: Aggregates, attribute: str) -> list[str]:
    header, body = class_table(report, attribute)
    if not body:
        return []
    lines = ["", *table(header, body[:_MOST_CLASS_ROWS], names=2)]
    if len(body) > _MOST_CLASS_ROWS:
        lines.append(f"... and {len(body) - _MOST_CLASS_ROWS:,} more rows, in report.by_class")
    return lines
