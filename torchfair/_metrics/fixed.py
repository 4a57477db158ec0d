"""A metric's options, as attributes that can be read but not assigned."""

import copy
import inspect
from dataclasses import fields
from functools import cache
from typing import TYPE_CHECKING, Any

from torch.nn import Module
from torchmetrics import Metric

from torchfair._keywords import METRIC_OPTIONS
from torchfair._tasks.task import Task


def is_ours(definition: Any) -> bool:
    """Whether a class or function is torchfair's, as opposed to that of a user's subclass."""
    return getattr(definition, "__module__", "").startswith("torchfair.")


class FixedOptions(Metric):
    """The options shape the state, so a new value could only be ignored, or mix two readings of the samples."""

    _task: Task

    if not TYPE_CHECKING:  # or a type checker would accept any attribute

        def __getattr__(self, name: str) -> Any:
            task = self.__dict__.get("_task")
            if task is None or name in self._modules or name not in _field_names(task.settings):
                return super().__getattr__(name)
            return copy.deepcopy(getattr(task.settings, name))

    def __setattr__(self, name: str, value: Any) -> None:
        if name[0] != "_" and self._is_option(name) and not isinstance(value, Module):
            # A subclass may note down an option that it has passed on.
            if _spelt(getattr(self, name, None)) == _spelt(value):
                return
            raise AttributeError(
                f"{name} cannot be changed once a metric is made, because its samples are kept in a form that depends "
                f"on the options. Make a new metric: {type(self).__name__}({name}=...)."
            )
        super().__setattr__(name, value)

    def _is_option(self, name: str) -> bool:
        if "_task" not in self.__dict__ or name in self.__dict__:
            return False
        return name in _field_names(self._task.settings) or name in _own_parameters(type(self))


def _spelt(value: Any) -> str:
    """`==` would give an array for some values. Settings hold a tuple as a list."""
    if isinstance(value, tuple):
        return repr(list(value))
    return repr(value)


def _field_names(settings: Any) -> list[str]:
    return [field.name for field in fields(settings)]


@cache
def _own_parameters(metric: Any) -> frozenset[str]:
    """The keywords of the torchfair class that `metric` is, or extends."""
    public = next(base for base in metric.__mro__ if is_ours(base))
    parameters = inspect.signature(public.__init__).parameters.values()
    named = {each.name for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)}
    return frozenset(named - METRIC_OPTIONS.keys())
