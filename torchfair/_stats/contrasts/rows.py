"""The rows of a report's contrasts, each with the reason for any number that it lacks."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, final

import numpy as np

from torchfair._errors import plural
from torchfair._stats.contrasts import contrast
from torchfair._stats.contrasts.pairing import Placed, paired
from torchfair._stats.contrasts.references import Reference, references
from torchfair._stats.contrasts.strata import adjusted_for, levels_of
from torchfair._stats.estimates import MAX_PAIRED_GROUPS, Estimates
from torchfair._stats.evaluation import Evaluation
from torchfair._stats.intervals import multiplicity
from torchfair._stats.intervals.group_rows import Classes, Level, classes_of, why_no_value
from torchfair._stats.intervals.metrics import too_few_for
from torchfair._stats.results import IntervalOptions, Row
from torchfair._stats.samples import Samples
from torchfair._stats.statistic import Statistic
from torchfair._stats.variance.design import Design, design_of, with_baseline
from torchfair._stats.variance.estimation import estimate, estimation_of
from torchfair._stats.variance.influence import NO_RANGE

CONTRAST_COLUMNS = (
    *("value", "reference_value", "difference", "low", "high", "p_value", "adjusted_p"),
    *("crude_difference", "crude_low", "crude_high", "model_difference", "baseline_difference"),
    *("n", "reference_n", "events", "reference_events", "left_out", "n_classes", "reference", "reason"),
)
"""Those that users see, in order. Some come only with `adjust_for`, a `baseline` or several classes."""

_COUNTS = ("n", "reference_n", "events", "reference_events", "left_out", "n_classes")
_NOT_RESAMPLED = (
    "it has no influence function, and resampling gives only a crude contrast of one class and one model: with 10 "
    "independent samples a side, in at most 200,000 calls, of a function that varies and seldom fails"
)


class _Block(NamedTuple):
    """One attribute's contrasts in one statistic. The last axis of each array runs over `places`."""

    both: np.ndarray  # the fields of `Estimates`
    crude: np.ndarray
    columns: dict[str, np.ndarray]  # those that need no test
    places: list[Row]  # each row's labels, and any reason that is known already


def contrast_rows(
    evaluation: Evaluation,
    statistics: Sequence[Statistic],
    options: IntervalOptions,
    *,
    level: Level = "all",
    reference: Any = None,
    adjust_for: Any = None,
    baseline: Evaluation | None = None,
    within_groups: bool = True,
) -> list[Row]:
    """Each group against its reference. `adjusted_p` allows for just these rows.

    The headline's class is None. A `reference` of None is several groups, and rows with one `test` mirror each other.
    """
    if not evaluation.cohort.attributes:
        return []
    covariates = adjusted_for(evaluation.cohort, adjust_for)
    placed = None if baseline is None else paired(evaluation, baseline)
    blocks = []
    with np.errstate(all="ignore"):
        for compared in references(evaluation, reference):
            others = [name for name in covariates if name != compared.attribute.name]
            if compared.attribute.groups and (others or not covariates):
                question = _Question(evaluation, compared, others, placed, within_groups, options)
                for statistic in statistics:
                    blocks += [question.block(statistic, each) for each in classes_of(evaluation, statistic, level)]
        rows = list(_rows(blocks, options.confidence, bool(covariates))) if blocks else []
    attributes = [attribute.name for attribute in evaluation.cohort.attributes]
    class_order = {name: index for index, name in enumerate([*evaluation.cohort.classes, None])}
    rows.sort(key=lambda row: (attributes.index(row["attribute"]), row.pop("position"), class_order[row["class"]]))
    add_adjusted_p(rows, two_classes=len(evaluation.cohort.classes) == 2)
    return rows


