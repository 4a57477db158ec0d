"""A report as text for a terminal."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from torchfair._errors import counted
from torchfair._report.verdicts import Checks

_MAIN = ("auc_gap", "worst_group_auc", "equalized_odds_difference", "disparate_impact", "dice_gap", "worst_group_dice")
_WIDTH = 110
_MOST_GROUPS = 40


def printable(text: str) -> str:
    """A user's text on one line, with nothing in it that a terminal would act on."""
    if text.isprintable():
        return text
    return "".join(map(_printable_character, text))


def _printable_character(character: str) -> str:
    if character.isprintable():
        return character
    return repr(character)[1:-1]


def number(value: Any) -> str:
    if value is None or value != value:
        return "-"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:.3f}"
    return printable(value)


def p_value(interval: Mapping[str, Any]) -> str:
    """A p-value under 0.001 is only a bound, and stays one after it is multiplied for several `tests`."""
    value, bound = interval["p_value"], 0.001 * interval.get("tests", 1)
    if value is not None and value < bound:
        return f"< {bound:.3f}"
    return number(value)


def table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> list[str]:
    cells = [[number(value) for value in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(
            [row[0].ljust(widths[0]), *(cell.rjust(width) for cell, width in zip(row[1:], widths[1:], strict=True))]
        )
        for row in cells
    ]


def thresholds(data: Mapping[str, Any]) -> list[str]:
    """Sentences that say which cut each figure uses."""
    metadata = data["metadata"]
    if metadata.get("score_type") == "decision":
        return ["preds holds decisions, which are used as they are."]

    def shown(cut: Any) -> str:
        if not isinstance(cut, list):
            return "none" if cut is None else f"{cut:.4g}"
        each = [f"{shown(value)} for {name}" for name, value in zip(metadata["classes"], cut, strict=True)]
        return shown(cut[0]) if len(set(cut)) == 1 else ", ".join(each)

    main, selection = metadata.get("threshold"), metadata.get("selection_threshold")
    if main is None:
        return []
    scale = "a score" if metadata.get("score_type") in ("raw", "unclear") else "a probability"
    lines = [f"A decision is positive above {scale} of {shown(main)}{_how_chosen(data)}."]
    if selection not in (None, main):  # in a report of the first release
        lines.append(f"Selection rate, statistical parity and disparate impact use {shown(selection)}.")
    return lines


def _how_chosen(data: Mapping[str, Any]) -> str:
    metadata = data["metadata"]
    if origin := metadata.get("threshold_origin"):
        return f" ({rule_in_words(origin['rule'])}), a cut that was chosen {where_chosen(origin)}"
    rule = metadata.get("threshold_rule")
    if "threshold_rule" not in metadata and "tp" in data["overall"]:  # the first release had one rule
        given = metadata["options"].get("threshold", metadata["options"].get("threshold_logit", "best_f1"))
        rule = "best_f1" if given == "best_f1" else None
    if rule is None:
        return ""
    return f" ({rule_in_words(rule)}), a cut that was chosen on these same data"


def where_chosen(origin: Mapping[str, Any]) -> str:
    """For a cut that was carried from validation to a test."""
    words = "on the validation data"
    if origin["loader"] is not None:
        words += f" of dataloader {origin['loader']}"
    if origin["epoch"] is not None:
        words += f" in epoch {origin['epoch']} (step {origin['step']})"
    if not origin["same_weights"]:
        words += ", with other weights than those tested"
    return words


def rule_in_words(rule: Any) -> str:
    """What an operating point aims at."""
    if isinstance(rule, list):
        return "a rule for each label"
    if isinstance(rule, dict):
        ((rate, share),) = rule.items()
        bound = "at most" if rate == "selection_rate" else "at least"
        return f"{rate.replace('_', ' ')} {bound} {share:g}"
    return {"best_f1": "best F1", "youden": "best Youden index"}[rule]


def heading(data: Mapping[str, Any]) -> list[str]:
    metadata = data["metadata"]
    lines = [f"Fairness report: {data['task']}, {data['overall']['n']:,} samples", *thresholds(data)]
    if metadata["options"].get("favorable_outcome") == 0:
        lines.append("The negative class is the favourable one, so counts and rates call it positive.")
    if data["task"] == "classification" and "classes" in metadata:
        combined = "worst"
        if metadata["options"].get("average", "macro") == "macro":
            combined = "mean"
        lines.append(f"Each metric is the {combined} of {len(metadata['classes'])} classes' values.")
    return lines


def summary(data: Mapping[str, Any]) -> list[str]:
    rows = data["summary"]
    if not rows:
        return []
    metrics = [name for name in rows[0] if name != "attribute"]
    return table(["", *(row["attribute"] for row in rows)], [[name, *(row[name] for row in rows)] for name in metrics])


def widest(finding: Mapping[str, Any]) -> Any:
    """The extremes of the finding's statistic whose groups are furthest apart; None if it has none."""
    return max(finding["extremes"], key=lambda ends: abs(ends["worst"]["value"] - ends["best"]["value"]), default=None)


def worst_group(finding: Mapping[str, Any]) -> str | None:
    """None if the metric compares no groups, or they are all equal."""
    ends = widest(finding)
    if ends is None or ends["worst"]["value"] == ends["best"]["value"]:
        return None
    return ends["worst"]["group"]


def compact(data: Mapping[str, Any], checks: Checks) -> str:
    """The main metrics and each failed check, with their intervals, which `data` must hold."""
    intervals = {(row["attribute"], row["metric"]): row for row in data["intervals"]["metrics"]["rows"]}
    findings = {(finding["attribute"], finding["metric"]): finding for finding in data["findings"]}
    main = {key for key in findings if key[1] in _MAIN} or set(findings)
    failed = {key for key, check in checks.items() if check.verdict == "outside"}
    rows = []
    for key, finding in findings.items():
        if key not in main and key not in failed:
            continue
        worst = worst_group(finding)
        if finding["uninformative"]:
            worst = "(one decision for all)"
        interval = intervals[key]
        numbers = [interval["value"], interval["low"], interval["high"], p_value(interval)]
        rows.append(["/".join(key), *numbers, _in_class(worst, finding["class"]), _verdict(checks, key)])
    header = [f"{data['overall']['n']:,} samples", "value", "low", "high", "unadjusted p", "worst group", "check"]
    lines = table(header, rows)
    if any(check.class_name is not None for check in checks.values()):
        lines.append("The figures cover all classes. A check is decided by the worst class, which it names.")
    if data["warnings"]:
        lines.append(f"See {counted(len(data['warnings']), 'warning')} in the report.")
    return "\n".join(lines)


def _verdict(checks: Checks, key: tuple[str, str]) -> str | None:
    if key not in checks:
        return None
    return _in_class(checks[key].verdict, checks[key].class_name)


def _in_class(words: str | None, class_name: str | None) -> str | None:
    if words is None or class_name is None:
        return words
    return f"{words} ({class_name})"


def full(data: Mapping[str, Any]) -> str:
    lines = [*map(printable, heading(data)), "", *summary(data)]
    for attribute in (row["attribute"] for row in data["summary"]):
        rows = [row for row in data["by_group"] if row["attribute"] == attribute]
        if not rows:
            continue
        columns = [name for name in rows[0] if name not in ("attribute", "group", "skipped", "tp", "fp", "fn", "tn")]
        body = [[row["group"], *(row[name] for name in columns)] for row in rows[:_MOST_GROUPS]]
        lines += ["", *table([attribute, *columns], body)]
        if len(rows) > _MOST_GROUPS:
            lines.append(f"... and {len(rows) - _MOST_GROUPS:,} more groups, in report.by_group")
    if data["warnings"]:
        lines += ["", "Warnings"]
        for warning in data["warnings"]:
            lines += textwrap.wrap(printable(warning), _WIDTH, initial_indent="- ", subsequent_indent="  ")
    return "\n".join(lines)
