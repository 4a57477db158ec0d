"""`worst_subgroups`: its arguments, and what the search finds as rows."""

from typing import Any, NamedTuple

from torchfair._data.batch import CATEGORICAL, COVARIATE
from torchfair._data.values import as_list, plain, require_integer
from torchfair._errors import Message, issue_warnings, listed
from torchfair._report.analysis import Analysis
from torchfair._stats.results import Row
from torchfair._stats.samples import Cohort, Samples
from torchfair._stats.search.outcomes import (
    UnsearchableError,
    inside_and_outside,
    outcomes_of,
    require_searchable,
    sample_values,
)
from torchfair._stats.search.permutation import search
from torchfair._stats.search.rules import members
from torchfair._stats.statistic import Statistic
from torchfair._tasks.contents import by_name

SUBGROUP_COLUMNS: dict[str, Any] = {"rule": object, "conditions": object, "n": int}
SUBGROUP_COLUMNS |= dict.fromkeys(["value", "reference_value", "difference", "adjusted_p"], float)
RESAMPLES = 199
_MOST_CODES = 20  # as for an attribute, more different numbers are a measure


class Searched(NamedTuple):
    title: str  # of the statistic
    rows: list[Row]


def subgroup_rows(
    analysis: Analysis | None,
    given: Any,
    depth: int = 3,
    top: int = 3,
    class_name: Any = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> list[Row]:
    depth, top = require_integer("depth", plain(depth), 1, 3), require_integer("top", plain(top), 1)
    resamples, seed = require_integer("resamples", plain(resamples), 0), require_integer("seed", plain(seed), 0)
    analysis = _with_samples(analysis)
    statistic = _statistic(analysis, given)
    require_searchable(statistic)
    parts = _classes(analysis.cohort, statistic, class_name)
    classes = [terms for samples in parts if (terms := sample_values(analysis.evaluation, statistic, samples))]
    if not classes:
        reason = analysis.evaluation.unavailable(statistic, parts[0]) or statistic.why_undefined(parts[0])
        raise UnsearchableError(f"The {statistic.name!r} of these samples is undefined: {reason}.")
    issue_warnings(_about_measures_as_text(analysis.cohort), "nan")
    outcomes, rows = outcomes_of(analysis.cohort, statistic, classes), []
    for found in search(analysis.evaluation, outcomes, depth, top, resamples, seed):
        inside = members(found.rule)
        value, reference_value = inside_and_outside(classes, inside)
        held_out, held_out_reference = inside_and_outside(classes, found.held_out)
        cells = (
            " and ".join(column.text(index) for column, index in found.rule),
            {column.name: column.condition(index) for column, index in found.rule},
            int(inside.sum()),
            value,
            reference_value,
            held_out - held_out_reference,
            found.adjusted_p,
        )
        rows.append(dict(zip(SUBGROUP_COLUMNS, cells, strict=True)))
    return rows


def searched(analysis: Analysis | None, asked: Any) -> list[Searched]:
    """For a page's argument `subgroups`."""
    if asked is None or asked is False:
        return []
    analysis = _with_samples(analysis)
    if asked is not True:
        statistics = [_statistic(analysis, each) for each in as_list(asked)]
        return [Searched(each.title or each.name, subgroup_rows(analysis, each)) for each in statistics]
    found, refusals = [], []
    for statistic in analysis.primary:
        try:
            found += searched(analysis, statistic)
        except UnsearchableError as error:
            refusals.append(error)
    if not found:
        raise refusals[0]
    return found


def _with_samples(analysis: Analysis | None) -> Analysis:
    if analysis is None:
        raise ValueError("The search for subgroups needs the samples, and a saved report holds only aggregates.")
    if not analysis.cohort.attributes:
        raise ValueError("The search for subgroups needs samples, and this report has none.")
    return analysis


def _statistic(analysis: Analysis, given: Any) -> Statistic:
    assert analysis.cohort.batch is not None
    catalog = analysis.task.catalog_for(analysis.cohort.batch.columns)
    known = by_name(catalog, analysis.contents.statistics)
    statistic = known.get(given) if isinstance(given, str) else given
    if not isinstance(statistic, Statistic) or not {*statistic.columns} <= catalog.columns:
        raise ValueError(f"The search takes one statistic, and {given!r:.80} is not among {listed(known, 40)}.")
    return statistic


def _about_measures_as_text(cohort: Cohort) -> list[Message]:
    assert cohort.batch is not None
    names = [
        name
        for name, covariate in cohort.covariates.items()
        if sum(category[:1].isdecimal() for category in covariate.categories or ()) > _MOST_CODES
        and CATEGORICAL + COVARIATE + name not in cohort.batch.info.flags
    ]
    if not names:
        return []
    text = (
        f"No range of {listed(names)} was searched, because text and dates are categories. Pass a measure or a time as "
        "numbers, with NaN for a missing one, or declare codes with a categorical dtype."
    )
    return [Message("warning", "measure_as_text", text)]


def _classes(cohort: Cohort, statistic: Statistic, class_name: Any) -> list[Samples]:
    if class_name is None:
        return cohort.parts_of(statistic.per_class)
    if not statistic.per_class:
        raise ValueError(f"{statistic.name!r} judges all classes at once. Leave out class_name.")
    if str(class_name) not in cohort.classes:
        raise ValueError(f"class_name is {class_name!r}, but the classes are {listed(cohort.classes, 20) or 'none'}.")
    return [cohort.classes[str(class_name)]]
