# Written by `make stubs`, from the options that each task declares. Do not edit it.
# mypy: disable-error-code="misc"
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from torch import Tensor
from torchmetrics import Metric

from torchfair import functional as functional
from torchfair._attributes.proxies import find_proxies as find_proxies
from torchfair._attributes.table import AttributeTable as AttributeTable
from torchfair._errors import FairnessWarning as FairnessWarning
from torchfair._lightning.callback import FairnessCallback as FairnessCallback
from torchfair._metrics.custom import Disparity as Disparity
from torchfair._metrics.custom import ScoreGap as _ScoreGap
from torchfair._metrics.named import AUCGap as _AUCGap
from torchfair._metrics.named import AccuracyGap as _AccuracyGap
from torchfair._metrics.named import AverageOddsDifference as _AverageOddsDifference
from torchfair._metrics.named import BCEGap as _BCEGap
from torchfair._metrics.named import ConcordanceGap as _ConcordanceGap
from torchfair._metrics.named import DiceGap as _DiceGap
from torchfair._metrics.named import DiceSkewness as _DiceSkewness
from torchfair._metrics.named import DiceStd as _DiceStd
from torchfair._metrics.named import DisparateImpact as _DisparateImpact
from torchfair._metrics.named import ECEGap as _ECEGap
from torchfair._metrics.named import EqualOpportunityDifference as _EqualOpportunityDifference
from torchfair._metrics.named import EqualizedOddsDifference as _EqualizedOddsDifference
from torchfair._metrics.named import EqualizedOddsScore as _EqualizedOddsScore
from torchfair._metrics.named import EquityScaledAUC as _EquityScaledAUC
from torchfair._metrics.named import EquityScaledDice as _EquityScaledDice
from torchfair._metrics.named import FalsePositiveRateDifference as _FalsePositiveRateDifference
from torchfair._metrics.named import HD95Gap as _HD95Gap
from torchfair._metrics.named import NSDGap as _NSDGap
from torchfair._metrics.named import StatisticalParityDifference as _StatisticalParityDifference
from torchfair._metrics.named import TheilIndex as _TheilIndex
from torchfair._metrics.named import WorstGroupAUC as _WorstGroupAUC
from torchfair._metrics.named import WorstGroupAccuracy as _WorstGroupAccuracy
from torchfair._metrics.named import WorstGroupDice as _WorstGroupDice
from torchfair._metrics.per_group import PerGroup as _PerGroup
from torchfair._metrics.reports import ClassificationFairness as _ClassificationFairness
from torchfair._metrics.reports import RegressionFairness as _RegressionFairness
from torchfair._metrics.reports import ScoreFairness as _ScoreFairness
from torchfair._metrics.reports import SegmentationFairness as _SegmentationFairness
from torchfair._metrics.reports import SurvivalFairness as _SurvivalFairness
from torchfair._report.compare.comparison import Comparison as Comparison
from torchfair._report.compare.comparison import compare as compare
from torchfair._report.compare.runs import combine as combine
from torchfair._report.report import FairnessReport as FairnessReport
from torchfair._stats.results import Interval as Interval
from torchfair._stats.samples import Grouped as Grouped
from torchfair._stats.samples import Influence as Influence
from torchfair._stats.statistic import Statistic as Statistic

__version__: str

class AUCGap(_AUCGap):
    """The largest group ROC AUC minus the smallest. Ties count half."""
    def __init__(
        self, *, num_groups: int | dict[str, int] | None = None,
        group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
        bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
        min_group_size: int | dict[str, int] | None = None, missing: Any = None,
        weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'nan',
        pos_label: int | float | str | None = None, score_column: int | None = None,
        score_type: Literal['auto', 'probability', 'logit', 'raw'] = 'auto',
        ignore_index: int | float | str | Sequence[int | float | str] | None = None,
        regression_split: float | Literal['mean'] | None = None, num_labels: int | None = None,
        num_classes: int | None = None, class_names: Sequence[str] | None = None,
        average: Literal['macro', 'worst'] | None = 'macro', score_bins: int | None = None,
        compute_on_cpu: bool = False, compute_with_cache: bool = True, dist_sync_fn: Callable[..., Any] | None = None,
        dist_sync_on_step: bool = False, distributed_available_fn: Callable[[], bool] | None = None,
        process_group: Any = None, sync_on_compute: bool = True
    ) -> None: ...

class AccuracyGap(_AccuracyGap):
    """The gap in accuracy: top-1 with `num_classes`, and otherwise at the best-F1 threshold by default."""
    def __init__(
        self, *, num_groups: int | dict[str, int] | None = None,
        group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
        bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
        min_group_size: int | dict[str, int] | None = None, missing: Any = None,
        weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'nan',
        pos_label: int | float | str | None = None, score_column: int | None = None,
        score_type: Literal['auto', 'probability', 'logit', 'raw'] = 'auto',
        threshold: float | Literal['best_f1', 'youden'] | dict[Any, Any] | Sequence[float | Literal['best_f1', 'youden'] | dict[Any, Any]] | None = None,
        threshold_logit: float | dict[Any, Any] | Sequence[float | dict[Any, Any]] | None = None,
        threshold_by: str | None = None, ignore_index: int | float | str | Sequence[int | float | str] | None = None,
        regression_split: float | Literal['mean'] | None = None, num_labels: int | None = None,
        num_classes: int | None = None, class_names: Sequence[str] | None = None,
        average: Literal['macro', 'worst'] | None = 'macro', score_bins: int | None = None,
        compute_on_cpu: bool = False, compute_with_cache: bool = True, dist_sync_fn: Callable[..., Any] | None = None,
        dist_sync_on_step: bool = False, distributed_available_fn: Callable[[], bool] | None = None,
        process_group: Any = None, sync_on_compute: bool = True
    ) -> None: ...

