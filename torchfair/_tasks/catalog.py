"""The statistics and metrics of all tasks by name, and the task that each belongs to."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from torchfair._errors import listed
from torchfair._signatures import settings_of
from torchfair._stats.comparison import Definition
from torchfair._stats.methods import SHARED_METHODS
from torchfair._stats.statistic import Statistic
from torchfair._tasks.classification.task import Classification
from torchfair._tasks.regression import Regression
from torchfair._tasks.scores import OneScore
from torchfair._tasks.segmentation.task import Segmentation
from torchfair._tasks.survival.task import Survival
from torchfair._tasks.task import Task

TASKS: tuple[type[Task], ...] = (Classification, Segmentation, Regression, Survival, OneScore)

_Named = TypeVar("_Named", Definition, Statistic)
_CATALOGS = [task.catalog for task in TASKS]
_ARGUMENTS = {name for task in TASKS for name in task.arguments}
_ALSO_OF_DISPARITY = ("precision_gap", "worst_group_precision")  # its names for a classifier's precision


def _by_name(entries: Iterable[_Named]) -> dict[str, _Named]:
    """Where two tasks have one name, as with "auc", it stands for the earlier task's."""
    named: dict[str, _Named] = {}
    for entry in entries:
        named.setdefault(entry.name, entry)
    return named


DEFINITIONS = _by_name(each for catalog in _CATALOGS for each in catalog.metrics if each.name not in _ALSO_OF_DISPARITY)
STATISTICS = _by_name(each for catalog in _CATALOGS for each in (*catalog.by_group, *catalog.others))
ALIASES = {alias: name for catalog in _CATALOGS for alias, name in catalog.aliases.items()}
PLOTS = {task.name: task.plots for task in TASKS}
METHODS = SHARED_METHODS | {topic: method for task in TASKS for topic, method in task.methods.items()}
COUNTS = _by_name(each for catalog in _CATALOGS for each in (*catalog.counts, *catalog.later_counts))


def task_type(definition: Definition) -> type[Task]:
    """The task whose samples have the columns that the metric reads."""
    for task in TASKS:
        if definition.columns <= task.catalog.columns:
            return task
    offers = "; ".join(f"{catalog.task} has {listed(sorted(catalog.columns), 30)}" for catalog in _CATALOGS)
    raise ValueError(f"No task has all the columns {listed(sorted(definition.columns))}: {offers}.")


def uses_of(definition: Definition) -> set[str]:
    """The names that decide which options a metric offers."""
    statistics = (statistic.name for statistic in definition.statistics)
    return {"groups", "subject_ids", definition.name, *definition.columns, *statistics}


def task_for(definition: Definition, options: Mapping[str, Any]) -> Task:
    """The task of one metric. It refuses the options that would change nothing."""
    task = task_type(definition)
    settings_of(task).require_offered(options, uses_of(definition), definition.name)
    return task(options, definition)


def split_keywords(positional: Mapping[str, Any], keywords: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """A function's arguments as (data, options)."""
    data = {name: value for name, value in keywords.items() if name in _ARGUMENTS}
    options = {name: value for name, value in keywords.items() if name not in data}
    return dict(**positional, **data), options
