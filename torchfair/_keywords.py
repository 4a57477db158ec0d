"""The keywords that are not a task's options: those of the data, and those of every `torchmetrics.Metric`."""

from collections.abc import Callable
from typing import Any, NamedTuple

Data = Any
"""A tensor, array, Series or list with one entry for each sample."""


class Keyword(NamedTuple):
    description: str
    accepts: Any = Data
    default: Any = None


DATA_KEYWORDS = {
    "groups": Keyword("One attribute (a tensor, array, Series or list), or several (a dict or a DataFrame)."),
    "sample_ids": Keyword("An id for each sample. One that is seen twice counts once."),
    "subject_ids": Keyword("The patient of each sample, so that intervals treat a patient's samples together."),
    "sample_weight": Keyword("A non-negative weight for each sample."),
    "covariates": Keyword("Columns for `adjust_for` and the search. They are never judged, logged or saved."),
    "volume_ids": Keyword("The volume of each slice or patch. Its pieces add up to one case."),
    "dice": Keyword("Scores computed elsewhere, or a table of cases by classes, in place of masks. NaN is left out."),
    "nsd": Keyword("Normalised surface Dice computed elsewhere, in the form of `dice`."),
    "hd95": Keyword("95% Hausdorff distances computed elsewhere, in the form of `dice`."),
    "spacing": Keyword("A voxel's size along each spatial axis, or a row for each sample. By default the header's."),
}
"""A function offers those that are among its task's `arguments`."""

METRIC_OPTIONS = {
    "compute_on_cpu": Keyword("Keep the state on the host.", bool, False),
    "compute_with_cache": Keyword("Answer from the last result until the next `update` or `reset`.", bool, True),
    "dist_sync_fn": Keyword(
        "A function that gathers a tensor from all ranks, in place of `torch.distributed`.", Callable[..., Any] | None
    ),
    "dist_sync_on_step": Keyword("Let `forward` give the value on the batches of all ranks.", bool, False),
    "distributed_available_fn": Keyword(
        "A function that says whether there are other ranks.", Callable[[], bool] | None
    ),
    "process_group": Keyword("The ranks to sync with. By default all."),
    "sync_on_compute": Keyword("Let `compute` use the samples of all ranks.", bool, True),
}