class AverageOddsDifference(_AverageOddsDifference):
    """The mean of the TPR and FPR gaps. With `privileged`, of the signed differences, which can cancel."""
    def __init__(
        self, *, num_groups: int | dict[str, int] | None = None,
        group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
        bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
        min_group_size: int | dict[str, int] | None = None, missing: Any = None,
        weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'nan',
        pos_label: int | float | str | None = None, score_column: int | None = None,
        score_type: Literal['auto', 'probability', 'logit', 'raw'] = 'auto',
        threshold: float | Literal['best_f1', 'youden'] | dict[Any, Any] | Sequence[float | Literal['best_f1', 'youden'] | dict[Any, Any]] | None = None,
        threshold_logit: float | dict[Any, Any] | Sequence[float | dict[Any, Any]] | None = None,
        threshold_by: str | None = None, favorable_outcome: int = 1,
        ignore_index: int | float | str | Sequence[int | float | str] | None = None,
        regression_split: float | Literal['mean'] | None = None, num_labels: int | None = None,
        num_classes: int | None = None, class_names: Sequence[str] | None = None,
        average: Literal['macro', 'worst'] | None = 'macro', score_bins: int | None = None,
        compute_on_cpu: bool = False, compute_with_cache: bool = True, dist_sync_fn: Callable[..., Any] | None = None,
        dist_sync_on_step: bool = False, distributed_available_fn: Callable[[], bool] | None = None,
        process_group: Any = None, sync_on_compute: bool = True
    ) -> None: ...

class BCEGap(_BCEGap):
    """The gap in mean cross-entropy, with logs clamped at -100."""
    def __init__(
        self, *, num_groups: int | dict[str, int] | None = None,
        group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
        bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
        min_group_size: int | dict[str, int] | None = None, missing: Any = None,
        weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'nan',
        pos_label: int | float | str | None = None, score_column: int | None = None,
        score_type: Literal['auto', 'probability', 'logit', 'raw'] = 'auto',
        ignore_index: int | float | str | Sequence[int | float | str] | None = None,
        regression_split: float | Literal['mean'] | None = None, num_labels: int | None = None,
        num_classes: int | None = None, class_names: Sequence[str] | None = None,
        average: Literal['macro', 'worst'] | None = 'macro', score_bins: int | None = None,
        compute_on_cpu: bool = False, compute_with_cache: bool = True, dist_sync_fn: Callable[..., Any] | None = None,
        dist_sync_on_step: bool = False, distributed_available_fn: Callable[[], bool] | None = None,
        process_group: Any = None, sync_on_compute: bool = True
    ) -> None: ...

class ClassificationFairness(_ClassificationFairness):
    """Every classification metric, for each attribute."""
    def __init__(
        self, *, intersectional: bool | Sequence[Sequence[str]] = False, metrics: Sequence[Any] | None = None,
        primary: Sequence[Any] | None = None, num_groups: int | dict[str, int] | None = None,
        group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
        bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
        min_group_size: int | dict[str, int] | None = None, missing: Any = None,
        weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'nan',
        pos_label: int | float | str | None = None, score_column: int | None = None,
        score_type: Literal['auto', 'probability', 'logit', 'raw'] = 'auto',
        threshold: float | Literal['best_f1', 'youden'] | dict[Any, Any] | Sequence[float | Literal['best_f1', 'youden'] | dict[Any, Any]] | None = None,
        threshold_logit: float | dict[Any, Any] | Sequence[float | dict[Any, Any]] | None = None,
        threshold_by: str | None = None, favorable_outcome: int = 1,
        ignore_index: int | float | str | Sequence[int | float | str] | None = None, epsilon: float | None = None,
        num_bins: int = 10, binning: Literal['range', 'unit', 'quantile'] = 'range',
        norm: Literal['abs', 'squared', 'rmse'] = 'abs', regression_split: float | Literal['mean'] | None = None,
        num_labels: int | None = None, num_classes: int | None = None, class_names: Sequence[str] | None = None,
        average: Literal['macro', 'worst'] | None = 'macro', score_bins: int | None = None,
        compute_on_cpu: bool = False, compute_with_cache: bool = True, dist_sync_fn: Callable[..., Any] | None = None,
        dist_sync_on_step: bool = False, distributed_available_fn: Callable[[], bool] | None = None,
        process_group: Any = None, sync_on_compute: bool = True
    ) -> None: ...

class ConcordanceGap(_ConcordanceGap):
    """The gap in Uno's C-index up to `horizon`, with each group's own censoring. A higher risk means an earlier event."""
    def __init__(
        self, *, num_groups: int | dict[str, int] | None = None,
        group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
        bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
        min_group_size: int | dict[str, int] | None = None, missing: Any = None,
        weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'nan',
        horizon: float | None = None, compute_on_cpu: bool = False, compute_with_cache: bool = True,
        dist_sync_fn: Callable[..., Any] | None = None, dist_sync_on_step: bool = False,
        distributed_available_fn: Callable[[], bool] | None = None, process_group: Any = None,
        sync_on_compute: bool = True
    ) -> None: ...

class DiceGap(_DiceGap):
    """The largest group mean Dice minus the smallest."""
    def __init__(
        self, *, num_groups: int | dict[str, int] | None = None,
        group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
        bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
        min_group_size: int | dict[str, int] | None = None, missing: Any = None,
        weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'nan',
        average: Literal['samples', 'macro', 'worst'] | None = 'samples', num_classes: int | None = None,
        class_names: Sequence[str] | dict[int, str] | dict[str, int] | None = None,
        label: int | Sequence[int] | Literal['any'] | None = None,
        regions: dict[str, int | Sequence[int]] | None = None,
        score_type: Literal['auto', 'probability', 'logit'] = 'auto', mask_threshold: float = 0.5,
        include_background: bool = False, multilabel: bool = False, spatial_dims: int | None = None,
        empty_score: float = 1.0, score_empty_classes: bool = False, ignore_index: int | Sequence[int] | None = None,
        compute_on_cpu: bool = False, compute_with_cache: bool = True, dist_sync_fn: Callable[..., Any] | None = None,
        dist_sync_on_step: bool = False, distributed_available_fn: Callable[[], bool] | None = None,
        process_group: Any = None, sync_on_compute: bool = True
    ) -> None: ...

