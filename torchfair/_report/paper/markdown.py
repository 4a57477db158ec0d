"""A report as Markdown, for a model card."""

import re

from torchfair._report import text
from torchfair._report.aggregates import Aggregates
from torchfair._report.paper import table
from torchfair._report.summary.lines import reading, summary

_MOST_ROWS = 400
# Every dialect takes a backslash before these. An underscore inside a word is not markup.
_BACKSLASHED = re.compile(r"[\\`*\[\]{}|#]|(?<![^\W_])_|_(?![^\W_])|^[-+](?= |-)|(?<=www)\.")
_LIST_NUMBER = re.compile(r"^(\d+)([.)] )")
# Python-Markdown, which TensorBoard uses, would print a backslash before these.
_AS_ENTITY = re.compile(r"[<>&$~@]|:(?=//)")
_MARKUP = re.compile(f"({_BACKSLASHED.pattern})|{_AS_ENTITY.pattern}")
_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}


def escaped(words: str) -> str:
    """`words` on one line, with nothing that Markdown or HTML would act on."""
    return _LIST_NUMBER.sub(r"\1\\\2", _MARKUP.sub(_escape, text.printable(words).strip()))


def _escape(found: re.Match[str]) -> str:
    if found[1]:
        return "\\" + found[0]
    return _ENTITIES.get(found[0], f"&#{ord(found[0])};")


def document(report: Aggregates) -> str:
    tables = [_by_group(report, attribute) for attribute in report.attributes]
    if report.metrics:
        tables.append(_metrics(report))
    template = text.environment().get_template("model_card.md.j2")
    return template.render(
        escaped=escaped,
        summary=summary(report),
        tables=tables,
        most_rows=_MOST_ROWS,
        level=text.percent(report.confidence),
        reading=reading(report),
        warnings=report.data["warnings"],
    )


def _by_group(report: Aggregates, attribute: str) -> tuple[str, list[str], list[list[str]]]:
    """A heading, a header and rows."""
    names = table.usual_statistics(report)
    classes = table.classes_with(report, names)
    headings, cells = table.cells(report, names, classes)
    has_classes = classes != [None]
    rows = [
        [table.group_name(of, group), *[name or table.ALL] * has_classes, *line]
        for (of, group, name), line in cells.items()
        if of in (attribute, None)
    ]
    return f"By {attribute}", ["Group", *["Class"] * has_classes, *headings], rows


def _metrics(report: Aggregates) -> tuple[str, list[str], list[list[str]]]:
    rows: dict[str, list[str]] = {}
    for row in report.metrics:
        if row["metric"] not in report.inapplicable:
            rows.setdefault(row["metric"], [text.capitalised(row["title"])]).append(text.figure(row["value"]))
    return "Fairness metrics", ["Metric", *report.attributes], list(rows.values())
