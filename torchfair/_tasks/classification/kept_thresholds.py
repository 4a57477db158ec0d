"""The thresholds that a rule chose on validation data, for use on other samples."""

from dataclasses import dataclass, replace
from typing import Any, final

from torchfair._data.values import identity
from torchfair._options import Settings
from torchfair._stats.samples import Cohort
from torchfair._tasks.classification.group_thresholds import change_problems, problems_of
from torchfair._tasks.classification.options import ClassificationSettings, Threshold
from torchfair._tasks.classification.predictions import BinaryPredictions, DecisionRule, GroupRules
from torchfair._tasks.classification.readings import NOTES

_MEANING_OF_SCORES = ("pos_label", "score_column", "num_labels", "num_classes", "class_names", "threshold_by")
_Kept = float | dict[str, Any] | None  # a dict has one for each group


@final
@dataclass(frozen=True)
class KeptThresholds:
    """It holds only plain values, so that it can be saved in a checkpoint."""

    values: list[_Kept]  # one for each label, on the scale of the scores, so no conversion rounds them
    reading: str
    options: dict[str, Any]
    origin: dict[str, Any]  # for a report's metadata
    classes: list[str] | None  # the labels' names, which may come from column names; None in 0.2's checkpoints

    @classmethod
    def of(cls, cohort: Cohort, settings: Settings, origin: dict[str, Any]) -> "KeptThresholds":
        """`settings` are those that were declared, which a test's are compared with before it has read any data."""
        problems = problems_of(cohort)
        values = list(map(_on_score_scale, problems))
        return cls(values, problems[0].score_type, _meaning(settings), origin, list(cohort.classes))

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "KeptThresholds":
        """0.2's checkpoints hold more."""
        return cls(data["values"], data["reading"], data["options"], data["origin"], data.get("classes"))

    def suit(self, settings: ClassificationSettings) -> bool:
        """Whether they are for the same labels, and the settings ask for no other threshold."""
        if _meaning(settings) != self.options:
            return False
        return not settings.has_threshold or settings.chosen().get("threshold") == self.origin["rule"]

    def as_options(self) -> dict[str, Any]:
        """The options that put the edge of a bin of `score_bins` on each threshold."""
        values: Any = self.values
        if not self.classes and not self.options.keys() & {"num_labels", "num_classes"}:
            (values,) = values
        if self.reading == "probability":
            return {"threshold": values, "threshold_logit": None}
        return {"threshold": None, "threshold_logit": values}

    def impose(self, cohort: Cohort) -> None:
        """Make the cohort's decisions with these thresholds, before anything has been computed from it."""
        problems = problems_of(cohort)
        if not problems or problems[0].score_type == "decision":
            return
        if (self.reading, problems[0].score_type) == ("logit", "unclear"):  # as a cohort with no healthy person gives
            problems = list(map(_as_logits, problems))
            cohort.metadata["score_type"] = "logit"
            cohort.messages = [message for message in cohort.messages if message.text != NOTES["unclear"]]
            cohort.note("reading", "Scores were read as logits, as validation's were.")
        problems = self._with_thresholds(problems, cohort)
        cohort.metadata["threshold_origin"] = self.origin
        change_problems(cohort, problems)

    def _with_thresholds(self, problems: list[BinaryPredictions], cohort: Cohort) -> list[BinaryPredictions]:
        reading, values = problems[0].score_type, self.values
        if self.classes is not None:
            by_name = dict(zip(self.classes or [""], values, strict=True))
            values = [by_name.get(name) for name in cohort.classes or [""]]
        if self.reading in (reading, "unclear"):
            return [_with_threshold(each, value, reading) for each, value in zip(problems, values, strict=True)]
        why = (
            f"validation's scores were read as {self.reading!r} and these as {reading!r}, so it is unclear where its "
            "threshold lies among them. Return the same kind of scores from both steps, and say which with score_type"
        )
        return [_without_decisions(problem, why) for problem in problems]


def _meaning(settings: Settings) -> dict[str, Any]:
    return {name: value for name, value in settings.chosen().items() if name in _MEANING_OF_SCORES}


def _on_score_scale(problem: BinaryPredictions) -> _Kept:
    if isinstance(problem.rule, GroupRules):
        return {name: _on_score_scale(part) for name, part in problem.groups.items()}
    if problem.threshold is None:
        return None
    if problem.score_type == "logit":
        return float(problem.threshold.logit)
    return float(problem.threshold.value)


def _as_logits(problem: BinaryPredictions) -> BinaryPredictions:
    lacking = {column: why for column, why in problem.lacking.items() if column != "probability"}
    return replace(problem, score_type="logit", lacking=lacking)


def _without_decisions(problem: BinaryPredictions, reason: str) -> BinaryPredictions:
    return replace(problem, lacking={**problem.lacking, "decision": reason})


def _with_threshold(problem: BinaryPredictions, value: _Kept, scale: str) -> BinaryPredictions:
    if value is None:
        return _without_decisions(problem, "the validation data gave no threshold for this label")
    if scale not in ("logit", "probability"):
        problem = replace(problem, score_type="raw")
    if not isinstance(value, dict):
        return replace(problem, rule=Threshold.on_scale(value, scale))
    assert isinstance(problem.rule, GroupRules)
    kept = {identity(name): Threshold.on_scale(each, scale) for name, each in value.items() if each is not None}
    rules: list[DecisionRule] = [
        kept.get(identity(name), own if isinstance(own, Threshold) else "the validation data gave none")
        for name, own in zip(problem.rule.attribute.groups, problem.rule.rules, strict=True)
    ]
    return replace(problem, rule=problem.rule._replace(rules=rules))