class DiceSkewness(_DiceSkewness):
    """(1 - the worst group's Dice) / (1 - the best group's). 1 is fair."""
    def __init__(
        self, *, num_groups: int | dict[str, int] | None = None,
        group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
        bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
        min_group_size: int | dict[str, int] | None = None, missing: Any = None,
        weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'nan',
        average: Literal['samples', 'macro', 'worst'] | None = 'samples', num_classes: int | None = None,
        class_names: Sequence[str] | dict[int, str] | dict[str, int] | None = None,
        label: int | Sequence[int] | Literal['any'] | None = None,
        regions: dict[str, int | Sequence[int]] | None = None,
        score_type: Literal['auto', 'probability', 'logit'] = 'auto', mask_threshold: float = 0.5,
        include_background: bool = False, multilabel: bool = False, spatial_dims: int | None = None,
        empty_score: float = 1.0, score_empty_classes: bool = False, ignore_index: int | Sequence[int] | None = None,
        compute_on_cpu: bool = False, compute_with_cache: bool = True, dist_sync_fn: Callable[..., Any] | None = None,
        dist_sync_on_step: bool = False, distributed_available_fn: Callable[[], bool] | None = None,
        process_group: Any = None, sync_on_compute: bool = True
    ) -> None: ...

class DiceStd(_DiceStd):
    """The population standard deviation of the groups' mean Dice."""
    def __init__(
        self, *, num_groups: int | dict[str, int] | None = None,
        group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
        bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
        min_group_size: int | dict[str, int] | None = None, missing: Any = None,
        weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'nan',
        average: Literal['samples', 'macro', 'worst'] | None = 'samples', num_classes: int | None = None,
        class_names: Sequence[str] | dict[int, str] | dict[str, int] | None = None,
        label: int | Sequence[int] | Literal['any'] | None = None,
        regions: dict[str, int | Sequence[int]] | None = None,
        score_type: Literal['auto', 'probability', 'logit'] = 'auto', mask_threshold: float = 0.5,
        include_background: bool = False, multilabel: bool = False, spatial_dims: int | None = None,
        empty_score: float = 1.0, score_empty_classes: bool = False, ignore_index: int | Sequence[int] | None = None,
        compute_on_cpu: bool = False, compute_with_cache: bool = True, dist_sync_fn: Callable[..., Any] | None = None,
        dist_sync_on_step: bool = False, distributed_available_fn: Callable[[], bool] | None = None,
        process_group: Any = None, sync_on_compute: bool = True
    ) -> None: ...

class DisparateImpact(_DisparateImpact):
    """The lowest rate of positive decisions over the highest. With `privileged`, the others over them."""
    def __init__(
        self, *, num_groups: int | dict[str, int] | None = None,
        group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
        bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
        min_group_size: int | dict[str, int] | None = None, missing: Any = None,
        weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'nan',
        pos_label: int | float | str | None = None, score_column: int | None = None,
        score_type: Literal['auto', 'probability', 'logit', 'raw'] = 'auto',
        threshold: float | Literal['best_f1', 'youden'] | dict[Any, Any] | Sequence[float | Literal['best_f1', 'youden'] | dict[Any, Any]] | None = None,
        threshold_logit: float | dict[Any, Any] | Sequence[float | dict[Any, Any]] | None = None,
        threshold_by: str | None = None, favorable_outcome: int = 1,
        ignore_index: int | float | str | Sequence[int | float | str] | None = None, epsilon: float | None = None,
        regression_split: float | Literal['mean'] | None = None, num_labels: int | None = None,
        num_classes: int | None = None, class_names: Sequence[str] | None = None,
        average: Literal['macro', 'worst'] | None = 'macro', score_bins: int | None = None,
        compute_on_cpu: bool = False, compute_with_cache: bool = True, dist_sync_fn: Callable[..., Any] | None = None,
        dist_sync_on_step: bool = False, distributed_available_fn: Callable[[], bool] | None = None,
        process_group: Any = None, sync_on_compute: bool = True
    ) -> None: ...

class ECEGap(_ECEGap):
    """The gap in expected calibration error. See `num_bins`, `binning` and `norm`."""
    def __init__(
        self, *, num_groups: int | dict[str, int] | None = None,
        group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
        bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
        min_group_size: int | dict[str, int] | None = None, missing: Any = None,
        weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'nan',
        pos_label: int | float | str | None = None, score_column: int | None = None,
        score_type: Literal['auto', 'probability', 'logit', 'raw'] = 'auto',
        ignore_index: int | float | str | Sequence[int | float | str] | None = None, num_bins: int = 10,
        binning: Literal['range', 'unit', 'quantile'] = 'range', norm: Literal['abs', 'squared', 'rmse'] = 'abs',
        regression_split: float | Literal['mean'] | None = None, num_labels: int | None = None,
        num_classes: int | None = None, class_names: Sequence[str] | None = None,
        average: Literal['macro', 'worst'] | None = 'macro', score_bins: int | None = None,
        compute_on_cpu: bool = False, compute_with_cache: bool = True, dist_sync_fn: Callable[..., Any] | None = None,
        dist_sync_on_step: bool = False, distributed_available_fn: Callable[[], bool] | None = None,
        process_group: Any = None, sync_on_compute: bool = True
    ) -> None: ...

