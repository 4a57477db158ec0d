"""`combine`: the contrasts of several runs, as one table."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from torchfair._errors import plural
from torchfair._report.frames import frame, nan_for_none
from torchfair._report.report import FairnessReport
from torchfair._report.saved import files
from torchfair._signatures import settings_of
from torchfair._stats.contrasts.contrast import Tests
from torchfair._stats.contrasts.rows import add_adjusted_p
from torchfair._stats.models.runs import over_runs
from torchfair._stats.results import IntervalOptions, Row
from torchfair._tasks.catalog import TASKS

if TYPE_CHECKING:
    import pandas as pd

_MEANS = ("value", "reference_value", "difference")
_COLUMNS = (*_MEANS, *Tests._fields, "adjusted_p", "run_std", "n_runs", "reference", "reason")
_MUST_AGREE = {name: getattr(kind, name) for kind in map(settings_of, TASKS) for name in kind.same_in("runs")}
"""With their defaults, which a report does not save."""
_ALL_OTHERS = "all others"

Source = FairnessReport | files.Location | dict[str, Any]  # of one run


def combine(
    reports: Iterable[Source] | Mapping[Any, Source],
    confidence: float | None = None,
    *,
    by_class: bool = False,
) -> pd.DataFrame:
    """`contrasts()` over several seeds, or splits that overlap, indexed by (attribute, group, statistic).

    `value`, `reference_value` and `difference` are means over the `n_runs` runs that have the contrast, and `run_std`
    is the deviation of their differences. `low`, `high` and `p_value` allow for the luck of both the test samples and
    the runs, with our adaptation of a margin: √(mean test margin² + t²s²/K). `adjusted_p` allows for the whole table.

    Args:
        reports: Two or more: reports, the paths of their JSON, or what `to_json` or `to_dict` gave.
        confidence: Of the intervals. By default that of the saved reports, or else 0.95.
        by_class: Combine `class_contrasts()`, for each label, class or organ.
    """
    runs = _opened(reports)
    _require_same_question(runs)
    table = "class_contrasts" if by_class else "contrasts"
    if confidence is None:
        saved = (report._at(None, table).confidence for report in runs.values() if report._analysis is None)
        confidence = next(saved, IntervalOptions.confidence)
    confidence = IntervalOptions(confidence).confidence

    index = ["attribute", "group", *["class"] * by_class, "statistic"]
    by_place: dict[tuple[str, ...], list[Row]] = {}
    for name, report in runs.items():
        for row in _contrasts(name, report, table, confidence):
            by_place.setdefault(tuple(row[level] for level in index), []).append(row)
    rows = _combined(list(by_place.values()), confidence)
    add_adjusted_p(rows, two_classes=len(next(iter(runs.values())).metadata.get("classes", [])) == 2)
    return frame(rows, index, _COLUMNS)


def _opened(reports: Any) -> dict[str, FairnessReport]:
    """By what a message calls them."""
    is_one = isinstance(reports, str | bytes | os.PathLike) or not isinstance(reports, Iterable)
    if is_one or (isinstance(reports, Mapping) and "schema_version" in reports):
        raise ValueError(
            f"combine takes a list of reports, or of the paths of their JSON, but this is one {type(reports).__name__}."
        )
    runs = {}
    for key, report in reports.items() if isinstance(reports, Mapping) else enumerate(reports):
        name = f"reports[{key!r}]"
        try:
            if isinstance(report, dict):
                report = FairnessReport.from_dict(report)
            elif isinstance(report, str | os.PathLike):
                report = FairnessReport.from_json(report)
        except ValueError as error:
            raise ValueError(f"{name} cannot be opened. {error}") from None
        if not isinstance(report, FairnessReport):
            raise ValueError(f"{name} must be a report or the path of its JSON, but it is a {type(report).__name__}.")
        runs[name] = report
    if len(runs) < 2:
        raise ValueError(f"combine needs at least two runs, but it got {len(runs)}. For one, use report.contrasts().")
    return runs


def _require_same_question(runs: Mapping[str, FairnessReport]) -> None:
    def question(report: FairnessReport) -> Row:
        held = report._at()
        asked = {"task": report.task, "attributes": sorted(held.attributes), "classes": sorted(held.classes)}
        asked["units"] = sorted({entry.unit for entry in held.glossary.values()} - {""})
        asked["mean over classes"] = "of each sample" if held.has_whole else "of each group"
        bins = held.options.get("bins")
        for attribute in held.attributes:
            if isinstance(bins.get(attribute) if isinstance(bins, dict) else bins, int):
                groups = [row["group"] for row in held.rows(attribute)]
                asked[f"quantile groups of {attribute!r}, which a list of cut points as bins would fix"] = groups
        used = _MUST_AGREE | held.options | report.metadata
        return asked | {name: used[name] for name in _MUST_AGREE}

    (first, expected), *others = ((name, question(report)) for name, report in runs.items())
    for name, found in others:
        for what in expected:
            if found[what] != expected[what]:
                raise ValueError(
                    f"{name} and {first} differ in their {what}: {found[what]!r} and {expected[what]!r}. Make every "
                    "run's report in the same way."
                )


def _contrasts(name: str, report: FairnessReport, table: str, confidence: float) -> list[Row]:
    """A file without the whole table still has the contrasts that its findings rest on."""
    try:
        held = report._at(confidence, table)
    except ValueError:
        rows = None
    else:
        rows = held.intervals(table)
        if rows is None and (primary := held.intervals("primary")) is not None:
            rows = [row for row in primary if (row["class"] is None) == (table == "contrasts")]
    if rows is None:
        raise ValueError(
            f"{name} was saved without contrasts at a confidence of {confidence:g}. Evaluate its predictions again, "
            f"and save it with to_json(confidence={confidence:g}, intervals='all')."
        )
    return rows


def _combined(places: list[list[Row]], confidence: float) -> list[Row]:
    """Each place has a row from every run that has its group."""
    rows, tested = [], []
    for of_runs in places:
        defined = [row for row in of_runs if row["difference"] is not None]
        rows.append(_mean(of_runs, defined))
        if rows[-1]["reason"] is None:
            tested.append((rows[-1], defined))
    if tested:
        columns = "difference", *Tests._fields
        figures = np.full((len(columns), max(len(defined) for _, defined in tested), len(tested)), np.nan)
        for position, (_, defined) in enumerate(tested):
            figures[:, : len(defined), position] = [[row[name] for row in defined] for name in columns]
        figures = np.take_along_axis(figures, np.lexsort(figures, axis=0)[None], 1)  # so their order cannot matter
        tests = over_runs(figures[0], Tests(*figures[1:]), confidence)
        for (row, _), of_row in zip(tested, np.transpose(tests).tolist(), strict=True):
            row |= zip(Tests._fields, of_row, strict=True)
    return rows


def _mean(of_runs: list[Row], defined: list[Row]) -> Row:
    row: Row = {name: of_runs[0].get(name) for name in ("attribute", "group", "class", "statistic")}
    row |= dict.fromkeys(_COLUMNS, math.nan) | {"n_runs": len(defined), "reason": None}
    references = {each["reference"] or _ALL_OTHERS for each in defined or of_runs}
    row["reference"] = references.pop() if len(references) == 1 else _ALL_OTHERS
    if not defined:
        return row | {"reason": of_runs[0]["reason"] or "no run has it"}
    row |= {name: math.fsum(nan_for_none(each[name]) for each in defined) / len(defined) for name in _MEANS}
    if len(defined) < 2:
        return row | {"reason": "only one run has it"}
    row["run_std"] = math.sqrt(
        math.fsum((each["difference"] - row["difference"]) ** 2 for each in defined) / (len(defined) - 1)
    )
    if untested := [each for each in defined if each["p_value"] is None]:
        return row | {"reason": f"it has no interval in {plural(len(untested), 'run')}: {untested[0]['reason']}"}
    return row
