"""Warnings about groups that may not be the ones that the user has in mind."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from torchfair._data.batch import GROUP, TYPED
from torchfair._data.groups.attributes import PRIVILEGE, Attribute, read_attribute
from torchfair._data.groups.grouping import Grouping
from torchfair._data.groups.spellings import alike_names
from torchfair._data.host import HostBatch
from torchfair._data.values import as_number, identity
from torchfair._errors import BadValuesError, listed


def warnings_about(attribute: Attribute, grouping: Grouping, batch: HostBatch, ignored: HostBatch | None) -> list[str]:
    """`ignored` holds the rows that were dropped from `batch` before its groups were found."""
    if attribute.groups is PRIVILEGE:
        return []
    found = []
    discovered = grouping.names is None and grouping.bins is None
    if discovered and TYPED + GROUP + attribute.name in batch.info.flags:
        found += alike_names(attribute.name, attribute.groups)
    if isinstance(grouping.privileged, frozenset):
        unmatched = sorted(grouping.privileged - _identities(attribute))
        if 0 < len(unmatched) < len(grouping.privileged):
            found.append(f"{attribute.name}: privileged names {listed(unmatched)}, which no sample has.")
    if discovered and ignored is not None:
        with suppress(BadValuesError):  # rows that only pad a batch may hold anything
            groups = read_attribute(ignored, attribute.name, replace(grouping, privileged=None, sized=True)).groups
            present = _identities(attribute)
            if lost := [group for group in groups if identity(group) not in present and group != "-1"]:
                found.append(f"{attribute.name}: left out {listed(lost)} (every target is ignore_index).")
    return found


def absent_from_combinations(attributes: list[Attribute]) -> list[str]:
    """A declared group with no samples is in no combination, so only this can name it."""
    found = []
    for attribute in attributes:
        sizes = np.bincount(attribute.codes, minlength=len(attribute.groups)).tolist()
        if empty := [group for group, size in zip(attribute.groups, sizes, strict=False) if not size]:
            found.append(f"{attribute.name}: left out {listed(empty)} (no samples).")
    return found


def _identities(attribute: Attribute) -> set[str]:
    return {identity(name) for group in attribute.groups for name in (group, as_number(group))}
