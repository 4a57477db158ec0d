"""Matching a baseline report's samples with a report's own."""

from typing import NoReturn

import numpy as np

from torchfair._data.values import identity
from torchfair._errors import counted, listed
from torchfair._report.build import ReportBuilder
from torchfair._report.study import compared_classes, table_size
from torchfair._stats.samples import Cohort
from torchfair._stats.sides import Model, positions

_TRUTH = ("label", "target", "true_volume")  # the columns that no model can change
_BY_ID = "Evaluate both models on the same samples, in the same order or with the same sample_ids."


def paired(source: ReportBuilder, baseline: ReportBuilder) -> list[Model]:
    """The baseline's samples of each compared class, placed in the report's table."""
    ours, theirs = source.cohort, baseline.cohort
    _require_same_question(source, baseline)
    place = _places(ours, theirs)
    _require_same_groups(ours, theirs, place)
    models = []
    for samples, others in zip(compared_classes(ours).values(), compared_classes(theirs).values(), strict=True):
        model = Model(others, place[positions(others.rows)])
        _require_same_samples(Model(samples, samples.rows), model, len(place))
        models.append(model)
    return models


def _refuse(difference: str, advice: str = _BY_ID) -> NoReturn:
    raise ValueError(f"The baseline cannot be paired with this report: {difference}. {advice}")


def _require_same_question(source: ReportBuilder, baseline: ReportBuilder) -> None:
    advice = "Make both reports in the same way."
    if source.contents.task != baseline.contents.task:
        _refuse(f"it is a {baseline.contents.task} report", advice)
    if not baseline.cohort.attributes:
        _refuse("it has no samples")
    if list(compared_classes(source.cohort)) != list(compared_classes(baseline.cohort)):
        _refuse("their classes differ", advice)
    if len({getattr(each.evaluation.settings, "favorable_outcome", None) for each in (source, baseline)}) > 1:
        _refuse("their favorable_outcome differs", advice)
    if any(samples.count is not None for each in (source, baseline) for samples in each.cohort.parts):
        _refuse("one of them kept only counts", "Pass sample_ids to both, and no score_bins.")


def _places(ours: Cohort, theirs: Cohort) -> np.ndarray:
    """For each row of their table, the same sample's row in ours."""
    size = table_size(ours)
    if table_size(theirs) != size:
        _refuse(f"it has {counted(table_size(theirs), 'sample')}, and this report {size:,}")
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


def _require_same_samples(ours: Model, theirs: Model, size: int) -> None:
    def spread(model: Model, column: np.ndarray) -> np.ndarray:
        by_row = np.full(size, np.nan)
        by_row[positions(model.rows)] = column
        return by_row

    def require_equal(name: str, our_column: np.ndarray | None, their_column: np.ndarray | None) -> None:
        if our_column is None and their_column is None:
            return
        if our_column is None or their_column is None:
            _refuse(f"only one of them has {name}", "Make both reports in the same way.")
        first, second = spread(ours, our_column), spread(theirs, their_column)
        # A sample may count for one model only, as where only that one finds an organ.
        differs = np.abs(first - second) > 1e-6 * np.abs(first)
        if differs.any():
            _refuse(f"{name} differs in {counted(int(differs.sum()), 'sample')}")

    for name in _TRUTH:
        require_equal(f"the {name}", ours.samples.columns.get(name), theirs.samples.columns.get(name))
    require_equal("sample_weight", ours.samples.weight, theirs.samples.weight)
    require_equal("subject_ids", ours.samples.subjects, theirs.samples.subjects)