class EqualOpportunityDifference(_EqualOpportunityDifference):
    """The TPR gap, at the best-F1 threshold by default. With `privileged`, the others minus them."""
    def __init__(
        self, *, num_groups: int | dict[str, int] | None = None,
        group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
        bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
        min_group_size: int | dict[str, int] | None = None, missing: Any = None,
        weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'nan',
        pos_label: int | float | str | None = None, score_column: int | None = None,
        score_type: Literal['auto', 'probability', 'logit', 'raw'] = 'auto',
        threshold: float | Literal['best_f1', 'youden'] | dict[Any, Any] | Sequence[float | Literal['best_f1', 'youden'] | dict[Any, Any]] | None = None,
        threshold_logit: float | dict[Any, Any] | Sequence[float | dict[Any, Any]] | None = None,
        threshold_by: str | None = None, favorable_outcome: int = 1,
        ignore_index: int | float | str | Sequence[int | float | str] | None = None,
        regression_split: float | Literal['mean'] | None = None, num_labels: int | None = None,
        num_classes: int | None = None, class_names: Sequence[str] | None = None,
        average: Literal['macro', 'worst'] | None = 'macro', score_bins: int | None = None,
        compute_on_cpu: bool = False, compute_with_cache: bool = True, dist_sync_fn: Callable[..., Any] | None = None,
        dist_sync_on_step: bool = False, distributed_available_fn: Callable[[], bool] | None = None,
        process_group: Any = None, sync_on_compute: bool = True
    ) -> None: ...

class EqualizedOddsDifference(_EqualizedOddsDifference):
    """The larger of the TPR and FPR gaps, at the best-F1 threshold by default. 0 is fair."""
    def __init__(
        self, *, num_groups: int | dict[str, int] | None = None,
        group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
        bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
        min_group_size: int | dict[str, int] | None = None, missing: Any = None,
        weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'nan',
        pos_label: int | float | str | None = None, score_column: int | None = None,
        score_type: Literal['auto', 'probability', 'logit', 'raw'] = 'auto',
        threshold: float | Literal['best_f1', 'youden'] | dict[Any, Any] | Sequence[float | Literal['best_f1', 'youden'] | dict[Any, Any]] | None = None,
        threshold_logit: float | dict[Any, Any] | Sequence[float | dict[Any, Any]] | None = None,
        threshold_by: str | None = None, favorable_outcome: int = 1,
        ignore_index: int | float | str | Sequence[int | float | str] | None = None,
        regression_split: float | Literal['mean'] | None = None, num_labels: int | None = None,
        num_classes: int | None = None, class_names: Sequence[str] | None = None,
        average: Literal['macro', 'worst'] | None = 'macro', score_bins: int | None = None,
        compute_on_cpu: bool = False, compute_with_cache: bool = True, dist_sync_fn: Callable[..., Any] | None = None,
        dist_sync_on_step: bool = False, distributed_available_fn: Callable[[], bool] | None = None,
        process_group: Any = None, sync_on_compute: bool = True
    ) -> None: ...

class EqualizedOddsScore(_EqualizedOddsScore):
    """1 - (TPR gap + TNR gap) / 2, at the best-F1 threshold by default. 1 is fair."""
    def __init__(
        self, *, num_groups: int | dict[str, int] | None = None,
        group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
        bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
        min_group_size: int | dict[str, int] | None = None, missing: Any = None,
        weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'nan',
        pos_label: int | float | str | None = None, score_column: int | None = None,
        score_type: Literal['auto', 'probability', 'logit', 'raw'] = 'auto',
        threshold: float | Literal['best_f1', 'youden'] | dict[Any, Any] | Sequence[float | Literal['best_f1', 'youden'] | dict[Any, Any]] | None = None,
        threshold_logit: float | dict[Any, Any] | Sequence[float | dict[Any, Any]] | None = None,
        threshold_by: str | None = None, favorable_outcome: int = 1,
        ignore_index: int | float | str | Sequence[int | float | str] | None = None,
        regression_split: float | Literal['mean'] | None = None, num_labels: int | None = None,
        num_classes: int | None = None, class_names: Sequence[str] | None = None,
        average: Literal['macro', 'worst'] | None = 'macro', score_bins: int | None = None,
        compute_on_cpu: bool = False, compute_with_cache: bool = True, dist_sync_fn: Callable[..., Any] | None = None,
        dist_sync_on_step: bool = False, distributed_available_fn: Callable[[], bool] | None = None,
        process_group: Any = None, sync_on_compute: bool = True
    ) -> None: ...

class EquityScaledAUC(_EquityScaledAUC):
    """AUC / (1 + the sum of each group's distance from it)."""
    def __init__(
        self, *, num_groups: int | dict[str, int] | None = None,
        group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
        bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
        min_group_size: int | dict[str, int] | None = None, missing: Any = None,
        weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'nan',
        pos_label: int | float | str | None = None, score_column: int | None = None,
        score_type: Literal['auto', 'probability', 'logit', 'raw'] = 'auto',
        ignore_index: int | float | str | Sequence[int | float | str] | None = None,
        regression_split: float | Literal['mean'] | None = None, num_labels: int | None = None,
        num_classes: int | None = None, class_names: Sequence[str] | None = None,
        average: Literal['macro', 'worst'] | None = 'macro', score_bins: int | None = None,
        compute_on_cpu: bool = False, compute_with_cache: bool = True, dist_sync_fn: Callable[..., Any] | None = None,
        dist_sync_on_step: bool = False, distributed_available_fn: Callable[[], bool] | None = None,
        process_group: Any = None, sync_on_compute: bool = True
    ) -> None: ...

