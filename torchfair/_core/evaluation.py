"""A cohort, asked for metrics: which groups can be compared, what comes out, and what was left out."""

from dataclasses import dataclass, field
from typing import Any, final

import numpy as np
import torch

from torchfair._classification.options import ClassificationSettings
from torchfair._classification.predictions import BinaryPredictions
from torchfair._classification.ranking import tied_share
from torchfair._core.comparison import Comparison, Context, Definition, pooled, ratio, signed_ratio, skewness
from torchfair._core.grouped import Grouped
from torchfair._core.samples import Attribute, Cohort, Samples, Scores
from torchfair._core.statistic import Statistic
from torchfair._errors import listed
from torchfair._options import Settings

_ZERO_DENOMINATOR: dict[Comparison, str] = {
    ratio: "the highest {} is 0, or one is negative",
    signed_ratio: "the privileged group's {} is 0 (epsilon can stand in for it)",
    skewness: "the best group's {} is 1",
}


@dataclass
class Result:
    value: Any = np.nan  # a float; with average=None, an array with one for each class
    size: float = np.nan  # the value without its direction, which is what averages and verdicts use
    reason: str | None = None  # why it is undefined
    caveats: list[str] = field(default_factory=list)  # what was left out, or makes the value misleading
    uninformative: bool = False  # everyone got the same decision


