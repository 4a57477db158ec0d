"""The arguments of `contrasts` -> who is compared with whom, in which strata, and against which model."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from torchfair._data.groups.attributes import Attribute
from torchfair._data.values import as_number, identity, plain
from torchfair._errors import listed
from torchfair._report.build import ReportBuilder
from torchfair._stats.evaluation import Evaluation
from torchfair._stats.samples import Cohort, Samples
from torchfair._stats.sides import Layout, Model, Part, Study, positions
from torchfair._stats.strata import crossed, quartiles


class Reference(NamedTuple):
    """What the groups of an attribute are compared with."""

    attribute: Attribute
    pool: np.ndarray  # a mask of the groups that it is made of
    named: bool  # False where it is all the other groups


def compared_classes(cohort: Cohort) -> dict[str | None, Samples]:
    """By name; None for a report that has only one."""
    if len(cohort.classes) > 1:
        return dict(cohort.classes.items())
    return {None: cohort.parts[0]}


def references(evaluation: Evaluation, asked: Mapping[str, Any] | None) -> list[Reference]:
    attributes = evaluation.cohort.attributes
    names = [attribute.name for attribute in attributes]
    if asked is None:
        asked = {}
    if not isinstance(asked, Mapping):
        if len(names) != 1:
            raise ValueError(f"reference must name the attribute too, as in {{'race': {asked!r}}}: {listed(names)}.")
        asked = {names[0]: asked}
    if unknown := [name for name in asked if name not in names]:
        raise ValueError(f"reference names {listed(unknown)}, but the report's attributes are {listed(names)}.")
    found = []
    for attribute in attributes:
        if asked.get(attribute.name) is None:
            found.append(_default_reference(attribute))
        else:
            codes = evaluation.settings.grouping(attribute.name).names or {}
            found.append(Reference(attribute, _named(attribute, asked[attribute.name], codes), True))
    return found


def _default_reference(attribute: Attribute) -> Reference:
    if attribute.sides is None:
        return Reference(attribute, np.ones(len(attribute.groups), bool), False)
    privileged, others = (
        np.bincount(attribute.codes[attribute.sides.codes == side], minlength=len(attribute.groups)) > 0
        for side in (0, 1)
    )
    if (privileged & others).any():  # a rule that cuts through a bin
        return Reference(attribute.sides, np.array([True, False]), True)
    return Reference(attribute, privileged, True)


def _named(attribute: Attribute, asked: Any, codes: Mapping[int, str]) -> np.ndarray:
    """A group goes by its name, by its code in `group_names`, and by 0 or 1 if it is a boolean."""
    if hasattr(asked, "tolist"):
        asked = asked.tolist()
    if not isinstance(asked, list | tuple | set | frozenset):
        asked = [asked]
    pool = np.zeros(len(attribute.groups), bool)
    positions_of = {group: index for index, group in enumerate(attribute.groups)}
    known = {identity(code): positions_of[name] for code, name in codes.items() if name in positions_of}
    known |= {identity(as_number(group)): index for group, index in positions_of.items()}
    known |= {identity(group): index for group, index in positions_of.items()}
    for group in asked:
        index = known.get(identity(str(group)), known.get(identity(plain(group))))
        if index is None:
            raise ValueError(
                f"The reference {group!r} is no group of {attribute.name!r}, which has {listed(attribute.groups)}."
            )
        pool[index] = True
    if pool.all() or not pool.any():
        raise ValueError(f"The reference of {attribute.name!r} must be some of its groups, but not all of them.")
    return pool


def as_names(asked: str | Iterable[str] | None) -> list[str]:
    if asked is None:
        return []
    if isinstance(asked, str):
        return [asked]
    return list(map(str, asked))


def covariates(cohort: Cohort, asked: Sequence[str]) -> list[str]:
    if not asked:
        return []
    attributes = [attribute.name for attribute in cohort.attributes]
    numeric = [
        name
        for samples in list(compared_classes(cohort).values())[:1]
        for name, column in samples.columns.items()
        if column.dtype != bool and column.ndim == 1
    ]
    if unknown := [name for name in asked if name not in attributes + numeric]:
        raise ValueError(
            f"adjust_for names {listed(unknown)}. It takes the report's attributes, {listed(attributes)}, and the "
            f"samples' numbers, {listed(numeric)}. Pass anything else in groups, as one more attribute."
        )
    names = list(dict.fromkeys(asked))
    if names == attributes and len(names) == 1:
        raise ValueError(
            f"{names[0]!r} cannot be adjusted for itself. Pass the case mix in groups as another attribute."
        )
    return names


def study(source: ReportBuilder, adjust_for: list[str], baselines: list[Model] | None, within_groups: bool) -> Study:
    """`baselines` has a model for each of the `compared_classes`."""
    cohort, parts = source.cohort, []
    classes = list(compared_classes(cohort).values())
    for index, samples in enumerate(classes):
        models = [Model(samples, samples.rows)]
        if baselines is not None:
            models.append(baselines[index])
        strata = None
        if adjust_for:
            strata = crossed([_covariate(cohort, samples, name) for name in adjust_for])
        parts.append(Part(models, strata))
    models = [model for part in parts for model in part.models]
    count = _of_table(cohort, models, "count")
    return Study(parts, _of_table(cohort, models, "subjects"), count, joint=count is None, within_groups=within_groups)


def _covariate(cohort: Cohort, samples: Samples, name: str) -> tuple[np.ndarray, int]:
    """Codes of the table's rows, and the code of a missing value."""
    for attribute in cohort.attributes:
        if attribute.name == name:
            return attribute.codes, len(attribute.groups)
    if samples.count is not None:
        raise ValueError(f"adjust_for={name!r} needs each sample, and this report kept only counts. Pass sample_ids.")
    codes = np.full(table_size(cohort), 4)
    codes[positions(samples.rows)] = quartiles(samples[name])
    return codes, 4