class EquityScaledDice(_EquityScaledDice):
    """Mean Dice / (1 + the groups' deviation); with `variant="fairseg"`, their summed distance from it."""
    def __init__(
        self, *, num_groups: int | dict[str, int] | None = None,
        group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
        bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
        min_group_size: int | dict[str, int] | None = None, missing: Any = None,
        weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'nan',
        average: Literal['samples', 'macro', 'worst'] | None = 'samples', num_classes: int | None = None,
        class_names: Sequence[str] | dict[int, str] | dict[str, int] | None = None,
        label: int | Sequence[int] | Literal['any'] | None = None,
        regions: dict[str, int | Sequence[int]] | None = None,
        score_type: Literal['auto', 'probability', 'logit'] = 'auto', mask_threshold: float = 0.5,
        include_background: bool = False, multilabel: bool = False, spatial_dims: int | None = None,
        empty_score: float = 1.0, score_empty_classes: bool = False, ignore_index: int | Sequence[int] | None = None,
        variant: Literal['std', 'fairseg'] = 'std', compute_on_cpu: bool = False, compute_with_cache: bool = True,
        dist_sync_fn: Callable[..., Any] | None = None, dist_sync_on_step: bool = False,
        distributed_available_fn: Callable[[], bool] | None = None, process_group: Any = None,
        sync_on_compute: bool = True
    ) -> None: ...

class FalsePositiveRateDifference(_FalsePositiveRateDifference):
    """The FPR gap, at the best-F1 threshold by default. With `privileged`, the others minus them."""
    def __init__(
        self, *, num_groups: int | dict[str, int] | None = None,
        group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
        bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
        min_group_size: int | dict[str, int] | None = None, missing: Any = None,
        weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'nan',
        pos_label: int | float | str | None = None, score_column: int | None = None,
        score_type: Literal['auto', 'probability', 'logit', 'raw'] = 'auto',
        threshold: float | Literal['best_f1', 'youden'] | dict[Any, Any] | Sequence[float | Literal['best_f1', 'youden'] | dict[Any, Any]] | None = None,
        threshold_logit: float | dict[Any, Any] | Sequence[float | dict[Any, Any]] | None = None,
        threshold_by: str | None = None, favorable_outcome: int = 1,
        ignore_index: int | float | str | Sequence[int | float | str] | None = None,
        regression_split: float | Literal['mean'] | None = None, num_labels: int | None = None,
        num_classes: int | None = None, class_names: Sequence[str] | None = None,
        average: Literal['macro', 'worst'] | None = 'macro', score_bins: int | None = None,
        compute_on_cpu: bool = False, compute_with_cache: bool = True, dist_sync_fn: Callable[..., Any] | None = None,
        dist_sync_on_step: bool = False, distributed_available_fn: Callable[[], bool] | None = None,
        process_group: Any = None, sync_on_compute: bool = True
    ) -> None: ...

class HD95Gap(_HD95Gap):
    """The gap in mean 95% Hausdorff distance, in the unit of `spacing`, or in voxels where none is known."""
    def __init__(
        self, *, num_groups: int | dict[str, int] | None = None,
        group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
        bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
        min_group_size: int | dict[str, int] | None = None, missing: Any = None,
        weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'nan',
        average: Literal['samples', 'macro', 'worst'] | None = 'samples', num_classes: int | None = None,
        class_names: Sequence[str] | dict[int, str] | dict[str, int] | None = None,
        label: int | Sequence[int] | Literal['any'] | None = None,
        regions: dict[str, int | Sequence[int]] | None = None,
        score_type: Literal['auto', 'probability', 'logit'] = 'auto', mask_threshold: float = 0.5,
        include_background: bool = False, multilabel: bool = False, spatial_dims: int | None = None,
        empty_score: float = 1.0, score_empty_classes: bool = False, ignore_index: int | Sequence[int] | None = None,
        compute_on_cpu: bool = False, compute_with_cache: bool = True, dist_sync_fn: Callable[..., Any] | None = None,
        dist_sync_on_step: bool = False, distributed_available_fn: Callable[[], bool] | None = None,
        process_group: Any = None, sync_on_compute: bool = True
    ) -> None: ...

class NSDGap(_NSDGap):
    """The gap in mean normalised surface Dice: the share of both boundaries within `nsd_tolerance` of the other."""
    def __init__(
        self, *, num_groups: int | dict[str, int] | None = None,
        group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
        bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
        min_group_size: int | dict[str, int] | None = None, missing: Any = None,
        weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'nan',
        nsd_tolerance: float | Sequence[float] | dict[str, float] | None = None,
        average: Literal['samples', 'macro', 'worst'] | None = 'samples', num_classes: int | None = None,
        class_names: Sequence[str] | dict[int, str] | dict[str, int] | None = None,
        label: int | Sequence[int] | Literal['any'] | None = None,
        regions: dict[str, int | Sequence[int]] | None = None,
        score_type: Literal['auto', 'probability', 'logit'] = 'auto', mask_threshold: float = 0.5,
        include_background: bool = False, multilabel: bool = False, spatial_dims: int | None = None,
        empty_score: float = 1.0, score_empty_classes: bool = False, ignore_index: int | Sequence[int] | None = None,
        compute_on_cpu: bool = False, compute_with_cache: bool = True, dist_sync_fn: Callable[..., Any] | None = None,
        dist_sync_on_step: bool = False, distributed_available_fn: Callable[[], bool] | None = None,
        process_group: Any = None, sync_on_compute: bool = True
    ) -> None: ...

class PerGroup(_PerGroup):
    """Any `torchmetrics.Metric`, for each group."""
    def __init__(
        self, metric: Metric, comparison: Literal['gap', 'ratio', 'worst', 'std'] | None = None, *,
        higher_is_better: bool | None = None, num_groups: int | dict[str, int] | None = None,
        group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
        bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
        min_group_size: int | dict[str, int] | None = None, missing: Any = None,
        undefined: Literal['nan', 'raise'] = 'nan', compute_on_cpu: bool = False, compute_with_cache: bool = True,
        dist_sync_fn: Callable[..., Any] | None = None, dist_sync_on_step: bool = False,
        distributed_available_fn: Callable[[], bool] | None = None, process_group: Any = None,
        sync_on_compute: bool = True
    ) -> None: ...

