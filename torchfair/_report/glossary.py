"""What a report saves about its columns and metrics, so that its words, tables and pictures need no names."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from torchfair._stats import comparison
from torchfair._stats.comparison import Definition
from torchfair._stats.statistic import Mean, Statistic
from torchfair._tasks.catalog import COUNTS, DEFINITIONS, STATISTICS
from torchfair._tasks.classification.calibration import ObservedOverExpected
from torchfair._tasks.classification.catalog import AUC, CLASSIFICATION, SELECTION_RATE
from torchfair._tasks.classification.rates import NPV, PRECISION, TNR, TPR, Cells, Positives, Rate

CASES = Positives.name
"""The column that counts a group's positive labels."""
CONFUSION = Cells._fields

_OF_A_DIAGNOSTIC_STUDY = (AUC, TPR, TNR, PRECISION, NPV)
_METHODS: dict[Statistic, str] = {AUC: "auc"}
_IF_NEGATIVE_IS_FAVOURABLE = {
    SELECTION_RATE.name: "rate of favourable decisions",
    ObservedOverExpected.name: "ratio of observed to expected unfavourable outcomes",
}
_COMPARED = {
    comparison.gap: "The highest group's {} minus the lowest group's. 0 is equal.",
    comparison.ratio: "The lowest group's {} over the highest group's. 1 is equal.",
    comparison.worst: "The least good {} that any group shows.",
    comparison.furthest: "How far from 0 the {} is, in the group where it is furthest. 0 is best.",
    comparison.std: "The standard deviation of the groups' {}. 0 is equal.",
    comparison.skewness: "1 minus the lowest group's {}, over 1 minus the highest group's. 1 is equal.",
    comparison.equity_scaled: "The pooled {}, divided by 1 plus the sum of the groups' distances from it.",
    comparison.equity_scaled_dice: "The pooled {}, divided by 1 plus the standard deviation of the groups' values.",
    comparison.signed_difference: "Everyone else's {} minus that of the privileged. 0 is equal.",
    comparison.signed_ratio: "Everyone else's {} over that of the privileged. 1 is equal.",
}
_COMBINED: dict[Callable[..., Any], str] = {
    comparison.mean_of: "The mean of the {}. 0 is equal.",
    comparison.largest_of: "The larger of the {}. 0 is equal.",
    comparison.one_minus_mean_of: "1 minus the mean of the {}. 1 is equal.",
}


@dataclass(frozen=True)
class Entry:
    """One column of `by_group`."""

    title: str
    description: str = Statistic.description
    higher_is_better: bool | None = None
    is_count: bool = False
    is_main: bool = True  # a paper's table has it
    follows_prevalence: bool = False
    compares_pairs: bool = False
    best_at_zero: bool = False
    reads_labels: bool = False
    reads_decisions: bool = False
    mean_of: str | None = None  # the samples' column, if it is a plain mean
    counted: Sequence[Sequence[str]] | None = None  # the columns that add up to a rate's numerator and denominator
    method: str | None = None  # a topic of the methods paragraph


def main_statistics(statistics: Sequence[Statistic]) -> list[Statistic]:
    """Of a classifier's many, those of a diagnostic study and the user's own. Otherwise all."""
    if not all(each in statistics for each in _OF_A_DIAGNOSTIC_STUDY):
        return list(statistics)
    return [each for each in statistics if each in _OF_A_DIAGNOSTIC_STUDY or each not in CLASSIFICATION.by_group]


def entries(columns: Sequence[Statistic], counts: Sequence[Statistic], options: Mapping[str, Any]) -> dict[str, Entry]:
    main = main_statistics([column for column in columns if column not in counts])
    result = {}
    for column in columns:
        if column in counts:
            entry = Entry(column.title, column.description, is_count=True, is_main=False)
        else:
            entry = _of_statistic(column, is_main=column in main)
        if options.get("favorable_outcome") == 0:
            entry = replace(entry, title=_IF_NEGATIVE_IS_FAVOURABLE.get(column.name, entry.title))
        result[column.name] = entry
    return result


