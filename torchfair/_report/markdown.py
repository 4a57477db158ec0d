"""A report as Markdown."""

import re
from collections.abc import Sequence
from typing import Any

from torchfair._report import text
from torchfair._report.aggregates import Aggregates
from torchfair._report.printed import class_table

_MOST_GROUPS = 100
_MOST_CLASS_ROWS = 400
# Every dialect takes a backslash before these. An underscore inside a word is not markup.
_BACKSLASHED = re.compile(r"[\\`*\[\]{}|#]|(?<![^\W_])_|_(?![^\W_])|^[-+]|(?<=\d)[.)](?= )|(?<=www)\.")
# Python-Markdown, which TensorBoard uses, would print a backslash before these.
_AS_ENTITY = re.compile(r"[<>&$~@]|:(?=//)")
_MARKUP = re.compile(f"({_BACKSLASHED.pattern})|{_AS_ENTITY.pattern}")
_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}


def escaped(words: str) -> str:
    """`words` on one line, with nothing that Markdown or HTML would act on."""
    return _MARKUP.sub(_escape, text.printable(words).strip())


def _escape(found: re.Match[str]) -> str:
    if found[1]:
        return "\\" + found[0]
    return _ENTITIES.get(found[0], f"&#{ord(found[0])};")


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return escaped(value)
    return text.figure(value)


def _table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    cells = [list(map(_cell, row)) for row in (header, *rows)]
    cells.insert(1, [":--", *["--:"] * (len(header) - 1)])
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def document(report: Aggregates) -> str:
    title, *reading = text.heading(report)
    blocks = [f"## {escaped(title)}", escaped(" ".join(reading))]
    if summary := report.data["summary"]:
        body = [[name, *(row[name] for row in summary)] for name in summary[0] if name != "attribute"]
        blocks.append(_table(["metric", *report.attributes], body))
    for attribute in report.attributes:
        blocks += _by_group(report, attribute) + _by_class(report, attribute)
    if warnings := report.data["warnings"]:
        blocks += ["### Warnings", "\n".join(f"- {escaped(warning)}" for warning in warnings)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _by_group(report: Aggregates, attribute: str) -> list[str]:
    rows = report.rows(attribute)
    if not rows:
        return []
    columns = ["group", *report.data["statistics"]]
    body = [[*(row[name] for name in columns), row["skipped"] or ""] for row in rows[:_MOST_GROUPS]]
    blocks = [f"### By {escaped(attribute)}", _table([*columns, "skipped"], body)]
    if len(rows) > _MOST_GROUPS:
        blocks.append(f"... and {len(rows) - _MOST_GROUPS:,} more groups, in `report.by_group`.")
    return blocks


def _by_class(report: Aggregates, attribute: str) -> list[str]:
    header, body = class_table(report, attribute)
    if not body:
        return []
    blocks = [_table(header, body[:_MOST_CLASS_ROWS])]
    if len(body) > _MOST_CLASS_ROWS:
        blocks.append(f"... and {len(body) - _MOST_CLASS_ROWS:,} more rows, in `report.by_class`.")
    return blocks