class RegressionFairness(_RegressionFairness):
    """Each group's mean absolute error, root mean squared error and bias (preds - target), and their gaps."""
    def __init__(
        self, *, intersectional: bool | Sequence[Sequence[str]] = False, metrics: Sequence[Any] | None = None,
        primary: Sequence[Any] | None = None, num_groups: int | dict[str, int] | None = None,
        group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
        bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
        min_group_size: int | dict[str, int] | None = None, missing: Any = None,
        weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'nan',
        compute_on_cpu: bool = False, compute_with_cache: bool = True, dist_sync_fn: Callable[..., Any] | None = None,
        dist_sync_on_step: bool = False, distributed_available_fn: Callable[[], bool] | None = None,
        process_group: Any = None, sync_on_compute: bool = True
    ) -> None: ...

class ScoreFairness(_ScoreFairness):
    """Each group's mean of any named numbers that you compute for each sample, such as SSIM, and their gaps."""
    def __init__(
        self, *, intersectional: bool | Sequence[Sequence[str]] = False, metrics: Sequence[Any] | None = None,
        primary: Sequence[Any] | None = None, num_groups: int | dict[str, int] | None = None,
        group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
        bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
        min_group_size: int | dict[str, int] | None = None, missing: Any = None,
        weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'nan',
        higher_is_better: bool | dict[str, bool | None] | None = None, compute_on_cpu: bool = False,
        compute_with_cache: bool = True, dist_sync_fn: Callable[..., Any] | None = None,
        dist_sync_on_step: bool = False, distributed_available_fn: Callable[[], bool] | None = None,
        process_group: Any = None, sync_on_compute: bool = True
    ) -> None: ...

class ScoreGap(_ScoreGap):
    """The groups' means of any number computed for each sample, such as HD95 or a loss, compared."""
    def __init__(
        self, comparison: Literal['gap', 'ratio', 'worst', 'std'] = 'gap', *, higher_is_better: bool | None = None,
        num_groups: int | dict[str, int] | None = None,
        group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
        bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
        min_group_size: int | dict[str, int] | None = None, missing: Any = None,
        weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'nan',
        compute_on_cpu: bool = False, compute_with_cache: bool = True, dist_sync_fn: Callable[..., Any] | None = None,
        dist_sync_on_step: bool = False, distributed_available_fn: Callable[[], bool] | None = None,
        process_group: Any = None, sync_on_compute: bool = True
    ) -> None: ...

class SegmentationFairness(_SegmentationFairness):
    """Dice, or any of `measures`, compared for each attribute: over all organs, and in each."""
    def __init__(
        self, *, intersectional: bool | Sequence[Sequence[str]] = False, metrics: Sequence[Any] | None = None,
        primary: Sequence[Any] | None = None, num_groups: int | dict[str, int] | None = None,
        group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
        bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
        min_group_size: int | dict[str, int] | None = None, missing: Any = None,
        weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'nan',
        measures: Sequence[str] | str | None = None,
        nsd_tolerance: float | Sequence[float] | dict[str, float] | None = None, lesion_overlap: float = 0.1,
        min_lesion_size: float = 0, lesion_sizes: Sequence[float] = (10, 100, 1000, 10000),
        failure_below: float | None = None, average: Literal['samples', 'macro', 'worst'] | None = 'samples',
        num_classes: int | None = None, class_names: Sequence[str] | dict[int, str] | dict[str, int] | None = None,
        label: int | Sequence[int] | Literal['any'] | None = None,
        regions: dict[str, int | Sequence[int]] | None = None,
        score_type: Literal['auto', 'probability', 'logit'] = 'auto', mask_threshold: float = 0.5,
        include_background: bool = False, multilabel: bool = False, spatial_dims: int | None = None,
        empty_score: float = 1.0, score_empty_classes: bool = False, ignore_index: int | Sequence[int] | None = None,
        variant: Literal['std', 'fairseg'] = 'std', compute_on_cpu: bool = False, compute_with_cache: bool = True,
        dist_sync_fn: Callable[..., Any] | None = None, dist_sync_on_step: bool = False,
        distributed_available_fn: Callable[[], bool] | None = None, process_group: Any = None,
        sync_on_compute: bool = True
    ) -> None: ...

class StatisticalParityDifference(_StatisticalParityDifference):
    """The gap in the rate of positive decisions, at 0.5 by default. With `privileged`, the others minus them."""
    def __init__(
        self, *, num_groups: int | dict[str, int] | None = None,
        group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
        bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
        min_group_size: int | dict[str, int] | None = None, missing: Any = None,
        weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'nan',
        pos_label: int | float | str | None = None, score_column: int | None = None,
        score_type: Literal['auto', 'probability', 'logit', 'raw'] = 'auto',
        threshold: float | Literal['best_f1', 'youden'] | dict[Any, Any] | Sequence[float | Literal['best_f1', 'youden'] | dict[Any, Any]] | None = None,
        threshold_logit: float | dict[Any, Any] | Sequence[float | dict[Any, Any]] | None = None,
        threshold_by: str | None = None, favorable_outcome: int = 1,
        ignore_index: int | float | str | Sequence[int | float | str] | None = None,
        regression_split: float | Literal['mean'] | None = None, num_labels: int | None = None,
        num_classes: int | None = None, class_names: Sequence[str] | None = None,
        average: Literal['macro', 'worst'] | None = 'macro', score_bins: int | None = None,
        compute_on_cpu: bool = False, compute_with_cache: bool = True, dist_sync_fn: Callable[..., Any] | None = None,
        dist_sync_on_step: bool = False, distributed_available_fn: Callable[[], bool] | None = None,
        process_group: Any = None, sync_on_compute: bool = True
    ) -> None: ...

