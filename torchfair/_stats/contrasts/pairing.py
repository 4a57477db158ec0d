"""Matching a baseline report's samples with a report's own."""

from dataclasses import replace
from typing import NoReturn

import numpy as np

from torchfair._data.batch import CASE
from torchfair._data.values import identity
from torchfair._errors import listed, plural
from torchfair._stats.evaluation import Evaluation
from torchfair._stats.samples import Cohort, Samples, positions

_NAMES = {"sample_ids": "sample_ids", "volume_ids": "volume_ids", CASE: "case names"}  # the first that both have counts
_BY_ID = "Evaluate both models on the same samples, in the same order or with the same sample_ids."
_SAME_WAY = "Make both reports in the same way."
_SUBJECT_WEIGHT = "the weight from weighting='subject'"

Placed = tuple[Samples, np.ndarray]
"""Samples, and their positions among a report's rows."""


def paired(evaluation: Evaluation, baseline: Evaluation) -> dict[Samples, Placed]:
    """For all samples and for those of each class, the baseline's. Both must hold just the same samples."""
    ours, theirs = evaluation.cohort, baseline.cohort
    place = matched(evaluation, baseline)
    _require_same_size(ours, theirs)
    if (place < 0).any():
        _refuse(f"their {_NAMES[str(_naming(ours, theirs))]} differ")
    in_their_order = without_decision(with_classes_like(ours, theirs))[:, place]
    if differing := int((in_their_order != without_decision(theirs)).any(0).sum()):
        _refuse(f"only one has a threshold for {plural(differing, 'sample')}", "torchfair.compare leaves those out.")
    return {samples: (others, place[positions(others.rows)]) for samples, others in _counterparts(ours, theirs)}


def matched(evaluation: Evaluation, baseline: Evaluation) -> np.ndarray:
    """For each of the baseline's rows, the same sample's among the report's; -1 for a named sample that it lacks."""
    ours, theirs = evaluation.cohort, baseline.cohort
    _require_same_question(evaluation, baseline)
    place = _places(ours, theirs)
    their_rows = np.flatnonzero(place >= 0)
    our_rows = place[their_rows]
    _require_same_groups(evaluation, our_rows, theirs, their_rows)
    for samples, others in _counterparts(ours, theirs):
        _require_same_samples(_facts(ours, samples, our_rows), _facts(theirs, others, their_rows))
    return place


def with_classes_like(cohort: Cohort, other: Cohort) -> Cohort:
    """The same classes, in the other's order."""
    return replace(cohort, classes={name: cohort.classes[name] for name in other.classes})


def without_decision(cohort: Cohort) -> np.ndarray:
    """(parts, rows) Marks the samples that the rates leave out, because `threshold_by` gives them no threshold."""
    marked = np.zeros((len(cohort.parts), cohort.size), bool)
    for of_part, samples in zip(marked, cohort.parts, strict=True):
        if samples.decided is not None and not samples.lacks("decision"):
            of_part[positions(samples.rows)] = ~samples.decided
    return marked


def _counterparts(ours: Cohort, theirs: Cohort) -> list[tuple[Samples, Samples]]:
    assert ours.everyone is not None and theirs.everyone is not None
    pairs = [(ours.everyone, theirs.everyone), *((each, theirs.classes[name]) for name, each in ours.classes.items())]
    if ours.whole is not None and theirs.whole is not None:
        pairs.append((ours.whole, theirs.whole))
    return list(dict.fromkeys(pairs))


def _refuse(difference: str, advice: str = _BY_ID) -> NoReturn:
    raise ValueError(f"The baseline cannot be paired with this report: {difference}. {advice}")


def _require_same_question(evaluation: Evaluation, baseline: Evaluation) -> None:
    if not baseline.cohort.attributes:
        _refuse("it has no samples")
    if evaluation.cohort.classes.keys() != baseline.cohort.classes.keys():
        _refuse("their classes differ", _SAME_WAY)
    if (evaluation.cohort.whole is None) != (baseline.cohort.whole is None):
        _refuse("their average differs", _SAME_WAY)
    for name in evaluation.settings.same_in("models"):
        ours, theirs = (each.cohort.metadata.get(name, getattr(each.settings, name)) for each in (evaluation, baseline))
        if ours != theirs:
            _refuse(f"their {name} differs: {ours!r} here and {theirs!r} there", _SAME_WAY)
    if any(samples.count is not None for each in (evaluation, baseline) for samples in each.cohort.parts):
        _refuse("one of them kept only counts", "Pass sample_ids to both, and no score_bins.")


