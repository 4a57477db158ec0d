"""`threshold_by`: each group's own threshold or rule, and what is said of the groups that have none."""

from dataclasses import replace

from torchfair._data.groups.attributes import Attribute
from torchfair._errors import UnsettledError, listed, plural
from torchfair._stats.samples import Cohort, positions
from torchfair._tasks.classification.options import ClassificationSettings
from torchfair._tasks.classification.predictions import BinaryPredictions, DecisionRule, GroupRules
from torchfair._tasks.classification.thresholds import OperatingPoint

_CODE = "no_threshold"


def decide_by_group(cohort: Cohort, attribute: Attribute, default: DecisionRule, needs_every_decision: bool) -> None:
    """Give each of the cohort's problems a rule for each group. `default` stands in for `threshold`."""
    problems = []
    for index, problem in enumerate(problems_of(cohort)):
        settings = problem.settings
        _require_unambiguous(settings, index, attribute)
        rules = [settings.threshold_of(index, name) if settings.has_threshold else default for name in attribute.groups]
        codes = attribute.codes[positions(problem.rows)]
        problems.append(replace(problem, rule=GroupRules(replace(attribute, codes=codes), rules, needs_every_decision)))
    change_problems(cohort, problems)


def change_problems(cohort: Cohort, problems: list[BinaryPredictions]) -> None:
    """Put these in the place of the cohort's, and name the groups that then have no threshold."""
    if cohort.whole is None:
        cohort.classes = dict(zip(cohort.classes, problems, strict=True))
    else:
        (cohort.whole,) = problems

    labels: dict[str, list[str]] = {}
    for label, problem in zip(cohort.classes or [""], problems, strict=True):
        for sentence in _about_undecided(problem):
            labels.setdefault(sentence, []).append(label)
    cohort.messages = [message for message in cohort.messages if message.code != _CODE]
    for sentence, names in labels.items():
        cohort.warn(_CODE, sentence if len(names) == len(problems) else f"{sentence} This is in {listed(names, 20)}.")


def problems_of(cohort: Cohort) -> list[BinaryPredictions]:
    return [part for part in cohort.parts if isinstance(part, BinaryPredictions)]


def _require_unambiguous(settings: ClassificationSettings, index: int, attribute: Attribute) -> None:
    given = settings.threshold[index] if isinstance(settings.threshold, list) else settings.threshold
    if isinstance(given, dict) and isinstance(settings.threshold_of(index), OperatingPoint):
        (rate,) = given
        if rate in attribute.groups:
            raise UnsettledError(
                f"threshold={given!r} could be a rule, or the threshold of the group {rate!r} of {attribute.name!r}. "
                f"Name every group, each with its number or its rule: {{{rate!r}: {given!r}, ...}}."
            )


def _about_undecided(problem: BinaryPredictions) -> list[str]:
    if not isinstance(problem.rule, GroupRules):
        return []
    attribute, sizes = problem.rule.attribute, problem.by_threshold.n.tolist()
    by_reason: dict[str, dict[str, int]] = {}
    for (name, part), size in zip(problem.groups.items(), sizes, strict=True):
        if size and (reason := part.lacks("decision")):
            by_reason.setdefault(reason, {})[name] = size
    whose = {
        f"{listed(groups, 20)} of {attribute.name}, as {reason}": sum(groups.values())
        for reason, groups in by_reason.items()
    }
    total = problem.size if problem.count is None else int(problem.count.sum())
    if total > sum(sizes):
        whose[f"a missing value of {attribute.name}"] = total - sum(sizes)
    return [
        f"There is no threshold for {who}. That leaves {plural(size, 'sample')} out of every rate and count of "
        "decisions."
        for who, size in whose.items()
    ]
