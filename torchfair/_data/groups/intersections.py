"""Several attributes -> their combinations."""

import json

import numpy as np

from torchfair._data.groups.attributes import PRIVILEGE, Attribute, too_many_groups
from torchfair._data.groups.grouping import MAX_GROUPS
from torchfair._data.host import HostBatch
from torchfair._errors import listed

_JOINT = " & "


def intersection(attributes: list[Attribute]) -> Attribute:
    """The combinations that occur. A sample is privileged if it is so in every attribute that says who is."""
    name = combination_name([attribute.name for attribute in attributes])
    absent = np.any([attribute.codes == len(attribute.groups) for attribute in attributes], 0)
    combinations: list[list[str]] = [[]]
    codes = np.zeros(len(absent), np.int64)
    for attribute in attributes:
        size = len(attribute.groups)
        found = HostBatch({name: np.where(absent, -1, codes * size + attribute.codes)}).distinct(name)
        cells = [cell for cell in found.numbers.tolist() if cell != -1]
        if len(cells) > MAX_GROUPS:
            raise too_many_groups(f"The combination of {listed(part.name for part in attributes)}")
        combinations = [[*combinations[cell // size], attribute.groups[cell % size]] for cell in cells]
        positions = list(range(len(cells)))
        if absent.any():  # -1 sorts first
            positions.insert(0, len(cells))
        codes = found.lookup(positions)

    min_size = max(attribute.min_size for attribute in attributes)
    privilege = None
    if known := [attribute.privilege.codes for attribute in attributes if attribute.privilege is not None]:
        privilege = Attribute(name, PRIVILEGE, np.where(absent, len(PRIVILEGE), np.max(known, 0)), min_size)
    return Attribute(name, list(map(combination_name, combinations)), codes, min_size, privilege)


def combination_name(parts: list[str]) -> str:
    """The name of a combination. No two share one."""
    return _JOINT.join(map(_quoted_if_confusing, parts))


def _quoted_if_confusing(part: str) -> str:
    if _JOINT in f" {part} " or part.startswith('"'):
        return json.dumps(part, ensure_ascii=False)
    return part
