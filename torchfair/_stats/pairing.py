"""Matching a baseline report's samples with a report's own."""

from typing import NoReturn

import numpy as np

from torchfair._data.values import identity
from torchfair._errors import counted, listed
from torchfair._stats.evaluation import Evaluation
from torchfair._stats.samples import Cohort, Samples, positions

_TRUTH = ("label", "target", "true_volume")  # the columns that no model can change
_BY_ID = "Evaluate both models on the same samples, in the same order or with the same sample_ids."

Placed = tuple[Samples, np.ndarray]
"""Samples, and their positions among a report's rows."""


def paired(evaluation: Evaluation, baseline: Evaluation) -> dict[Samples, Placed]:
    """For all samples and for those of each class, the baseline's."""
    ours, theirs = evaluation.cohort, baseline.cohort
    _require_same_question(evaluation, baseline)
    place = _places(ours, theirs)
    _require_same_groups(ours, theirs, place)
    assert ours.everyone is not None and theirs.everyone is not None
    pairs = [(ours.everyone, theirs.everyone), *zip(ours.classes.values(), theirs.classes.values(), strict=True)]
    if ours.whole is not None and theirs.whole is not None:
        pairs.append((ours.whole, theirs.whole))
    placed = {samples: (others, place[positions(others.rows)]) for samples, others in pairs}
    for samples, others in placed.items():
        _require_same_samples((samples, np.arange(len(place))[positions(samples.rows)]), others, len(place))
    return placed


def _refuse(difference: str, advice: str = _BY_ID) -> NoReturn:
    raise ValueError(f"The baseline cannot be paired with this report: {difference}. {advice}")


def _require_same_question(evaluation: Evaluation, baseline: Evaluation) -> None:
    advice = "Make both reports in the same way."
    if not baseline.cohort.attributes:
        _refuse("it has no samples")
    if list(evaluation.cohort.classes) != list(baseline.cohort.classes):
        _refuse("their classes differ", advice)
    if (evaluation.cohort.whole is None) != (baseline.cohort.whole is None):
        _refuse("their average differs", advice)
    if len({getattr(each.settings, "favorable_outcome", None) for each in (evaluation, baseline)}) > 1:
        _refuse("their favorable_outcome differs", advice)
    if any(samples.count is not None for each in (evaluation, baseline) for samples in each.cohort.parts):
        _refuse("one of them kept only counts", "Pass sample_ids to both, and no score_bins.")


def _places(ours: Cohort, theirs: Cohort) -> np.ndarray:
    """For each of their rows, the same sample's among ours."""
    size, their_size = len(ours.attributes[0].codes), len(theirs.attributes[0].codes)
    if their_size != size:
        _refuse(f"it has {counted(their_size, 'sample')}, and this report {size:,}")
    if ours.sample_ids is None or theirs.sample_ids is None:
        return np.arange(size)
    our_order, their_order = ours.sample_ids.argsort(), theirs.sample_ids.argsort()
    if not np.array_equal(ours.sample_ids[our_order], theirs.sample_ids[their_order]):
        _refuse("their sample_ids differ")
    place = np.empty(size, np.int64)
    place[their_order] = our_order
    return place


def _require_same_groups(ours: Cohort, theirs: Cohort, place: np.ndarray) -> None:
    their_attributes = {attribute.name: attribute for attribute in theirs.attributes}
    if lacking := [attribute.name for attribute in ours.attributes if attribute.name not in their_attributes]:
        _refuse(f"it lacks {listed(lacking)}", "Make both reports with the same attributes.")
    for attribute in ours.attributes:
        other = their_attributes[attribute.name]
        position = {identity(group): index for index, group in enumerate(attribute.groups)}
        translated = np.array([*(position.get(identity(group), -1) for group in other.groups), len(position)])
        if wrong := int((translated[other.codes] != attribute.codes[place]).sum()):
            _refuse(f"{attribute.name!r} differs in {counted(wrong, 'sample')}")


def _require_same_samples(ours: Placed, theirs: Placed, size: int) -> None:
    (our_samples, our_rows), (their_samples, their_rows) = ours, theirs

    def spread(rows: np.ndarray, column: np.ndarray) -> np.ndarray:
        by_row = np.full(size, np.nan)
        by_row[rows] = column
        return by_row

    def require_equal(name: str, our_column: np.ndarray | None, their_column: np.ndarray | None) -> None:
        if our_column is None and their_column is None:
            return
        if our_column is None or their_column is None:
            _refuse(f"only one of them has {name}", "Make both reports in the same way.")
        first, second = spread(our_rows, our_column), spread(their_rows, their_column)
        # A sample may count for one model only, as where only that one finds an organ.
        differs = np.abs(first - second) > 1e-6 * np.abs(first)
        if differs.any():
            _refuse(f"{name} differs in {counted(int(differs.sum()), 'sample')}")

    for name in _TRUTH:
        require_equal(f"the {name}", our_samples.columns.get(name), their_samples.columns.get(name))
    require_equal("sample_weight", our_samples.weight, their_samples.weight)
    require_equal("subject_ids", our_samples.subjects, their_samples.subjects)