def _require_same_size(ours: Cohort, theirs: Cohort) -> None:
    if ours.size != theirs.size:
        _refuse(f"it has {plural(theirs.size, 'sample')}, and this report {ours.size:,}")


def _naming(ours: Cohort, theirs: Cohort) -> str | None:
    """The column that gives each row a name of its own, in both."""

    def names_each_row(cohort: Cohort, column: str) -> bool:
        if cohort.batch is None or column not in cohort.batch.columns:
            return False
        names = cohort.batch.columns[column]
        return column != CASE or (0 not in names and len(np.unique(names)) == len(names))

    return next((name for name in _NAMES if names_each_row(ours, name) and names_each_row(theirs, name)), None)


def _places(ours: Cohort, theirs: Cohort) -> np.ndarray:
    column = _naming(ours, theirs)
    if column is None:
        _require_same_size(ours, theirs)
        return np.arange(ours.size)
    assert ours.batch is not None and theirs.batch is not None
    names = ours.batch.columns[column], theirs.batch.columns[column]
    _, our_rows, their_rows = np.intersect1d(*names, assume_unique=True, return_indices=True)
    if not len(our_rows):
        _refuse(f"their {_NAMES[column]} differ, and they have none in common")
    place = np.full(theirs.size, -1)
    place[their_rows] = our_rows
    return place


def _require_same_groups(evaluation: Evaluation, our_rows: np.ndarray, theirs: Cohort, their_rows: np.ndarray) -> None:
    ours = evaluation.cohort
    their_attributes = {attribute.name: attribute for attribute in theirs.attributes}
    if lacking := [attribute.name for attribute in ours.attributes if attribute.name not in their_attributes]:
        _refuse(f"it lacks {listed(lacking)}", "Make both reports with the same attributes.")
    for attribute in ours.attributes:
        other = their_attributes[attribute.name]
        position = {identity(group): index for index, group in enumerate(attribute.groups)}
        translated = np.array([*(position.get(identity(group), -1) for group in other.groups), len(position)])
        if wrong := int((translated[other.codes[their_rows]] != attribute.codes[our_rows]).sum()):
            if attribute.groups != other.groups and isinstance(evaluation.settings.grouping(attribute.name).bins, int):
                _refuse(
                    f"each binned {attribute.name!r} at its own quantiles", "Give both one list of cut points as bins."
                )
            _refuse(f"{attribute.name!r} differs in {plural(wrong, 'sample')}")


def _facts(cohort: Cohort, samples: Samples, rows: np.ndarray) -> dict[str, np.ndarray]:
    """What every model must agree on, in these rows of the cohort. NaN for a row that is none of the samples."""
    assert cohort.batch is not None
    columns = {}
    for name in cohort.truth:
        if name in samples.columns:
            columns[f"the {name}"] = samples[name]
        elif name in cohort.batch.columns:
            columns[f"the {name}"] = cohort.batch.columns[name][positions(samples.rows)]
    if samples.weight is not None:
        by_subject = cohort.metadata.get("weighting") == "subject"
        columns[_SUBJECT_WEIGHT if by_subject else "sample_weight"] = samples.weight * samples.unit
    if samples.subjects is not None:
        columns["subject_ids"] = samples.subjects
    facts = {}
    for name, column in columns.items():
        by_row = np.full((cohort.size, *column.shape[1:]), np.nan)
        by_row[positions(samples.rows)] = column
        facts[name] = by_row[rows]
    return facts


def _require_same_samples(ours: dict[str, np.ndarray], theirs: dict[str, np.ndarray]) -> None:
    for name in ours | theirs:
        if name not in ours or name not in theirs:
            _refuse(f"only one of them has {name}", _SAME_WAY)
        # A sample may count for one model only, as where only that one finds an organ.
        in_both = ~np.isnan(ours[name] + theirs[name])
        first, second = ours[name][in_both], theirs[name][in_both]
        if name == "subject_ids":  # each report numbers the patients that it has
            differs = np.unique(first, return_inverse=True)[1] != np.unique(second, return_inverse=True)[1]
        else:
            differs = np.abs(first - second) > 1e-6 * np.abs(first)
        if differs.any():
            advice = "Evaluate both on the same samples of each patient." if name == _SUBJECT_WEIGHT else _BY_ID
            _refuse(f"{name} differs in {plural(int(differs.sum()), 'sample')}", advice)
