"""The statistics and metrics of all tasks by name, and the task that each belongs to."""

from collections.abc import Mapping
from typing import Any

from torchfair._errors import listed
from torchfair._stats.comparison import Definition
from torchfair._tasks.classification.catalog import CLASSIFICATION
from torchfair._tasks.classification.task import Classification
from torchfair._tasks.regression import REGRESSION, Regression
from torchfair._tasks.scores import OneScore
from torchfair._tasks.segmentation.catalog import SEGMENTATION
from torchfair._tasks.segmentation.task import Segmentation
from torchfair._tasks.task import Task

_CATALOGS = (CLASSIFICATION, SEGMENTATION, REGRESSION)

_ALSO_OF_DISPARITY = ("precision_gap", "worst_group_precision")  # its names for a classifier's precision

DEFINITIONS = {
    each.name: each for catalog in _CATALOGS for each in catalog.metrics if each.name not in _ALSO_OF_DISPARITY
}
STATISTICS = {each.name: each for catalog in _CATALOGS for each in (*catalog.by_group, *catalog.others)}
ALIASES = {alias: name for catalog in _CATALOGS for alias, name in catalog.aliases.items()}
CONTEXT_COLUMNS = {column.name: column for catalog in _CATALOGS for column in catalog.context}
COUNTS = {each.name: each for catalog in _CATALOGS for each in (*catalog.counts, *catalog.later_counts)}


def task_for(definition: Definition, options: Mapping[str, Any]) -> Task:
    """The task whose samples have the columns that the metric reads."""
    columns = definition.columns
    if columns <= CLASSIFICATION.columns:
        return Classification(options, definition.statistics, definition.needs_labels)
    if columns <= SEGMENTATION.columns:
        return Segmentation(options, columns)
    if columns <= REGRESSION.columns:
        return Regression(options)
    if columns == {"values"}:
        return OneScore(options)
    offers = "; ".join(f"{catalog.task} has {listed(sorted(catalog.columns), 30)}" for catalog in _CATALOGS)
    raise ValueError(f"No task has all the columns {listed(sorted(columns))}: {offers}.")


def split_keywords(
    preds: Any, target: Any, groups: Any, keywords: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """A function's arguments as (data, options)."""
    data = {name: value for name, value in keywords.items() if name in Segmentation.arguments}
    options = {name: value for name, value in keywords.items() if name not in data}
    return {"preds": preds, "target": target, "groups": groups, **data}, options
