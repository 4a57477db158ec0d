"""Lightning resets a logged metric once an epoch, and only that object. These keep its samples from going astray."""

import sys
from typing import Any

from torchmetrics import MetricCollection

from torchfair._lightning.trainer import logged_for_the_epoch


def _ours_logged(trainer: Any) -> list[tuple[Any, Any]]:
    """Each torchfair metric that is logged for the epoch, alone or inside another, with Lightning's record of it."""
    base = sys.modules.get("torchfair._metrics.base")  # a job that has not imported it has none of our metrics
    if base is None:
        return []
    inside = [(module, result) for result in logged_for_the_epoch(trainer) for module in result.value.modules()]
    return [(module, result) for module, result in inside if isinstance(module, base.SampleMetric)]


def require_one_loader(trainer: Any, loader: int, latest: dict[int, tuple[int, int]]) -> None:
    """Refuse a metric that is logged as this loader's value while it holds an earlier loader's samples.

    `latest` keeps, by each metric's id, its loader and its updates so far in the epoch.
    """
    for metric, result in _ours_logged(trainer):
        if result.has_reset or result.meta.dataloader_idx != loader:
            continue
        earlier, updates = latest.get(id(metric), (loader, 0))
        if earlier != loader and 0 < updates < metric.update_count:
            raise RuntimeError(
                f"{result.meta.name!r} is logged from one {type(metric).__name__} for several loaders. Lightning "
                f"does not reset it between them, so loader {loader}'s value would include loader {earlier}'s "
                "samples. Use a metric for each loader: self.metrics[dataloader_idx], in a ModuleList. To pool the "
                "loaders on purpose, update it in the step and log it in the epoch-end hook."
            )
        latest[id(metric)] = loader, metric.update_count


def let_logged_members_lead(trainer: Any, module: Any) -> None:
    """Put a logged metric first in its compute group, so that Lightning's reset reaches the whole group.

    A `MetricCollection` hands the first member's samples to the others, also to one that has just been reset.
    """
    logged = {id(metric): result for metric, result in _ours_logged(trainer)}
    if not logged:
        return
    for collection in module.modules():
        if isinstance(collection, MetricCollection):
            for names in collection.compute_groups.values():
                _lead_with_logged(names, [getattr(collection, name) for name in names], logged)


def _lead_with_logged(names: list[str], members: list[Any], logged: dict[int, Any]) -> None:
    place = next((place for place, member in enumerate(members) if id(member) in logged), 0)
    if place == 0:
        return
    names.insert(0, names.pop(place))
    if logged[id(members[place])].has_reset:  # it may have been handed the old samples since
        members[place].reset()
