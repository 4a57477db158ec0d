"""The keyword options, as type checkers and LightningCLI see them. `_options.py` holds their defaults and checks."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, TypedDict

Data = Any
"""A tensor, array, Series or list with one entry for each sample."""

Intersectional = bool | Sequence[Sequence[str]]
"""Whether to combine all attributes, or which to combine."""

_Threshold = float | Literal["best_f1", "youden"] | dict[str, float]
_Names = Sequence[str] | dict[int, str]


class GroupOptions(TypedDict, total=False):
    num_groups: int | dict[str, int] | None
    group_names: _Names | dict[str, _Names] | None
    bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None
    privileged: Any
    min_group_size: int | dict[str, int] | None
    missing: Any
    undefined: Literal["nan", "raise"]


class ClassificationOptions(GroupOptions, total=False):
    pos_label: int | float | str | None
    score_column: int | None
    score_type: Literal["auto", "probability", "logit", "raw"]
    threshold: _Threshold | Sequence[_Threshold] | None
    threshold_logit: float | Sequence[float] | None
    favorable_outcome: int
    ignore_index: int | float | str | Sequence[int | float | str] | None
    epsilon: float | None
    num_bins: int
    binning: Literal["range", "unit", "quantile"]
    norm: Literal["abs", "squared", "rmse"]
    regression_split: float | Literal["mean"] | None
    num_labels: int | None
    num_classes: int | None
    class_names: Sequence[str] | None
    average: Literal["macro", "worst"] | None
    score_bins: int | None


class SegmentationOptions(GroupOptions, total=False):
    measures: Sequence[str] | str | None
    nsd_tolerance: float | Sequence[float] | dict[str, float] | None
    failure_below: float | None
    average: Literal["samples", "macro", "worst"] | None
    num_classes: int | None
    class_names: Sequence[str] | dict[int, str] | dict[str, int] | None
    label: int | Sequence[int] | Literal["any"] | None
    regions: dict[str, int | Sequence[int]] | None
    score_type: Literal["auto", "probability", "logit"]
    mask_threshold: float
    include_background: bool
    multilabel: bool
    spatial_dims: int | None
    empty_score: float
    score_empty_classes: bool
    ignore_index: int | Sequence[int] | None
    variant: Literal["std", "fairseg"]


class MetricOptions(TypedDict, total=False):
    """The options of every `torchmetrics.Metric`."""

    compute_on_cpu: bool
    compute_with_cache: bool
    dist_sync_fn: Callable[..., Any] | None
    dist_sync_on_step: bool
    distributed_available_fn: Callable[[], bool] | None
    process_group: Any
    sync_on_compute: bool


class ClassificationMetricOptions(ClassificationOptions, MetricOptions, total=False): ...


class SegmentationMetricOptions(SegmentationOptions, MetricOptions, total=False): ...


class GroupMetricOptions(GroupOptions, MetricOptions, total=False): ...


class SampleKeywords(TypedDict, total=False):
    """The keywords of `update`, which a function takes beside its options."""

    sample_ids: Data
    subject_ids: Data
    sample_weight: Data


class GroupKeywords(GroupOptions, SampleKeywords, total=False): ...


class ScoreKeywords(ClassificationOptions, SampleKeywords, total=False): ...


class MaskKeywords(SegmentationOptions, SampleKeywords, total=False):
    dice: Data
    spacing: Data
    volume_ids: Data