def _of_table(cohort: Cohort, models: list[Model], field: str) -> np.ndarray | None:
    """A field of the samples, for the table's rows. Rows that no class uses get a 1, and have no influence."""
    if getattr(models[0].samples, field) is None:
        return None
    column = np.ones(table_size(cohort), np.int64)
    for samples, rows in models:
        column[positions(rows)] = getattr(samples, field)
    return column


def layout(source: ReportBuilder, of_study: Study, reference: Reference) -> tuple[Layout, np.ndarray]:
    """Without the groups under min_group_size. Also the groups that have a contrast, from the largest down."""
    attribute = reference.attribute
    sizes, large = _sizes(source, attribute)
    codes = np.where(np.append(large, False).take(attribute.codes), attribute.codes, len(large))
    order = np.argsort(-sizes, kind="stable")
    has_contrast = large & ~(reference.pool & reference.named)
    groups = order[has_contrast[order]]
    if not len(groups):  # one stands in, and gets NaN
        groups = order[:1]
    return Layout(of_study, codes, reference.pool & large), groups


def reference_names(source: ReportBuilder, reference: Reference) -> list[str | None]:
    """Of each group's reference; None for several other groups pooled."""
    groups = reference.attribute.groups
    names: list[str | None] = [None] * len(groups)
    if reference.named:
        return [" or ".join(groups[index] for index in reference.pool.nonzero()[0]) or "privileged"] * len(groups)
    large = _sizes(source, reference.attribute)[1].nonzero()[0]
    if len(large) == 2:
        names[large[0]], names[large[1]] = groups[large[1]], groups[large[0]]
    return names


def _sizes(source: ReportBuilder, attribute: Attribute) -> tuple[np.ndarray, np.ndarray]:
    """Each group's number of samples, and whether that reaches min_group_size."""
    assert source.cohort.everyone is not None
    sizes = source.evaluation.grouped(source.cohort.everyone, attribute).n
    return sizes, sizes >= max(attribute.min_size, 1)


def table_size(cohort: Cohort) -> int:
    return len(cohort.attributes[0].codes)
