"""Several models' evaluations, restricted to the samples that all of them have."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import final

import numpy as np

from torchfair._data.groups.attributes import Attribute
from torchfair._errors import listed
from torchfair._stats.contrasts.pairing import matched, with_classes_like, without_decision
from torchfair._stats.evaluation import Evaluation
from torchfair._stats.samples import Cohort, Samples, positions
from torchfair._stats.variance.design import Design, Model, design_of

ALL = "All"
"""The attribute and the group that stand for all samples."""


@final
@dataclass(frozen=True, eq=False)
class SharedSamples:
    """One model's. A sample that another model lacks is in no group. Thresholds stay those of the model's report."""

    evaluation: Evaluation  # its attributes are the baseline's, with their groups in the same order
    everyone: Attribute
    place: np.ndarray  # each row's position among the baseline's; -1 for none
    left_out: int

    @property
    def attributes(self) -> list[Attribute]:
        return [self.everyone, *self.evaluation.cohort.attributes]

    @cached_property
    def _subjects(self) -> np.ndarray | None:
        """Of every row, also of one that only another model has a value for, and of a last one that is in no group."""
        batch = self.evaluation.cohort.batch
        if batch is None or "subject_ids" not in batch.columns:
            return None
        return np.append(np.unique(batch.columns["subject_ids"], return_inverse=True)[1], 0)

    def design(self, classes: tuple[Samples, ...], attribute: int) -> Design:
        return design_of(self.evaluation, classes, self.attributes[attribute])

    def paired_design(self, own: Design, model: Design, place: np.ndarray) -> Design:
        """Another model's design against the baseline's `own`. The rows that the baseline lacks go to one more row."""
        rows = np.arange(len(own.codes))
        classes = [
            [Model(theirs.grouped, place[positions(theirs.rows)]), Model(ours.grouped, rows[positions(ours.rows)])]
            for (theirs,), (ours,) in zip(model.classes, own.classes, strict=True)
        ]
        return replace(own, classes=classes, codes=np.append(own.codes, own.size), subjects=self._subjects)


def shared_samples(evaluations: Mapping[str, Evaluation]) -> dict[str, SharedSamples]:
    """The first is the baseline."""
    (first, baseline), *others = evaluations.items()
    places = {first: np.arange(baseline.cohort.size)}
    for name, evaluation in others:
        try:
            places[name] = _among_the_baseline(evaluation, baseline)
        except ValueError as error:
            raise ValueError(f"{name!r} cannot be compared with {first!r}, the baseline. {error}") from None

    cohorts = {name: with_classes_like(each.cohort, baseline.cohort) for name, each in evaluations.items()}
    scored = {name: _is_scored(cohort) for name, cohort in cohorts.items()}
    held = np.concatenate([place[scored[name] & (place >= 0)] for name, place in places.items()])
    is_shared = np.bincount(held, minlength=len(places[first])) == len(places)
    lacking = np.zeros((len(baseline.cohort.parts), len(is_shared) + 1), np.int64)  # the last row takes those with none
    for name, cohort in cohorts.items():
        lacking[:, places[name]] += without_decision(cohort)
    is_shared &= np.isin(lacking[:, :-1], (0, len(places))).all(0)  # or the models' rates would be of other samples
    if not is_shared.any():
        raise ValueError(f"No sample is in all of {listed(evaluations)}. Compare fewer models at a time.")

    def on_shared(attribute: Attribute, place: np.ndarray) -> Attribute:
        none = len(attribute.groups)
        codes = np.append(np.where(is_shared, attribute.codes, none), none)[place]
        privilege = None if attribute.privilege is None else on_shared(attribute.privilege, place)
        return replace(attribute, codes=codes, privilege=privilege)

    everyone, shared = Attribute(ALL, [ALL], np.zeros(len(is_shared), np.int64)), {}
    for name, evaluation in evaluations.items():
        attributes = [on_shared(attribute, places[name]) for attribute in baseline.cohort.attributes]
        own = Evaluation(replace(cohorts[name], attributes=attributes), evaluation.settings)
        left_out = int(scored[name].sum() - is_shared.sum())
        shared[name] = SharedSamples(own, on_shared(everyone, places[name]), places[name], left_out)
    return shared


def _among_the_baseline(evaluation: Evaluation, baseline: Evaluation) -> np.ndarray:
    ours, theirs = ({each.name: each.min_size for each in one.cohort.attributes} for one in (evaluation, baseline))
    if ours.keys() != theirs.keys():
        raise ValueError(
            f"It has the attributes {listed(ours)}, and the baseline {listed(theirs)}. Give both the same."
        )
    if ours != theirs:
        raise ValueError("Their min_group_size differs. Make both reports in the same way.")
    among_ours = matched(evaluation, baseline)
    place = np.full(evaluation.cohort.size, -1)
    place[among_ours[among_ours >= 0]] = np.flatnonzero(among_ours >= 0)
    return place


def _is_scored(cohort: Cohort) -> np.ndarray:
    """A given score of NaN is a case that the model lacks. Two empty masks are not: another model may err there."""
    assert cohort.everyone is not None
    is_scored = np.full(cohort.size, "true_volume" in cohort.everyone.columns)
    is_scored[positions(cohort.everyone.rows)] = True
    return is_scored