class SurvivalFairness(_SurvivalFairness):
    """Each group's C-index, AUC and observed/expected at a horizon, and their gaps."""
    def __init__(
        self, *, intersectional: bool | Sequence[Sequence[str]] = False, metrics: Sequence[Any] | None = None,
        primary: Sequence[Any] | None = None, num_groups: int | dict[str, int] | None = None,
        group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
        bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
        min_group_size: int | dict[str, int] | None = None, missing: Any = None,
        weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'nan',
        horizon: float | None = None, score_type: Literal['auto', 'probability', 'logit', 'raw'] = 'auto',
        compute_on_cpu: bool = False, compute_with_cache: bool = True, dist_sync_fn: Callable[..., Any] | None = None,
        dist_sync_on_step: bool = False, distributed_available_fn: Callable[[], bool] | None = None,
        process_group: Any = None, sync_on_compute: bool = True
    ) -> None: ...

class TheilIndex(_TheilIndex):
    """The inequality, over individuals, of the benefit decision - label + 1."""
    def __init__(
        self, *, num_groups: int | dict[str, int] | None = None,
        group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
        bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
        min_group_size: int | dict[str, int] | None = None, missing: Any = None,
        weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'nan',
        pos_label: int | float | str | None = None, score_column: int | None = None,
        score_type: Literal['auto', 'probability', 'logit', 'raw'] = 'auto',
        threshold: float | Literal['best_f1', 'youden'] | dict[Any, Any] | Sequence[float | Literal['best_f1', 'youden'] | dict[Any, Any]] | None = None,
        threshold_logit: float | dict[Any, Any] | Sequence[float | dict[Any, Any]] | None = None,
        threshold_by: str | None = None, favorable_outcome: int = 1,
        ignore_index: int | float | str | Sequence[int | float | str] | None = None,
        regression_split: float | Literal['mean'] | None = None, num_labels: int | None = None,
        num_classes: int | None = None, class_names: Sequence[str] | None = None,
        average: Literal['macro', 'worst'] | None = 'macro', score_bins: int | None = None,
        compute_on_cpu: bool = False, compute_with_cache: bool = True, dist_sync_fn: Callable[..., Any] | None = None,
        dist_sync_on_step: bool = False, distributed_available_fn: Callable[[], bool] | None = None,
        process_group: Any = None, sync_on_compute: bool = True
    ) -> None: ...

class WorstGroupAUC(_WorstGroupAUC):
    """The smallest group ROC AUC."""
    def __init__(
        self, *, num_groups: int | dict[str, int] | None = None,
        group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
        bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
        min_group_size: int | dict[str, int] | None = None, missing: Any = None,
        weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'nan',
        pos_label: int | float | str | None = None, score_column: int | None = None,
        score_type: Literal['auto', 'probability', 'logit', 'raw'] = 'auto',
        ignore_index: int | float | str | Sequence[int | float | str] | None = None,
        regression_split: float | Literal['mean'] | None = None, num_labels: int | None = None,
        num_classes: int | None = None, class_names: Sequence[str] | None = None,
        average: Literal['macro', 'worst'] | None = 'macro', score_bins: int | None = None,
        compute_on_cpu: bool = False, compute_with_cache: bool = True, dist_sync_fn: Callable[..., Any] | None = None,
        dist_sync_on_step: bool = False, distributed_available_fn: Callable[[], bool] | None = None,
        process_group: Any = None, sync_on_compute: bool = True
    ) -> None: ...

class WorstGroupAccuracy(_WorstGroupAccuracy):
    """The smallest group accuracy: top-1 with `num_classes`, and otherwise at the best-F1 threshold by default."""
    def __init__(
        self, *, num_groups: int | dict[str, int] | None = None,
        group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
        bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
        min_group_size: int | dict[str, int] | None = None, missing: Any = None,
        weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'nan',
        pos_label: int | float | str | None = None, score_column: int | None = None,
        score_type: Literal['auto', 'probability', 'logit', 'raw'] = 'auto',
        threshold: float | Literal['best_f1', 'youden'] | dict[Any, Any] | Sequence[float | Literal['best_f1', 'youden'] | dict[Any, Any]] | None = None,
        threshold_logit: float | dict[Any, Any] | Sequence[float | dict[Any, Any]] | None = None,
        threshold_by: str | None = None, ignore_index: int | float | str | Sequence[int | float | str] | None = None,
        regression_split: float | Literal['mean'] | None = None, num_labels: int | None = None,
        num_classes: int | None = None, class_names: Sequence[str] | None = None,
        average: Literal['macro', 'worst'] | None = 'macro', score_bins: int | None = None,
        compute_on_cpu: bool = False, compute_with_cache: bool = True, dist_sync_fn: Callable[..., Any] | None = None,
        dist_sync_on_step: bool = False, distributed_available_fn: Callable[[], bool] | None = None,
        process_group: Any = None, sync_on_compute: bool = True
    ) -> None: ...

class WorstGroupDice(_WorstGroupDice):
    """The smallest group mean Dice."""
    def __init__(
        self, *, num_groups: int | dict[str, int] | None = None,
        group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
        bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
        min_group_size: int | dict[str, int] | None = None, missing: Any = None,
        weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'nan',
        average: Literal['samples', 'macro', 'worst'] | None = 'samples', num_classes: int | None = None,
        class_names: Sequence[str] | dict[int, str] | dict[str, int] | None = None,
        label: int | Sequence[int] | Literal['any'] | None = None,
        regions: dict[str, int | Sequence[int]] | None = None,
        score_type: Literal['auto', 'probability', 'logit'] = 'auto', mask_threshold: float = 0.5,
        include_background: bool = False, multilabel: bool = False, spatial_dims: int | None = None,
        empty_score: float = 1.0, score_empty_classes: bool = False, ignore_index: int | Sequence[int] | None = None,
        compute_on_cpu: bool = False, compute_with_cache: bool = True, dist_sync_fn: Callable[..., Any] | None = None,
        dist_sync_on_step: bool = False, distributed_available_fn: Callable[[], bool] | None = None,
        process_group: Any = None, sync_on_compute: bool = True
    ) -> None: ...

