"""The `groups` argument, read into columns."""

from typing import Any

from torch import Tensor

from torchfair._data.batch import GROUP
from torchfair._data.builder import BatchBuilder, as_array, named_columns
from torchfair._errors import listed
from torchfair._options import Settings

UNNAMED = "group"
NO_GROUPS = object()
"""In place of `groups`, for statistics of all samples."""


def add_groups(builder: BatchBuilder, groups: Any, settings: Settings) -> None:
    attributes = _attributes(groups)
    if not attributes.keys() >= settings.named_attributes:
        raise ValueError(
            f"An option names the attribute {listed(sorted(settings.named_attributes - attributes.keys()))}, but "
            f"groups holds {listed(attributes)}. Pass groups as a dict by attribute, with the same names."
        )
    for name, data in attributes.items():
        builder.add_vector(GROUP + name, data, settings.grouping(name).translate)


def _attributes(groups: Any) -> dict[str, Any]:
    if isinstance(groups, Tensor) and groups.ndim < 2:
        return {UNNAMED: groups}
    if groups is NO_GROUPS:
        return {}
    if groups is None:
        raise TypeError("groups is required. Pass it last, or as groups=... if you leave out an argument before it.")
    if isinstance(groups, list | tuple) and groups:
        if isinstance(groups[0], Tensor) and groups[0].numel() > 1:
            raise TypeError("groups is a list of tensors. Pass several attributes as a dict: {'sex': ..., 'age': ...}.")
        if isinstance(groups[0], list | tuple) or getattr(groups[0], "ndim", 0) > 0:
            groups = as_array(groups, "groups")
    return named_columns(groups, "groups", UNNAMED)
