"""A comparison's tables, as text."""

import math

from torchfair._report import text
from torchfair._report.compare.models import GroupValue, Models, Standing, is_everyone
from torchfair._report.compare.summary import Explanation
from torchfair._report.html.tables import Cell, Table
from torchfair._report.paper import table as paper_table
from torchfair._stats.results import IntervalOptions, Row

_MOST_GROUPS = 24  # of an attribute


def heading(models: Models, statistic: str) -> str:
    return paper_table.heading(models.reports[models.baseline], statistic)


def _decimals(models: Models, statistic: str) -> int:
    return text.decimals_for(row[statistic] for row in models.reports[models.baseline].data["by_group"])


def _estimate(point: GroupValue, decimals: int) -> Cell:
    if math.isnan(point.low):
        return Cell(text.number(point.value, decimals))
    return Cell(text.number(point.value, decimals), [text.interval(point.low, point.high, decimals)])


def _signed(change: float, decimals: int) -> str:
    return "-" if math.isnan(change) else f"{change:+z.{decimals}f}"


def _change(row: Row, decimals: int) -> Cell:
    cell = _estimate(GroupValue(None, row["difference"], row["low"], row["high"]), decimals)
    return cell._replace(text=_signed(row["difference"], decimals))


def of_models(models: Models, statistics: list[str], options: IntervalOptions) -> Table:
    """A block for each statistic, and a line for each model: all samples, their change, and each worst group."""
    rows = models.changes(statistics, "headline", options)
    changes = {(row["model"], row["statistic"]): row for row in rows if is_everyone(row)}
    worst = "worst" if any(models.glossary[name].direction for name in statistics) else "lowest"
    headings = ["", "All samples", "Change"]
    for attribute in models.attributes:
        headings += [f"{attribute}: {worst} group", f"{attribute}: its value"]

    def line(model: str, statistic: str, standing: Standing) -> list[Cell]:
        decimals, change = _decimals(models, statistic), changes.get((model, statistic))
        cells = [Cell(model), _estimate(standing.overall, decimals), _change(change, decimals) if change else Cell("")]
        for point in standing.worst.values():
            cells += [Cell("-" if point.group is None else point.group), _estimate(point, decimals)]
        return cells

    blocks: list[tuple[str | None, list[list[Cell]]]] = []
    for name in statistics:
        lines = [line(model, name, models.standing(model, name, options)) for model in models.reports]
        blocks.append((heading(models, name), lines))
    return Table(list(map(Cell, headings)), blocks)


def of_changes(models: Models, summary: Explanation, model: str) -> Table:
    """Each group's change in the primary statistics. A single class is shown only where it has a finding."""
    by_line: dict[tuple[str | None, str, str | None], dict[str, Row]] = {}
    for row in summary.rows[model]:
        attribute = None if is_everyone(row) else row["attribute"]
        by_line.setdefault((attribute, row["group"], row["class"]), {})[row["statistic"]] = row

    def cell(row: Row | None, statistic: str) -> Cell:
        if row is None:
            return Cell("")
        decimals = _decimals(models, statistic)
        change = _change(row, decimals)
        values = (
            f"{text.number(row['baseline_value'], decimals)} \N{RIGHTWARDS ARROW} {text.number(row['value'], decimals)}"
        )
        style = {"worse": "found", "better": "better"}.get(row["verdict"], "")
        return Cell(f"{row['verdict'] or ''} {change.text}".lstrip(), [*change.small, values], style)

    blocks: dict[str | None, list[list[Cell]]] = {}
    for (attribute, group, class_name), rows in by_line.items():
        lines = blocks.setdefault(attribute, [])
        if any(row["verdict"] for row in rows.values()) or (class_name is None and len(lines) < _MOST_GROUPS):
            name = Cell("All samples" if attribute is None else group, [class_name or ""])
            lines.append([name, *(cell(rows.get(statistic), statistic) for statistic in models.primary)])
    return Table([Cell(""), *(Cell(heading(models, name)) for name in models.primary)], list(blocks.items()))
