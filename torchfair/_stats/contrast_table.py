"""The rows of a report's contrasts, each with the reason for any number that it lacks."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, final

import numpy as np

from torchfair._errors import counted
from torchfair._stats import contrasts, multiplicity
from torchfair._stats.design import Design, design_of, with_baseline
from torchfair._stats.estimates import MAX_PAIRED_GROUPS, Estimates
from torchfair._stats.evaluation import Evaluation
from torchfair._stats.group_table import Classes, Level, Row, classes_of, group_limits, why_no_value
from torchfair._stats.influence import NO_RANGE
from torchfair._stats.intervals import too_few_for
from torchfair._stats.pairing import Placed, paired
from torchfair._stats.references import Reference, references
from torchfair._stats.results import IntervalOptions
from torchfair._stats.samples import Samples
from torchfair._stats.statistic import Statistic
from torchfair._stats.strata import adjusted_for, levels_of
from torchfair._stats.variance import estimate, estimated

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
    """One attribute's contrasts in one statistic. Arrays are (groups, classes), after an axis of 2 in `Estimates`."""

    both: Estimates
    crude: Estimates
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
                question = _Question(evaluation, compared, others, placed, within_groups, options, {})
                for statistic in statistics:
                    blocks += [question.block(statistic, each) for each in classes_of(evaluation, statistic, level)]
        rows = list(_rows(blocks, options.confidence, bool(covariates))) if blocks else []
    attributes = [attribute.name for attribute in evaluation.cohort.attributes]
    class_order = {name: index for index, name in enumerate([*evaluation.cohort.classes, None])}
    rows.sort(key=lambda row: (attributes.index(row["attribute"]), row.pop("position"), class_order[row["class"]]))
    _adjust(rows, two_classes=len(evaluation.cohort.classes) == 2)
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
    _designs: dict[tuple[Samples, ...], Design]

    def block(self, statistic: Statistic, classes: Classes) -> _Block:
        design, groups = self._design(classes.samples), self._groups()
        if self.baseline is None and not self.reference.named:
            found = estimated(self.evaluation, statistic, classes.samples, self.reference.attribute, self.options)
        else:
            found = estimate(design, statistic, self.options)
        both = crude = contrasts.crude(design, statistic, found, groups, self.within_groups, self.options)
        averaged = contrasts.averaged_classes(design, crude)
        overlap: dict[tuple[int, int], str] = {}
        if self.covariates:
            levels = [
                [self.evaluation.derived(_levels, samples, name) for name in self.covariates]
                for samples in classes.samples
            ]
            both = contrasts.adjusted(design, statistic, crude, levels, groups, self.within_groups, self.options)
            both, overlap = _where_they_overlap(both, crude, averaged if design.has_mean else None)

        columns = self._columns(statistic, classes, design, both, crude, averaged)
        shown = np.ix_(np.flatnonzero(~(self.reference.pool & self.reference.named)), np.array(list(classes.shown)))
        places, names = [], self._reference_names(design)
        undefined, untested = np.any(np.isnan(both.value), axis=0), ~np.all(both.has_limits, axis=0)
        biased = both.fewest.min(0) < statistic.biased_below
        for group in shown[0].ravel().tolist():
            for index, name in classes.shown.items():
                reason = None
                if undefined[group, index]:
                    reason = overlap.get((group, index))
                    reason = reason or self._why_undefined(statistic, classes, design, crude, group, index)
                elif untested[group, index]:
                    lacks_variance = np.isnan(both.variance[:, group, index]).any()
                    reason = statistic.no_interval or (_NOT_RESAMPLED if lacks_variance else NO_RANGE)
                elif biased[group, index]:
                    reason = too_few_for(statistic)
                attribute = self.reference.attribute
                place = {"attribute": attribute.name, "group": attribute.groups[group], "class": name}
                labels = {"statistic": statistic.name, "reference": names[group], "reason": reason, "position": group}
                worse = _worse(columns["difference"][group, index], statistic.higher_is_better)
                places.append(place | labels | {"worse": worse})

        def flat(estimates: Estimates) -> Estimates:
            variance = np.where(biased, np.nan, estimates.variance)
            fields = np.array(estimates._replace(variance=variance))
            return Estimates(*fields[:, :, shown[0], shown[1]].reshape(len(fields), 2, -1))

        return _Block(flat(both), flat(crude), {name: each[shown].ravel() for name, each in columns.items()}, places)

    def _design(self, classes: tuple[Samples, ...]) -> Design:
        if classes not in self._designs:
            design = self.evaluation.derived(design_of, classes, self.reference.attribute)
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

    def _columns(
        self,
        statistic: Statistic,
        classes: Classes,
        design: Design,
        both: Estimates,
        crude: Estimates,
        averaged: np.ndarray,
    ) -> dict[str, np.ndarray]:
        own, n = both.model_value.copy(), both.n.copy()
        own[1, ~design.present] = np.nan
        columns = {"value": own[0], "reference_value": own[1], "difference": contrasts.difference(*both.value)}
        if self.baseline is not None:
            columns["model_difference"] = contrasts.difference(*own)
            columns["baseline_difference"] = contrasts.difference(*(own - both.value))
        low = high = np.full_like(own[0], np.nan)
        if self.covariates:
            columns["crude_difference"] = contrasts.difference(*crude.value)
            columns["left_out"] = np.where(np.isnan(crude.value).any(0), np.nan, (crude.n - n).sum(0))
        elif self.baseline is None:
            low, high = group_limits(
                self.evaluation, statistic, classes.samples, self.reference.attribute, self.options
            )
        n_classes = np.ones_like(low)
        if design.has_mean:  # samples are counted once, as in by_group, and not once for each class
            sizes, n_classes[:, -1] = self._sizes(), averaged.sum()
            n[..., -1] = sizes, sizes[design.pool].sum() - sizes * design.pool
            if self.covariates:
                columns["left_out"][:, -1] = columns["left_out"][:, :-1][:, averaged].max(1, initial=0)
        if self.evaluation.cohort.whole is None:
            columns["n_classes"] = n_classes
        hidden = ~np.stack([models[0].grouped.n > 0 for models in design.classes] + [design.present], 1)
        n[:, hidden[:, : n.shape[-1]]] = np.nan
        unweighted = all(samples.weight is samples.count for samples in classes.samples)
        events = np.where(unweighted & (both.plain == 1), np.rint(both.value * n), np.nan)
        columns |= {"n": n[0], "reference_n": n[1], "events": events[0], "reference_events": events[1]}
        return columns | {"value_low": low, "value_high": high}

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