def _of_statistic(statistic: Statistic, is_main: bool) -> Entry:
    mean_of, method = None, _METHODS.get(statistic)
    if isinstance(statistic, Mean):
        mean_of = statistic.column
    if type(statistic).influence is Statistic.influence and not statistic.no_interval:
        method = "resampling"
    return Entry(
        statistic.title or statistic.name,
        statistic.description,
        statistic.higher_is_better,
        is_main=is_main,
        follows_prevalence=statistic.follows_prevalence,
        compares_pairs=statistic.compares_pairs,
        best_at_zero=statistic.best_at_zero,
        reads_labels=statistic.needs_labels,
        reads_decisions="decision" in statistic.columns,
        mean_of=mean_of,
        counted=_counted(statistic),
        method=method,
    )


def _counted(statistic: Statistic) -> list[list[str]] | None:
    if not isinstance(statistic, Rate) or max(statistic.denominator) > 1:
        return None
    sums = statistic.numerator, statistic.denominator
    return [[name for name, times in zip(Cells._fields, cells, strict=True) if times] for cells in sums]


def glossary_of(data: Mapping[str, Any]) -> dict[str, Entry]:
    """By the name of the column."""
    if data.get("glossary"):
        return {name: Entry(**saved) for name, saved in data["glossary"].items()}
    return _of_first_release(data)


def _of_first_release(data: Mapping[str, Any]) -> dict[str, Entry]:
    """It saved no glossary. A user's own statistic, which may have a built-in one's name, had its name as its title."""
    names = data["statistics"][1:]
    titles = {ends["statistic"]: ends["title"] for metric in data["findings"] for ends in metric["extremes"]}
    known = [each for each in map((STATISTICS | COUNTS).get, names) if each is not None]
    known = [each for each in known if titles.get(each.name) != each.name or each.title == each.name]
    built_in = entries(known, [*COUNTS.values()], data["metadata"]["options"])
    return {name: built_in.get(name, Entry(name)) for name in names}


def meaning(definition: Definition, signed: bool, options: Mapping[str, Any]) -> str:
    """A metric, for a reader who is not a programmer."""
    titles = " and ".join(statistic.title for statistic in definition.statistics)
    if len(definition.statistics) > 1 and signed:
        return _COMBINED[definition.combine].format(f"differences in {titles}, everyone else minus the privileged")
    if len(definition.statistics) > 1:
        return _COMBINED[definition.combine].format(f"gaps in {titles}")
    compared = definition.comparison
    if signed and definition.signed is not None:
        compared = definition.signed
    if compared is comparison.equity_scaled_dice and options.get("variant") == "fairseg":
        compared = comparison.equity_scaled
    if compared not in _COMPARED:
        return definition.statistics[0].description
    return _COMPARED[compared].format(titles)


def meaning_of_saved(metric: Mapping[str, Any], options: Mapping[str, Any]) -> str | None:
    """Of a row of a report's "findings". Older reports did not save it."""
    if "description" in metric:
        return metric["description"]
    if is_built_in(metric):
        return meaning(DEFINITIONS[metric["metric"]], metric["signed"], options)
    return None


def is_built_in(metric: Mapping[str, Any]) -> bool:
    """Of a row of a report's "findings". A user's score can give a metric the name of a built-in one."""
    return metric["metric"] in DEFINITIONS and DEFINITIONS[metric["metric"]].title == metric["title"]


def is_brief(definition: Definition) -> bool:
    """Whether a short table shows the metric: the gap or the worst value of one statistic that can be tested."""
    statistic, *others = definition.statistics
    if others or statistic.follows_prevalence or statistic.no_interval:
        return False
    return definition.comparison in (comparison.gap, comparison.worst, comparison.furthest)