@final
@dataclass(frozen=True)
class _Question:
    """What is asked of one attribute."""

    evaluation: Evaluation
    reference: Reference
    covariates: list[str]
    baseline: dict[Samples, Placed] | None
    within_groups: bool
    options: IntervalOptions
    _designs: dict[tuple[Samples, ...], Design] = field(default_factory=dict)

    def block(self, statistic: Statistic, classes: Classes) -> _Block:
        design = self._design(classes.samples)
        both = crude = self._crude(statistic, classes.samples)
        reasons: dict[tuple[int, int], str] = {}
        if self.covariates:
            both, reasons = self._adjusted(statistic, classes.samples, crude)
        reasons = self._reasons(statistic, classes, both, crude) | reasons
        columns, names = self._columns(classes, both, crude), self._reference_names(design)

        attribute, groups = self.reference.attribute, np.flatnonzero(~(self.reference.pool & self.reference.named))
        places = [
            {
                "attribute": attribute.name,
                "group": attribute.groups[group],
                "class": name,
                "statistic": statistic.name,
                "reference": names[group],
                "reason": reasons.get((group, index)),
                "position": group,
            }
            for group in groups.tolist()
            for index, name in classes.shown.items()
        ]

        def of_places(array: Any) -> np.ndarray:
            taken = np.take(array, groups, -2).take(list(classes.shown), -1)
            return taken.reshape(*taken.shape[:-2], -1)

        tested = [of_places(_without_biased(each, statistic)) for each in (both, crude)]
        return _Block(tested[0], tested[1], {name: of_places(column) for name, column in columns.items()}, places)

    def _crude(self, statistic: Statistic, classes: tuple[Samples, ...]) -> Estimates:
        design = self._design(classes)
        if self.baseline is None and not self.reference.named:
            found = estimation_of(self.evaluation, statistic, classes, self.reference.attribute, self.options)
        else:
            found = estimate(design, statistic, self.options)
        return contrast.crude(design, statistic, found, self._groups(), self.within_groups, self.options)

    def _adjusted(
        self, statistic: Statistic, classes: tuple[Samples, ...], crude: Estimates
    ) -> tuple[Estimates, dict[tuple[int, int], str]]:
        design = self._design(classes)
        levels = [[levels_of(self.evaluation, each, name) for name in self.covariates] for each in classes]
        both = contrast.adjusted(design, statistic, crude, levels, self._groups(), self.within_groups, self.options)
        return _where_they_overlap(both, crude, contrast.averaged_classes(design, crude) if design.has_mean else None)

    def _reasons(
        self, statistic: Statistic, classes: Classes, both: Estimates, crude: Estimates
    ) -> dict[tuple[int, int], str]:
        """Why a contrast has no test, by group and class."""
        design, reasons = self._design(classes.samples), {}
        for group, index in np.argwhere(~_without_biased(both, statistic).has_limits.all(0)).tolist():
            if np.isnan(crude.value[:, group, index]).any():
                reasons[group, index] = self._why_undefined(statistic, classes, design, crude, group, index)
            elif np.isnan(both.variance[:, group, index]).any():
                reasons[group, index] = statistic.no_interval or _NOT_RESAMPLED
            elif both.fewest[:, group, index].min() < statistic.biased_below:
                reasons[group, index] = too_few_for(statistic)
        return reasons

    def _design(self, classes: tuple[Samples, ...]) -> Design:
        if classes not in self._designs:
            design = design_of(self.evaluation, classes, self.reference.attribute)
            if self.reference.named:
                design = replace(design, pool=self.reference.pool)
            if self.baseline is not None:
                design = with_baseline(design, [self.baseline[samples] for samples in classes])
            self._designs[classes] = design
        return self._designs[classes]

    def _sizes(self) -> np.ndarray:
        """Each group's samples; none for a group under min_group_size."""
        attribute, everyone = self.reference.attribute, self.evaluation.cohort.everyone
        assert everyone is not None
        sizes = self.evaluation.grouped(everyone, attribute).n
        return np.where(sizes >= attribute.min_size, sizes, 0)

    def _groups(self) -> np.ndarray:
        """Those that have a contrast, from the largest down."""
        sizes = self._sizes() * ~(self.reference.pool & self.reference.named)
        return np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]

    def _reference_names(self, design: Design) -> list[str | None]:
        groups, pool = self.reference.attribute.groups, self.reference.pool
        if self.reference.named:
            return [" or ".join(groups[index] for index in np.flatnonzero(pool)) or "privileged"] * len(groups)
        if design.partner is None or design.present.sum() != 2:
            return [None] * len(groups)
        return [groups[other] if shown else None for other, shown in zip(design.partner, design.present, strict=True)]

    def _columns(self, classes: Classes, both: Estimates, crude: Estimates) -> dict[str, np.ndarray]:
        own = both.model_value.copy()
        own[1, ~self._design(classes.samples).present] = np.nan
        columns = {"value": own[0], "reference_value": own[1], "difference": contrast.difference(*both.value)}
        if self.baseline is not None:
            columns["model_difference"] = contrast.difference(*own)
            columns["baseline_difference"] = contrast.difference(*(own - both.value))
        if self.covariates:
            columns["crude_difference"] = contrast.difference(*crude.value)
        return columns | self._counts(classes, both, crude)

    def _counts(self, classes: Classes, both: Estimates, crude: Estimates) -> dict[str, np.ndarray]:
        design, n, n_classes = self._design(classes.samples), both.n.copy(), np.ones_like(both.n[0])
        left_out = np.where(np.isnan(crude.value).any(0), np.nan, (crude.n - n).sum(0))
        for index, models in enumerate(design.classes):
            n[:, models[0].grouped.n == 0, index] = np.nan
        if design.has_mean:  # a sample is counted once, as in by_group, and not once for each class
            sizes, averaged = self._sizes(), contrast.averaged_classes(design, crude)
            n[..., -1] = np.where(design.present, [sizes, sizes[design.pool].sum() - sizes * design.pool], np.nan)
            n_classes[:, -1] = averaged.sum()
            left_out[:, -1] = left_out[:, :-1][:, averaged].max(1, initial=0)
        unweighted = all(samples.weight is samples.count for samples in classes.samples)
        events = np.where(unweighted & (both.plain == 1), np.rint(both.value * n), np.nan)
        columns = {"n": n[0], "reference_n": n[1], "events": events[0], "reference_events": events[1]}
        if self.covariates:
            columns["left_out"] = left_out
        if self.evaluation.cohort.whole is None:
            columns["n_classes"] = n_classes
        return columns

    def _why_undefined(
        self, statistic: Statistic, classes: Classes, design: Design, crude: Estimates, group: int, index: int
    ) -> str:
        own, reference = crude.model_value[:, group, index]
        if math.isnan(own):
            return why_no_value(self.evaluation, statistic, classes, self.reference.attribute, group, index)
        if not (design.pool & design.present).sum() - design.pool[group]:
            return "its reference has no samples, or fewer than min_group_size"
        if not math.isnan(reference):
            return f"the baseline has no {statistic.title} here"
        if design.size > MAX_PAIRED_GROUPS and math.isnan(crude.n[1, group, index]):
            return f"the other groups are pooled for the {MAX_PAIRED_GROUPS} largest groups only"
        where = " in some class" if index == len(classes.samples) else ""
        return f"in its reference: {statistic.why_undefined(classes.samples[0])}{where}"