def evaluate(
    preds: Any, target: Any = None, groups: Any = None, *, intersectional: bool | Sequence[Sequence[str]] = False,
    metrics: Sequence[Any] | None = None, primary: Sequence[Any] | None = None,
    num_groups: int | dict[str, int] | None = None,
    group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
    bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
    min_group_size: int | dict[str, int] | None = None, missing: Any = None,
    weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'nan',
    pos_label: int | float | str | None = None, score_column: int | None = None,
    score_type: Literal['auto', 'probability', 'logit', 'raw'] = 'auto',
    threshold: float | Literal['best_f1', 'youden'] | dict[Any, Any] | Sequence[float | Literal['best_f1', 'youden'] | dict[Any, Any]] | None = None,
    threshold_logit: float | dict[Any, Any] | Sequence[float | dict[Any, Any]] | None = None,
    threshold_by: str | None = None, favorable_outcome: int = 1,
    ignore_index: int | float | str | Sequence[int | float | str] | None = None, epsilon: float | None = None,
    num_bins: int = 10, binning: Literal['range', 'unit', 'quantile'] = 'range',
    norm: Literal['abs', 'squared', 'rmse'] = 'abs', regression_split: float | Literal['mean'] | None = None,
    num_labels: int | None = None, num_classes: int | None = None, class_names: Sequence[str] | None = None,
    average: Literal['macro', 'worst'] | None = 'macro', score_bins: int | None = None, covariates: Any = None,
    sample_ids: Any = None, subject_ids: Any = None, sample_weight: Any = None
) -> FairnessReport:
    """The report of `ClassificationFairness`, on all the data at once."""

def evaluate_regression(
    preds: Any, target: Any, groups: Any, *, intersectional: bool | Sequence[Sequence[str]] = False,
    metrics: Sequence[Any] | None = None, primary: Sequence[Any] | None = None,
    num_groups: int | dict[str, int] | None = None,
    group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
    bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
    min_group_size: int | dict[str, int] | None = None, missing: Any = None,
    weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'nan',
    covariates: Any = None, sample_ids: Any = None, subject_ids: Any = None, sample_weight: Any = None
) -> FairnessReport:
    """The report of `RegressionFairness`, on all the data at once."""

def evaluate_scores(
    scores: Any, groups: Any, *, intersectional: bool | Sequence[Sequence[str]] = False,
    metrics: Sequence[Any] | None = None, primary: Sequence[Any] | None = None,
    num_groups: int | dict[str, int] | None = None,
    group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
    bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
    min_group_size: int | dict[str, int] | None = None, missing: Any = None,
    weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'nan',
    higher_is_better: bool | dict[str, bool | None] | None = None, covariates: Any = None, sample_ids: Any = None,
    subject_ids: Any = None, sample_weight: Any = None
) -> FairnessReport:
    """The report of `ScoreFairness`, on all the data at once."""

def evaluate_segmentation(
    preds: Any = None, target: Any = None, groups: Any = None, *,
    intersectional: bool | Sequence[Sequence[str]] = False, metrics: Sequence[Any] | None = None,
    primary: Sequence[Any] | None = None, num_groups: int | dict[str, int] | None = None,
    group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
    bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
    min_group_size: int | dict[str, int] | None = None, missing: Any = None,
    weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'nan',
    measures: Sequence[str] | str | None = None,
    nsd_tolerance: float | Sequence[float] | dict[str, float] | None = None, lesion_overlap: float = 0.1,
    min_lesion_size: float = 0, lesion_sizes: Sequence[float] = (10, 100, 1000, 10000),
    failure_below: float | None = None, average: Literal['samples', 'macro', 'worst'] | None = 'samples',
    num_classes: int | None = None, class_names: Sequence[str] | dict[int, str] | dict[str, int] | None = None,
    label: int | Sequence[int] | Literal['any'] | None = None,
    regions: dict[str, int | Sequence[int]] | None = None,
    score_type: Literal['auto', 'probability', 'logit'] = 'auto', mask_threshold: float = 0.5,
    include_background: bool = False, multilabel: bool = False, spatial_dims: int | None = None,
    empty_score: float = 1.0, score_empty_classes: bool = False, ignore_index: int | Sequence[int] | None = None,
    variant: Literal['std', 'fairseg'] = 'std', covariates: Any = None, sample_ids: Any = None,
    subject_ids: Any = None, sample_weight: Any = None, dice: Any = None, nsd: Any = None, hd95: Any = None,
    spacing: Any = None, volume_ids: Any = None
) -> FairnessReport:
    """The report of `SegmentationFairness`, from masks, lists of mask files, or `dice=` scores."""

def evaluate_survival(
    risk: Any, time: Any, event: Any, groups: Any, *, intersectional: bool | Sequence[Sequence[str]] = False,
    metrics: Sequence[Any] | None = None, primary: Sequence[Any] | None = None,
    num_groups: int | dict[str, int] | None = None,
    group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
    bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
    min_group_size: int | dict[str, int] | None = None, missing: Any = None,
    weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'nan',
    horizon: float | None = None, score_type: Literal['auto', 'probability', 'logit', 'raw'] = 'auto',
    covariates: Any = None, sample_ids: Any = None, subject_ids: Any = None, sample_weight: Any = None
) -> FairnessReport:
    """The report of `SurvivalFairness`, on all the data at once. A higher risk means an earlier event."""
