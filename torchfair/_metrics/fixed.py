"""A metric's options, as attributes that can be read but not assigned."""

import inspect
from dataclasses import fields
from functools import cache
from typing import Any

from torchmetrics import Metric

from torchfair._keywords import METRIC_OPTIONS


def is_ours(definition: Any) -> bool:
    """Whether a class or function is torchfair's, as opposed to that of a user's subclass."""
    return getattr(definition, "__module__", "").startswith("torchfair.")


def option_names(metric: Metric) -> list[str]:
    """The names of its task's options; none while the metric is being made or unpickled."""
    task = metric.__dict__.get("_task")
    if task is None:
        return []
    names = [field.name for field in fields(task.settings)]
    if task.metric is None:
        return names
    return [name for name in names if name not in ("intersectional", "metrics", "primary")]  # a subclass may use these


def is_option(metric: Metric, name: str) -> bool:
    if "_task" not in metric.__dict__ or name in metric.__dict__:
        return False
    return name in option_names(metric) or name in _own_parameters(type(metric))


def require_unchanged(metric: Metric, name: str, value: Any) -> None:
    """A subclass may assign an option that it has passed on. A new value would mix two readings of the samples."""
    if _spelt(getattr(metric, name, None)) != _spelt(value):
        raise AttributeError(
            f"{name} cannot be changed once a metric is made, because its samples are kept in a form that depends "
            f"on the options. Make a new metric: {type(metric).__name__}({name}=...)."
        )


def _spelt(value: Any) -> str:
    """`==` would give an array for some values. Settings hold a tuple as a list."""
    if isinstance(value, tuple):
        return repr(list(value))
    return repr(value)


@cache
def _own_parameters(metric: Any) -> frozenset[str]:
    """The keywords of the torchfair class that `metric` is, or extends."""
    public = next(base for base in metric.__mro__ if is_ours(base))
    parameters = inspect.signature(public.__init__).parameters.values()
    named = {each.name for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)}
    return frozenset(named - METRIC_OPTIONS.keys())