def _without_biased(both: Estimates, statistic: Statistic) -> Estimates:
    return both._replace(variance=np.where(both.fewest.min(0) < statistic.biased_below, np.nan, both.variance))


def _where_they_overlap(
    both: Estimates, crude: Estimates, averaged: np.ndarray | None
) -> tuple[Estimates, dict[tuple[int, int], str]]:
    """No values where the strata that both sides share hold under half of their samples, and why."""
    kept, samples = np.nan_to_num(both.n), crude.n
    too_few = (2 * kept.sum(0) < samples.sum(0)) | (2 * kept[0] < samples[0]) | np.isnan(both.value).any(0)
    too_few &= ~np.isnan(crude.value).any(0)
    reasons = {}
    for group, index in np.argwhere(too_few).tolist():
        (own, other), (lost, other_lost) = samples[:, group, index], (samples - kept)[:, group, index]
        reasons[group, index] = (
            f"too little overlap: {lost + other_lost:,.0f} of {plural(int(own + other), 'sample')}, and {lost:,.0f} "
            f"of the group's {own:,.0f}, are in strata that lack one side; adjust for fewer or coarser attributes"
        )
    if averaged is not None:
        too_few[:, -1] = too_few[:, :-1][:, averaged].any(1)
        for group in np.flatnonzero(too_few[:, -1]).tolist():
            reasons[group, len(averaged)] = "too little overlap in some class; class_contrasts() says in which"
    value, model_value = np.where(too_few, np.nan, [both.value, both.model_value])
    return both._replace(value=value, model_value=model_value), reasons


def _rows(blocks: list[_Block], confidence: float, is_adjusted: bool) -> Iterator[Row]:
    """All the limits and tests are found in one call."""
    columns = {name: np.concatenate([block.columns[name] for block in blocks]) for name in blocks[0].columns}
    columns |= contrast.tests(Estimates(*np.concatenate([block.both for block in blocks], -1)), confidence)._asdict()
    if is_adjusted:
        crude = contrast.tests(Estimates(*np.concatenate([block.crude for block in blocks], -1)), confidence)
        columns |= {"crude_low": crude.low, "crude_high": crude.high}
    lists = {name: column.tolist() for name, column in columns.items()}
    for name in lists.keys() & _COUNTS:
        lists[name] = [count if math.isnan(count) else int(count) for count in lists[name]]
    places = (place for block in blocks for place in block.places)
    for place, numbers in zip(places, zip(*lists.values(), strict=True), strict=True):
        row = place | dict(zip(lists, numbers, strict=True))
        if row["reason"] is None and math.isnan(row["p_value"]):
            row["reason"] = NO_RANGE
        yield row


def add_adjusted_p(rows: list[Row], two_classes: bool) -> None:
    """Add `test` and `adjusted_p`. Rows that mirror each other are one test, and are known by their equal figures.

    Two rates can add up to 1, two groups are each the other's reference, and two classes can be each other's negatives.
    """
    numbers: dict[tuple[Any, ...], int] = {}
    p_values: dict[int, float] = {}
    for row in rows:
        row["test"] = None
        if not math.isnan(row["p_value"]):
            groups = frozenset([row["group"], row["reference"]])
            place = row.get("model"), row["attribute"], groups, two_classes or row["class"]
            figures = f"{row['p_value']:.5e}", f"{abs(row['difference']):.7e}"
            row["test"] = numbers.setdefault((place, figures), len(numbers))
            p_values[row["test"]] = max(row["p_value"], p_values.get(row["test"], 0))
    adjusted = dict(zip(p_values, multiplicity.holm(np.array([*p_values.values()], float)).tolist(), strict=True))
    for row in rows:
        row["adjusted_p"] = adjusted.get(row["test"], math.nan)