@final
class Evaluation:
    """Computes each sum and sort once, however many metrics ask for it."""

    def __init__(self, cohort: Cohort, settings: Settings) -> None:
        self.cohort, self.settings = cohort, settings
        self._problems: dict[Samples, BinaryPredictions] = {}
        self._grouped: dict[tuple[Samples, Attribute | None, bool], Grouped] = {}
        self._values: dict[tuple[Statistic, Grouped], np.ndarray] = {}

    @property
    def parts(self) -> list[Samples]:
        """The samples whose results make the headline: the whole, or each class."""
        return list(self.cohort.classes.values()) if self.cohort.whole is None else [self.cohort.whole]

    def problem(self, samples: Samples) -> BinaryPredictions | None:
        if not (isinstance(samples, Scores) and isinstance(self.settings, ClassificationSettings)):
            return None
        if samples not in self._problems:
            self._problems[samples] = BinaryPredictions(samples, self.settings)
        return self._problems[samples]

    def problems(self) -> list[BinaryPredictions]:
        """Those of the headline's parts that have samples."""
        return [problem for part in self.parts if part.size and (problem := self.problem(part))]

    def grouped(self, samples: Samples, attribute: Attribute | None, pool: bool = False) -> Grouped:
        """`samples` by `attribute`; with `pool`, all that have the attribute as one group; with None, all as one."""
        key = samples, attribute, pool
        if key not in self._grouped:
            self._grouped[key] = self._group(samples, attribute, pool)
        return self._grouped[key]

    def _group(self, samples: Samples, attribute: Attribute | None, pool: bool) -> Grouped:
        problem = self.problem(samples)
        if attribute is None:
            return Grouped(
                samples, problem, torch.zeros(samples.size, dtype=torch.int64, device=samples.device), 1, True
            )
        if not pool:
            codes = attribute.codes if samples.rows is None else attribute.codes[samples.rows]
            return Grouped(samples, problem, codes, len(attribute.groups), False)
        absent = self.grouped(samples, attribute).codes == len(attribute.groups)
        return Grouped(samples, problem, absent.long(), 1, False) if absent.any() else self.grouped(samples, None)

    def values(self, statistic: Statistic, grouped: Grouped) -> np.ndarray:
        """The statistic for each group; NaN where a group cannot give it."""
        key = statistic, grouped
        if key not in self._values:
            if self.unavailable(statistic, grouped.samples):
                self._values[key] = np.full(grouped.size, np.nan)
            else:
                with np.errstate(divide="ignore", invalid="ignore"):
                    values = statistic.compute(grouped)
                self._values[key] = np.where(np.isfinite(values), values, np.nan)
        return self._values[key]

    def unavailable(self, statistic: Statistic, samples: Samples) -> str | None:
        """Why no group at all can give the statistic."""
        problem = self.problem(samples)
        if not samples.size:
            return "there are no samples"
        if problem is None:
            return None
        if problem.samples.unusable:
            return problem.samples.unusable
        if statistic.needs_labels and problem.samples.unusable_labels:
            return problem.samples.unusable_labels
        if statistic.default_threshold is not None and problem.cut(statistic.default_threshold) is None:
            return "no label is positive, so no threshold has a best F1"
        return None

    def compared(self, statistic: Statistic, samples: Samples, attribute: Attribute) -> np.ndarray:
        """A mask of the groups that take part in comparisons of the statistic."""
        grouped = self.grouped(samples, attribute)
        defined = ~np.isnan(self.values(statistic, grouped))
        return defined & (grouped.n >= attribute.min_size) if attribute.min_size > 1 else defined

    def left_out(self, statistic: Statistic, samples: Samples, attribute: Attribute) -> dict[int, str]:
        """Why each other group does not, by its position."""
        reasons = {}
        for index in np.flatnonzero(~self.compared(statistic, samples, attribute)).tolist():
            size = self.grouped(samples, attribute).n[index]
            if size < max(attribute.min_size, 1):
                reasons[index] = f"fewer than min_group_size={attribute.min_size} samples" if size else "no samples"
            else:
                reasons[index] = self.unavailable(statistic, samples) or self._lack(statistic)
        return reasons

    def _lack(self, statistic: Statistic) -> str:
        if statistic.needs == "confusion" and getattr(self.settings, "favorable_outcome", 1) == 0:
            return statistic.undefined_when.replace("positive", "favourable").replace("negative", "unfavourable")
        return statistic.undefined_when

    def context(self, statistic: Statistic, samples: Samples, attribute: Attribute) -> Context:
        def on_everyone() -> float:
            return self.values(statistic, self.grouped(samples, attribute, pool=True))[0]

        return Context(on_everyone, statistic.higher_is_better, self.settings)

    def compare(self, definition: Definition, samples: Samples, attribute: Attribute) -> Result:
        """The metric for one class, or for the whole."""
        natural = attribute
        comparison, attribute, signed = what_is_compared(definition, natural)
        result, parts = Result(), []
        for statistic in definition.statistics:
            if reason := self.unavailable(statistic, samples):
                return Result(reason=reason)
            values = np.empty(0)
            if comparison is not pooled:
                compared = self.compared(statistic, samples, attribute)
                values = self.values(statistic, self.grouped(samples, attribute))[compared]
                dropped = _describe(attribute, self.left_out(statistic, samples, attribute))
                if len(values) < 2:
                    reason = f"fewer than two groups have a defined {statistic.title}" + (
                        f": {dropped}" if dropped else ""
                    )
                    if not dropped or signed:
                        reason += f"; the groups are {listed(natural.groups) or 'none'}"
                    return Result(reason=reason)
                if dropped:
                    result.caveats.append(f"Left out of the {statistic.title}: {dropped}.")
            with np.errstate(divide="ignore", invalid="ignore"):
                parts.append(comparison(values, self.context(statistic, samples, attribute)))
            if not np.isfinite(parts[-1]):
                lack = _ZERO_DENOMINATOR.get(comparison, "the samples give no {}: " + self._lack(statistic))
                return Result(reason=lack.format(statistic.title))
        with np.errstate(divide="ignore"):
            result.value = float(definition.combine(np.array(parts)))
            result.size = float(definition.size_of(np.array(parts))) if signed else result.value
        if comparison is not pooled and (caveat := self._same_decision(definition, samples, attribute)):
            result.caveats.append(caveat)
            result.uninformative = True
        if caveat := self._coarse_bins(definition, samples, attribute):
            result.caveats.append(caveat)
        return result

    def _same_decision(self, definition: Definition, samples: Samples, attribute: Attribute) -> str | None:
        problem, default = self.problem(samples), definition.statistics[0].default_threshold
        if problem is None or default is None or (cut := problem.cut(default)) is None:
            return None
        compared = np.any([self.compared(statistic, samples, attribute) for statistic in definition.statistics], 0)
        with np.errstate(invalid="ignore"):
            shares = self.grouped(samples, attribute).positive_share(default)[compared]
        if shares.max() > 0 and shares.min() < 1:
            return None
        where = "" if problem.samples.reading == "decision" else f" at the threshold {cut.probability:.4g}"
        decision = "positive" if shares.any() else "negative"
        return f"Everyone gets the same decision ({decision}){where}, so equal rates are not evidence of fairness."

    def _coarse_bins(self, definition: Definition, samples: Samples, attribute: Attribute) -> str | None:
        bins = getattr(self.settings, "score_bins", None)
        if not bins or samples.count is None or definition.statistics[0].name not in ("auc", "average_precision"):
            return None
        tied = tied_share(self.grouped(samples, attribute if definition.comparison is not pooled else None).ranking)
        if not (tied > 80 / bins).any():
            return None
        return (
            f"The scores fall in few of the score_bins, so {np.nanmax(tied):.0%} of a group's pairs count as ties. "
            "Unless they really are tied, leave score_bins out."
        )

    def measure(self, definition: Definition, attribute: Attribute | None, average: str | None = "macro") -> Result:
        """The metric's headline. Classes are compared first and averaged after, so opposite gaps never cancel."""
        if attribute is None:
            return Result(reason="there are no samples")
        if self.cohort.whole is not None:
            return self.compare(definition, self.cohort.whole, attribute)
        results = {name: self.compare(definition, part, attribute) for name, part in self.cohort.classes.items()}
        caveats = [f"Class {name!r}: {caveat}" for name, result in results.items() for caveat in result.caveats]
        undefined = [f"class {name!r}, where {result.reason}" for name, result in results.items() if result.reason]
        defined = [result for result in results.values() if result.reason is None]
        each = np.array([result.value for result in results.values()])
        if not defined:
            return Result(each if average is None else np.nan, reason="it is for every class; see " + undefined[0])
        caveats += [f"No {definition.title} for {where}." for where in undefined]
        sizes = np.array([result.size for result in defined])
        size = float(
            sizes.mean() if average != "worst" else sizes.min() if definition.higher_is_better else sizes.max()
        )
        return Result(
            each if average is None else size, size, None, caveats, all(part.uninformative for part in defined)
        )


def what_is_compared(definition: Definition, attribute: Attribute) -> tuple[Comparison, Attribute, bool]:
    """The comparison, the groups that it is between, and whether it is the signed one against the privileged."""
    if definition.signed is not None and attribute.sides is not None:
        return definition.signed, attribute.sides, True
    return definition.comparison, attribute, False


def _describe(attribute: Attribute, reasons: dict[int, str]) -> str:
    by_reason: dict[str, list[str]] = {}
    for index, reason in reasons.items():
        by_reason.setdefault(reason, []).append(attribute.groups[index])
    return "; ".join(f"{listed(groups, 20)} ({reason})" for reason, groups in by_reason.items())
