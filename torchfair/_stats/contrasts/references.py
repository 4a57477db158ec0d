"""The argument `reference` -> what the groups of each attribute are compared with."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from torchfair._data.groups.attributes import Attribute
from torchfair._data.values import as_list, as_number, identity, plain
from torchfair._errors import listed
from torchfair._stats.evaluation import Evaluation


class Reference(NamedTuple):
    """What the groups of an attribute are compared with."""

    attribute: Attribute
    pool: np.ndarray  # a mask of the groups that it is made of
    named: bool  # False where it is all the other groups


def references(evaluation: Evaluation, asked: Any) -> list[Reference]:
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
    if attribute.privilege is None:
        return Reference(attribute, np.ones(len(attribute.groups), bool), False)
    privileged, others = (
        np.bincount(attribute.codes[attribute.privilege.codes == side], minlength=len(attribute.groups)) > 0
        for side in (0, 1)
    )
    if (privileged & others).any():  # a rule that runs through a bin
        return Reference(attribute.privilege, np.array([True, False]), True)
    return Reference(attribute, privileged, True)


def _named(attribute: Attribute, asked: Any, codes: Mapping[int, str]) -> np.ndarray:
    """A group goes by its name, by its code in `group_names`, and by 0 or 1 if it is a boolean."""
    pool = np.zeros(len(attribute.groups), bool)
    positions_of = {group: index for index, group in enumerate(attribute.groups)}
    known = {identity(code): positions_of[name] for code, name in codes.items() if name in positions_of}
    known |= {identity(as_number(group)): index for group, index in positions_of.items()}
    known |= {identity(group): index for group, index in positions_of.items()}
    for group in as_list(asked):
        index = known.get(identity(str(group)), known.get(identity(plain(group))))
        if index is None:
            raise ValueError(
                f"The reference {group!r} is no group of {attribute.name!r}, which has {listed(attribute.groups)}."
            )
        pool[index] = True
    if pool.all() or not pool.any():
        raise ValueError(f"The reference of {attribute.name!r} must be some of its groups, but not all of them.")
    return pool