def _levels(evaluation: Evaluation, samples: Samples, name: str) -> Any:
    return levels_of(evaluation.cohort, samples, name)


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
            f"too little overlap: {lost + other_lost:,.0f} of {counted(int(own + other), 'sample')}, and {lost:,.0f} "
            f"of the group's {own:,.0f}, are in strata that lack one side; adjust for fewer or coarser attributes"
        )
    if averaged is not None:
        too_few[:, -1] = too_few[:, :-1][:, averaged].any(1)
        for group in np.flatnonzero(too_few[:, -1]).tolist():
            reasons[group, len(averaged)] = "too little overlap in some class; class_contrasts() says in which"
    value, model_value = np.where(too_few, np.nan, [both.value, both.model_value])
    return both._replace(value=value, model_value=model_value), reasons


def _worse(difference: float, higher_is_better: bool | None) -> Literal["group", "reference"] | None:
    if higher_is_better is None or not abs(difference) > 0:
        return None
    if (difference < 0) == higher_is_better:
        return "group"
    return "reference"


def _rows(blocks: list[_Block], confidence: float, is_adjusted: bool) -> Iterator[Row]:
    """All the limits and tests are found in one call."""
    columns = {name: np.concatenate([block.columns[name] for block in blocks]) for name in blocks[0].columns}
    columns |= contrasts.tests(Estimates(*np.concatenate([block.both for block in blocks], -1)), confidence)._asdict()
    if is_adjusted:
        crude = contrasts.tests(Estimates(*np.concatenate([block.crude for block in blocks], -1)), confidence)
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


def _adjust(rows: list[Row], two_classes: bool) -> None:
    """Add `test` and `adjusted_p`. Rows that mirror each other are one test, and are known by their equal figures.

    Two rates can add up to 1, two groups are each the other's reference, and two classes can be each other's negatives.
    """
    numbers: dict[tuple[Any, ...], int] = {}
    p_values: dict[int, float] = {}
    for row in rows:
        row["test"] = None
        if not math.isnan(row["p_value"]):
            place = row["attribute"], frozenset([row["group"], row["reference"]]), two_classes or row["class"]
            figures = f"{row['p_value']:.5e}", f"{abs(row['difference']):.7e}"
            row["test"] = numbers.setdefault((place, figures), len(numbers))
            p_values[row["test"]] = max(row["p_value"], p_values.get(row["test"], 0))
    adjusted = dict(zip(p_values, multiplicity.adjusted(np.array([*p_values.values()], float)).tolist(), strict=True))
    for row in rows:
        row["adjusted_p"] = adjusted.get(row["test"], math.nan)
