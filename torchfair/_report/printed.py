"""A report as tables for a terminal."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

from torchfair._errors import counted
from torchfair._report import explanation, text
from torchfair._report.aggregates import Aggregates
from torchfair._report.build import Row
from torchfair._report.claims import Claims
from torchfair._report.evidence import Evidence, Finding
from torchfair._report.glossary import CASES, CONFUSION
from torchfair._report.verdicts import Checks

_WIDTH = 110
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


def _findings(evidence: Evidence) -> list[str]:
    """The headline, and the strongest finding of each attribute and class."""
    claims = Claims(evidence)
    strongest: dict[tuple[str, str | None], Finding] = {}
    for finding in evidence.findings:
        if claims.leading([finding]):
            strongest.setdefault((finding.attribute, finding.class_name), finding)
    sentences = [f"{finding.attribute}: {claims.sentence(finding)}" for finding in strongest.values()]
    return _wrapped([" ".join(claims.headline())]) + _wrapped(sentences, "- ")


def compact(report: Aggregates, checks: Checks) -> str:
    """The main metrics and each failed check with their intervals, which the report must hold, and the findings."""
    data = report.data
    intervals = {(row["attribute"], row["metric"]): row for row in data["intervals"]["metrics"]["rows"]}
    metrics = {(row["attribute"], row["metric"]): row for row in data["findings"]}
    shown = {key for key, row in metrics.items() if row["is_brief"]} or set(metrics)
    shown |= {key for key, check in checks.items() if check.verdict == "outside"}
    evidence, rows = Evidence(report), []
    for key in filter(shown.__contains__, metrics):
        figures = [intervals[key][name] for name in ("value", "low", "high")]
        rows.append(["/".join(key), *figures, _found_worse(evidence, metrics[key]), _verdict(checks, key)])
    lines = table([f"{data['overall']['n']:,} samples", "value", "low", "high", "worst group found", "check"], rows)
    noun, nouns = text.class_noun(report.options)
    if len(report.classes) > 1:
        lines.append(f"These figures cover all {nouns} together.")
    if len(report.classes) > 1 and checks:
        lines[-1] += f" A check is decided by one {noun}, which it names."
    lines += _findings(evidence)
    if data["warnings"]:
        lines.append(f"See {counted(len(data['warnings']), 'warning')} in the report.")
    if checks:
        lines.append(explanation.tally(checks.values()))
    return "\n".join(lines)


def _found_worse(evidence: Evidence, metric: Row) -> str | None:
    finding = evidence.worse_in(metric["attribute"], [ends["statistic"] for ends in metric["extremes"]])
    if finding is None:
        return None
    return _in_class(finding.subject.group, finding.class_name)


def _verdict(checks: Checks, key: tuple[str, str]) -> str | None:
    if key not in checks:
        return None
    return _in_class(checks[key].verdict, checks[key].class_name)


def _in_class(words: str | None, class_name: str | None) -> str | None:
    if class_name is None:
        return words
    return f"{words} ({class_name})"


def full(report: Aggregates) -> str:
    """It computes nothing, so it has findings only once they were asked for."""
    data = report.data
    lines = [*map(text.printable, text.heading(report))]
    if summary := data["summary"]:
        body = [[name, *(row[name] for row in summary)] for name in summary[0] if name != "attribute"]
        lines += ["", *table(["", *report.attributes], body)]
    for attribute in report.attributes:
        lines += _by_group(report, attribute) + _by_class(report, attribute)
    if report.table("family") is not None:
        lines += ["", "Findings", *_findings(Evidence(report))]
    elif report.attributes:
        lines += ["", "The differences above are not tested. report.explain() tests them."]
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
