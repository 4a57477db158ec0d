"""The samples of one binary problem, with the columns that follow from their scores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, final

import numpy as np

from torchfair._data.groups.attributes import Attribute
from torchfair._options import ROUNDING, logit
from torchfair._stats.samples import Grouped
from torchfair._tasks.classification.options import ClassificationSettings, Threshold
from torchfair._tasks.classification.ranking import ScoredSamples, ordered_bits
from torchfair._tasks.classification.thresholds import OperatingPoint

ScoreType = Literal["probability", "logit", "decision", "raw", "unclear"]
COLUMNS = frozenset(["score", "rank", "label", "probability", "decision", "cross_entropy"])
HALF = Threshold(0.5, 0.0)

NEEDS_LOGIT = (
    "The threshold is too near a probability of 1 to give the same split when passed back. "
    "Pass a report's metadata['threshold_logit'] as threshold_logit instead."
)

DecisionRule = Threshold | OperatingPoint | str | None
"""Text says why there is no threshold. None is where a number was needed and none was given."""


class GroupRules(NamedTuple):
    """With `threshold_by`. A sample with no threshold has no decision, and is left out of rates and counts."""

    attribute: Attribute  # over the problem's own rows
    rules: Sequence[DecisionRule]  # of each group
    needs_every_decision: bool  # a statistic is the user's own, which would take no decision for a negative one


@final
@dataclass(frozen=True, eq=False, kw_only=True)
class BinaryPredictions(ScoredSamples):
    """It stores "score" and "label". The other `COLUMNS` are worked out on first use, and shared by all groupings."""

    settings: ClassificationSettings
    score_type: ScoreType
    rule: DecisionRule | GroupRules

    def __getitem__(self, column: str) -> np.ndarray:
        if column in self.columns:
            return self.columns[column]
        if column not in COLUMNS or self.lacks(column):
            raise KeyError(f"The samples have no column {column!r}. List each that a statistic reads in its columns.")
        return getattr(self, f"_{column}")

    def lacks(self, column: str) -> str | None:
        if "score" in self.lacking:
            return self.lacking["score"]
        if column == "cross_entropy":
            return self.lacks("probability") or self.lacks("label")
        if column == "decision" and self.score_type != "decision":
            return self.lacking.get(column) or self._why_no_decisions()
        return self.lacking.get(column)

    def _why_no_decisions(self) -> str | None:
        if self.rule is None:
            return "no threshold was given for these scores; pass a number, or a rule such as {'selection_rate': 0.1}"
        if isinstance(self.rule, str):
            return self.rule
        if isinstance(self.rule, GroupRules):
            if self.decided is None or (self.decided.any() and not self.rule.needs_every_decision):
                return None
            return f"not every sample has a threshold by {self.rule.attribute.name}"
        if isinstance(self.rule, Threshold):
            return self.lacking["probability"] if self.score_type == "unclear" else None
        if self.rule.needs_labels and "label" in self.lacking:
            return self.lacking["label"]
        return self.rule.undefined_when if self._chosen_decisions is None else None

    @cached_property
    def by_threshold(self) -> Grouped:
        """The samples in the groups of `threshold_by`."""
        assert isinstance(self.rule, GroupRules)
        return Grouped(self, self.rule.attribute.codes, len(self.rule.rules))

    @cached_property
    def groups(self) -> dict[str, "BinaryPredictions"]:
        """With `threshold_by`, each group as a problem of its own, whose `rows` are positions in this one."""
        if not isinstance(self.rule, GroupRules):
            return {}
        attribute, groups = self.rule.attribute, {}
        each = zip(attribute.groups, self.rule.rules, self.by_threshold.members(), self.by_threshold.n, strict=True)
        for name, rule, rows, size in each:
            if rule is None and self.settings.has_threshold:
                rule = "none was given"
            if isinstance(rule, OperatingPoint) and size < attribute.min_size:  # it would show a member's score
                rule = f"a rule needs min_group_size={attribute.min_size} samples"
            columns = {column: values[rows] for column, values in self.columns.items()}
            count, weight = (None if values is None else values[rows] for values in (self.count, self.weight))
            groups[name] = replace(
                self, size=len(rows), columns=columns, rows=rows, count=count, weight=weight, subjects=None, rule=rule
            )
        return groups

    @cached_property
    def decided(self) -> np.ndarray | None:
        """Marks the samples that have a threshold of their group's. None for all."""
        if not isinstance(self.rule, GroupRules):
            return None
        has_threshold = [part.threshold is not None for part in self.groups.values()]
        decided = np.array([*has_threshold, False])[self.rule.attribute.codes]
        return None if decided.all() else decided

    @property
    def can_merge(self) -> bool:
        return not isinstance(self.rule, GroupRules)

    def no_evidence(self, columns: Sequence[str], grouped: Grouped, compared: np.ndarray) -> str | None:
        if "decision" not in columns:
            return None
        shares = grouped.derived(positive_share)[compared]
        if shares.max() > 0 and shares.min() < 1:
            return None
        where = ""
        if self.score_type != "decision" and self.threshold is not None:
            where = f" at the threshold {self.threshold.value:.4g}"
        decision = "positive" if shares.any() else "negative"
        return f"Everyone gets the same decision ({decision}){where}, so equal rates are not evidence of fairness."

    @cached_property
    def threshold(self) -> Threshold | None:
        """None where there are no decisions, or each of `groups` has its own."""
        if not self.size or isinstance(self.rule, GroupRules) or self.lacks("decision"):
            return None
        if self.score_type == "decision":
            return HALF
        if isinstance(self.rule, Threshold):
            return self.rule
        return Threshold.on_scale(self._threshold_between(), self.score_type)

    @property
    def threshold_log_odds(self) -> float:
        """NaN unless the threshold is a probability between 0 and 1. Decisions have only one that was given."""
        threshold = self.threshold
        if self.score_type == "decision":
            threshold = self.rule if self.settings.has_threshold and isinstance(self.rule, Threshold) else None
        if threshold is None or math.isinf(threshold.logit):
            return math.nan
        return threshold.logit

    def needs_logit(self) -> bool:
        """Whether the threshold is so near 1 that, passed back as a probability, it would give another split."""
        if self.score_type != "logit" or self.threshold is None:
            return False
        return not np.array_equal(self["score"] > logit(self.threshold.value), self["decision"])

    def on_the_threshold(self) -> int:
        """How many samples have a score that equals a threshold given as a number."""
        if self.score_type == "decision" or not isinstance(self.rule, Threshold) or self.threshold is None:
            return 0
        equal = self["score"] == self._on_score_scale(self.rule)
        if self.count is None:
            return int(np.count_nonzero(equal))
        return int(self.count[equal].sum())

    @property
    def _rank(self) -> np.ndarray:
        return ordered_bits(self["score"])

    @cached_property
    def _probability(self) -> np.ndarray:
        score = self["score"].astype(np.float64)
        if self.score_type != "logit":
            return score.clip(0, 1, out=score)
        with np.errstate(over="ignore"):
            return 1 / (1 + np.exp(-score))

    @cached_property
    def _cross_entropy(self) -> np.ndarray:
        """With logs clamped at -100, as torch does."""
        if self.score_type == "logit":
            against = self["score"] * (1.0 - 2.0 * self["label"])
            loss = np.log1p(np.exp(-np.abs(against))) + against.clip(0)
        else:
            with np.errstate(divide="ignore"):
                loss = -np.log(np.abs(~self["label"] - self["probability"]))
        return np.minimum(loss, 100)

    @cached_property
    def _decision(self) -> np.ndarray:
        if self.score_type == "decision":
            return self["score"] > 0.5
        if isinstance(self.rule, Threshold):
            with np.errstate(over="ignore"):
                return self["score"] > self._on_score_scale(self.rule)
        if isinstance(self.rule, GroupRules):
            decision = np.zeros(self.size, bool)
            for part in self.groups.values():
                if part.threshold is not None:
                    decision[part.rows] = part["decision"]
            return decision
        assert self._chosen_decisions is not None
        return self._chosen_decisions

    @cached_property
    def _chosen_decisions(self) -> np.ndarray | None:
        assert isinstance(self.rule, OperatingPoint)
        return self.rule.decisions(self)

    def _on_score_scale(self, threshold: Threshold) -> float:
        return threshold.logit if self.score_type == "logit" else threshold.value

    def _threshold_between(self) -> float:
        """A number that splits the scores as the chosen decisions do."""
        score, positive = self["score"], self["decision"]
        lowest_positive = np.where(positive, score, np.inf).min().item()
        highest_negative = np.where(positive, -np.inf, score).max().item()
        if not positive.any():
            return highest_negative
        if math.isinf(highest_negative):
            return self._just_under(lowest_positive)
        if math.isinf(lowest_positive):
            return highest_negative + 1
        # Halfway leaves room for rounding when the threshold is passed back, but a bin hides scores below its highest.
        halfway = score.dtype.type(highest_negative / 2 + lowest_positive / 2).item()
        if self.settings.score_bins or halfway >= lowest_positive:
            return highest_negative
        return halfway

    def _just_under(self, score: float) -> float:
        if score == math.inf:
            return 0.0
        if self.score_type != "probability":
            return score - max(1, abs(score))
        if score > 1e-30:
            return score / 2
        return min(score, 0) - 2 * ROUNDING


def positive_share(grouped: Grouped) -> np.ndarray:
    """The share of each group that gets a positive decision."""
    return grouped.mean(grouped["decision"], among=grouped.samples.decided)


def predictions_of(grouped: Grouped) -> BinaryPredictions:
    assert isinstance(grouped.samples, BinaryPredictions)
    return grouped.samples
