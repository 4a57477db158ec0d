"""A report for a terminal."""

from collections.abc import Sequence
from typing import Any

from torchfair._report import text
from torchfair._report.aggregates import Aggregates
from torchfair._report.checks import Bands, checks, verdict_counts
from torchfair._report.glossary import CASES, CONFUSION
from torchfair._report.summary.findings import findings
from torchfair._report.summary.lines import reading, sentence, summary
from torchfair._stats.results import Row

_MOST_FINDINGS = 6
_MOST_ROWS = {"by_group": 40, "by_class": 400}


def _table(header: Sequence[str], rows: Sequence[Sequence[Any]], names: int = 1) -> list[str]:
    """The first `names` columns are set to the left."""
    cells = [list(map(text.figure, row)) for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    aligned = [str.ljust] * names + [str.rjust] * (len(header) - names)
    return [
        "  ".join(align(cell, width) for align, cell, width in zip(aligned, row, widths, strict=True)) for row in cells
    ]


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
            verdict_counts=verdict_counts(checked),
        )
    )


def full(report: Aggregates) -> str:
    """The summary, and every table of values."""
    data = report.data
    heading = [f"Fairness report: {data['task']}", *reading(report), text.of_input("over_classes", report)]
    lines = [*filter(None, heading), "", str(summary(report))]
    left_out = {"attribute", *CONFUSION, *report.inapplicable}
    if rows := data["summary"]:
        body = [[name, *(row[name] for row in rows)] for name in rows[0] if name not in left_out]
        lines += ["", *_table(["", *report.attributes], body)]
    statistics = [name for name in data["statistics"] if name not in left_out]
    main = ["n", *[CASES] * report.has_cases, *report.main, *report.other_counts]
    for attribute in report.attributes:
        lines += _of_groups(report.rows(attribute), attribute, statistics, "by_group")
        if len(report.classes) > 1:
            by_class = [row for name in report.classes for row in report.rows(attribute, name)]
            lines += _of_groups(by_class, attribute, main, "by_class")
    if data["warnings"]:
        lines += ["", "Warnings", *(f"- {text.printable(warning)}" for warning in data["warnings"])]
    return "\n".join(lines)


def _of_groups(rows: list[Row], attribute: str, columns: list[str], member: str) -> list[str]:
    """`member` is the report's table that has all of them."""
    if not rows:
        return []
    names = [name for name in ("class", "group") if name in rows[0]]
    body = [[row[name] for name in (*names, *columns)] for row in rows[: _MOST_ROWS[member]]]
    lines = ["", *_table([*names[:-1], attribute, *columns], body, len(names))]
    if len(rows) > len(body):
        lines.append(f"... and {len(rows) - len(body):,} more, in report.{member}")
    return lines
