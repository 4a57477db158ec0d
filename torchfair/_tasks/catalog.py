"""The statistics and metrics of all tasks by name, and the task that each belongs to."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

from torchfair._errors import listed
from torchfair._signatures import settings_of
from torchfair._stats.catalog import Catalog
from torchfair._stats.comparison import Definition
from torchfair._stats.methods import SHARED_METHODS, Method
from torchfair._stats.statistic import Statistic
from torchfair._tasks.classification import plots as classification_plots
from torchfair._tasks.classification.catalog import CLASSIFICATION, under_options
from torchfair._tasks.classification.task import Classification
from torchfair._tasks.curves import CurvePlot
from torchfair._tasks.regression import REGRESSION, Regression
from torchfair._tasks.scores import OneScore
from torchfair._tasks.segmentation import plots as segmentation_plots
from torchfair._tasks.segmentation.catalog import SEGMENTATION
from torchfair._tasks.segmentation.task import Segmentation
from torchfair._tasks.survival import methods as survival_methods
from torchfair._tasks.survival import plots as survival_plots
from torchfair._tasks.survival.catalog import SURVIVAL
from torchfair._tasks.survival.task import Survival
from torchfair._tasks.task import Task

_Named = TypeVar("_Named", Definition, Statistic)


class _TaskEntry(NamedTuple):
    task: type[Task]
    catalog: Catalog
    plots: Mapping[str, CurvePlot] = {}  # its own kinds of `report.plot`
    needs: Callable[[Definition], tuple[Any, ...]] = lambda metric: ()  # what the task is told, after its options
    meaning: Callable[[Definition, Mapping[str, Any]], Definition] = lambda metric, options: metric
    methods: Mapping[str, Method] = {}  # of its own statistics, for `report.methods`


_ONE_SCORE = Catalog(task="ScoreGap", columns=frozenset(["values"]), metrics=(), context=(), by_group=(), primary=())
_TASKS = (
    _TaskEntry(
        Classification,
        CLASSIFICATION,
        classification_plots.PLOTS,
        lambda metric: (metric.statistics, metric.needs_labels),
        under_options,
    ),
    _TaskEntry(Segmentation, SEGMENTATION, segmentation_plots.PLOTS, lambda metric: (metric.columns,)),
    _TaskEntry(Regression, REGRESSION),
    _TaskEntry(Survival, SURVIVAL, survival_plots.PLOTS, methods=survival_methods.METHODS),
    _TaskEntry(OneScore, _ONE_SCORE),
)
_CATALOGS = [entry.catalog for entry in _TASKS]
_ARGUMENTS = {name for entry in _TASKS for name in entry.task.arguments}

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
PLOTS = {entry.catalog.task: entry.plots for entry in _TASKS}
METHODS = SHARED_METHODS | {topic: method for entry in _TASKS for topic, method in entry.methods.items()}
COUNTS = _by_name(each for catalog in _CATALOGS for each in (*catalog.counts, *catalog.later_counts))


def _entry_for(definition: Definition) -> _TaskEntry:
    for entry in _TASKS:
        if definition.columns <= entry.catalog.columns:
            return entry
    offers = "; ".join(f"{catalog.task} has {listed(sorted(catalog.columns), 30)}" for catalog in _CATALOGS)
    raise ValueError(f"No task has all the columns {listed(sorted(definition.columns))}: {offers}.")


def task_type(definition: Definition) -> type[Task]:
    """The task whose samples have the columns that the metric reads."""
    return _entry_for(definition).task


def uses_of(definition: Definition) -> set[str]:
    """The names that decide which options a metric offers."""
    statistics = (statistic.name for statistic in definition.statistics)
    return {"groups", "subject_ids", definition.name, *definition.columns, *statistics}


def task_for(definition: Definition, options: Mapping[str, Any]) -> tuple[Task, Definition]:
    """The task of one metric, and what the metric means with these options. It refuses those that change nothing."""
    entry = _entry_for(definition)
    settings_of(entry.task).require_offered(options, uses_of(definition), definition.name)
    make: Callable[..., Task] = entry.task
    return make(options, *entry.needs(definition)), entry.meaning(definition, options)


def split_keywords(positional: Mapping[str, Any], keywords: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """A function's arguments as (data, options)."""
    data = {name: value for name, value in keywords.items() if name in _ARGUMENTS}
    options = {name: value for name, value in keywords.items() if name not in data}
    return dict(**positional, **data), options
