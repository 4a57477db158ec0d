# Written by `make stubs`, from the options that each task declares. Do not edit it.
# mypy: disable-error-code="misc"
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from torch import Tensor
from torchmetrics import Metric

def best_f1_threshold(
    preds: Any, target: Any, *, weighting: Literal['sample', 'subject'] = 'sample',
    undefined: Literal['nan', 'raise'] = 'raise', pos_label: int | float | str | None = None,
    score_column: int | None = None, score_type: Literal['auto', 'probability', 'logit', 'raw'] = 'auto',
    ignore_index: int | float | str | Sequence[int | float | str] | None = None,
    regression_split: float | Literal['mean'] | None = None, num_labels: int | None = None,
    num_classes: int | None = None, class_names: Sequence[str] | None = None, score_bins: int | None = None,
    covariates: Any = None, sample_ids: Any = None, subject_ids: Any = None, sample_weight: Any = None
) -> Tensor:
    """The probability above which decisions have the highest F1, to pass back as `threshold`. The lowest on ties."""

def binary_cross_entropy(
    preds: Any, target: Any, *, weighting: Literal['sample', 'subject'] = 'sample',
    undefined: Literal['nan', 'raise'] = 'raise', pos_label: int | float | str | None = None,
    score_column: int | None = None, score_type: Literal['auto', 'probability', 'logit', 'raw'] = 'auto',
    ignore_index: int | float | str | Sequence[int | float | str] | None = None,
    regression_split: float | Literal['mean'] | None = None, num_labels: int | None = None,
    num_classes: int | None = None, class_names: Sequence[str] | None = None, score_bins: int | None = None,
    covariates: Any = None, sample_ids: Any = None, subject_ids: Any = None, sample_weight: Any = None
) -> Tensor:
    """The mean cross-entropy, with logs clamped at -100."""

def classification_statistics(
    preds: Any, target: Any, *, weighting: Literal['sample', 'subject'] = 'sample',
    undefined: Literal['nan', 'raise'] = 'raise', pos_label: int | float | str | None = None,
    score_column: int | None = None, score_type: Literal['auto', 'probability', 'logit', 'raw'] = 'auto',
    threshold: float | Literal['best_f1', 'youden'] | dict[Any, Any] | Sequence[float | Literal['best_f1', 'youden'] | dict[Any, Any]] | None = None,
    threshold_logit: float | dict[Any, Any] | Sequence[float | dict[Any, Any]] | None = None,
    favorable_outcome: int = 1, ignore_index: int | float | str | Sequence[int | float | str] | None = None,
    num_bins: int = 10, binning: Literal['range', 'unit', 'quantile'] = 'range',
    norm: Literal['abs', 'squared', 'rmse'] = 'abs', regression_split: float | Literal['mean'] | None = None,
    num_labels: int | None = None, num_classes: int | None = None, class_names: Sequence[str] | None = None,
    score_bins: int | None = None, covariates: Any = None, sample_ids: Any = None, subject_ids: Any = None,
    sample_weight: Any = None
) -> dict[str, Tensor]:
    """`auc`, `accuracy`, `bce`, `ece`, `tpr`, `tnr`, `tp`, `fp`, `fn`, `tn` and `threshold` (default: best F1)."""

def dice_per_sample(
    preds: Any, target: Any, *, undefined: Literal['nan', 'raise'] = 'nan',
    average: Literal['samples', 'macro', 'worst'] | None = 'samples', num_classes: int | None = None,
    class_names: Sequence[str] | dict[int, str] | dict[str, int] | None = None,
    label: int | Sequence[int] | Literal['any'] | None = None,
    regions: dict[str, int | Sequence[int]] | None = None,
    score_type: Literal['auto', 'probability', 'logit'] = 'auto', mask_threshold: float = 0.5,
    include_background: bool = False, multilabel: bool = False, spatial_dims: int | None = None,
    empty_score: float = 1.0, score_empty_classes: bool = False, ignore_index: int | Sequence[int] | None = None,
    covariates: Any = None, sample_ids: Any = None, subject_ids: Any = None, sample_weight: Any = None,
    dice: Any = None, nsd: Any = None, hd95: Any = None, spacing: Any = None, volume_ids: Any = None
) -> Tensor:
    """(B,) Dice of each image or volume, in their order; NaN for one that is left out. (B, K) with `average=None`."""

def expected_calibration_error(
    preds: Any, target: Any, *, weighting: Literal['sample', 'subject'] = 'sample',
    undefined: Literal['nan', 'raise'] = 'raise', pos_label: int | float | str | None = None,
    score_column: int | None = None, score_type: Literal['auto', 'probability', 'logit', 'raw'] = 'auto',
    ignore_index: int | float | str | Sequence[int | float | str] | None = None, num_bins: int = 10,
    binning: Literal['range', 'unit', 'quantile'] = 'range', norm: Literal['abs', 'squared', 'rmse'] = 'abs',
    regression_split: float | Literal['mean'] | None = None, num_labels: int | None = None,
    num_classes: int | None = None, class_names: Sequence[str] | None = None, score_bins: int | None = None,
    covariates: Any = None, sample_ids: Any = None, subject_ids: Any = None, sample_weight: Any = None
) -> Tensor:
    """The mean distance between probability and outcome rate over bins. See `num_bins`, `binning` and `norm`."""

def accuracy_gap(
    preds: Any = None, target: Any = None, groups: Any = None, *, num_groups: int | dict[str, int] | None = None,
    group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
    bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
    min_group_size: int | dict[str, int] | None = None, missing: Any = None,
    weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'raise',
    pos_label: int | float | str | None = None, score_column: int | None = None,
    score_type: Literal['auto', 'probability', 'logit', 'raw'] = 'auto',
    threshold: float | Literal['best_f1', 'youden'] | dict[Any, Any] | Sequence[float | Literal['best_f1', 'youden'] | dict[Any, Any]] | None = None,
    threshold_logit: float | dict[Any, Any] | Sequence[float | dict[Any, Any]] | None = None,
    threshold_by: str | None = None, ignore_index: int | float | str | Sequence[int | float | str] | None = None,
    regression_split: float | Literal['mean'] | None = None, num_labels: int | None = None,
    num_classes: int | None = None, class_names: Sequence[str] | None = None,
    average: Literal['macro', 'worst'] | None = 'macro', score_bins: int | None = None, covariates: Any = None,
    sample_ids: Any = None, subject_ids: Any = None, sample_weight: Any = None
) -> Tensor:
    """The gap in accuracy: top-1 with `num_classes`, and otherwise at the best-F1 threshold by default."""

def auc_gap(
    preds: Any = None, target: Any = None, groups: Any = None, *, num_groups: int | dict[str, int] | None = None,
    group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
    bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
    min_group_size: int | dict[str, int] | None = None, missing: Any = None,
    weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'raise',
    pos_label: int | float | str | None = None, score_column: int | None = None,
    score_type: Literal['auto', 'probability', 'logit', 'raw'] = 'auto',
    ignore_index: int | float | str | Sequence[int | float | str] | None = None,
    regression_split: float | Literal['mean'] | None = None, num_labels: int | None = None,
    num_classes: int | None = None, class_names: Sequence[str] | None = None,
    average: Literal['macro', 'worst'] | None = 'macro', score_bins: int | None = None, covariates: Any = None,
    sample_ids: Any = None, subject_ids: Any = None, sample_weight: Any = None
) -> Tensor:
    """The largest group ROC AUC minus the smallest. Ties count half."""

def average_odds_difference(
    preds: Any = None, target: Any = None, groups: Any = None, *, num_groups: int | dict[str, int] | None = None,
    group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
    bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
    min_group_size: int | dict[str, int] | None = None, missing: Any = None,
    weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'raise',
    pos_label: int | float | str | None = None, score_column: int | None = None,
    score_type: Literal['auto', 'probability', 'logit', 'raw'] = 'auto',
    threshold: float | Literal['best_f1', 'youden'] | dict[Any, Any] | Sequence[float | Literal['best_f1', 'youden'] | dict[Any, Any]] | None = None,
    threshold_logit: float | dict[Any, Any] | Sequence[float | dict[Any, Any]] | None = None,
    threshold_by: str | None = None, favorable_outcome: int = 1,
    ignore_index: int | float | str | Sequence[int | float | str] | None = None,
    regression_split: float | Literal['mean'] | None = None, num_labels: int | None = None,
    num_classes: int | None = None, class_names: Sequence[str] | None = None,
    average: Literal['macro', 'worst'] | None = 'macro', score_bins: int | None = None, covariates: Any = None,
    sample_ids: Any = None, subject_ids: Any = None, sample_weight: Any = None
) -> Tensor:
    """The mean of the TPR and FPR gaps. With `privileged`, of the signed differences, which can cancel."""

def bce_gap(
    preds: Any = None, target: Any = None, groups: Any = None, *, num_groups: int | dict[str, int] | None = None,
    group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
    bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
    min_group_size: int | dict[str, int] | None = None, missing: Any = None,
    weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'raise',
    pos_label: int | float | str | None = None, score_column: int | None = None,
    score_type: Literal['auto', 'probability', 'logit', 'raw'] = 'auto',
    ignore_index: int | float | str | Sequence[int | float | str] | None = None,
    regression_split: float | Literal['mean'] | None = None, num_labels: int | None = None,
    num_classes: int | None = None, class_names: Sequence[str] | None = None,
    average: Literal['macro', 'worst'] | None = 'macro', score_bins: int | None = None, covariates: Any = None,
    sample_ids: Any = None, subject_ids: Any = None, sample_weight: Any = None
) -> Tensor:
    """The gap in mean cross-entropy, with logs clamped at -100."""

def concordance_gap(
    risk: Any = None, time: Any = None, event: Any = None, groups: Any = None, *,
    num_groups: int | dict[str, int] | None = None,
    group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
    bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
    min_group_size: int | dict[str, int] | None = None, missing: Any = None,
    weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'raise',
    horizon: float | None = None, covariates: Any = None, sample_ids: Any = None, subject_ids: Any = None,
    sample_weight: Any = None
) -> Tensor:
    """The gap in Uno's C-index up to `horizon`, with each group's own censoring. A higher risk means an earlier event."""

def dice_gap(
    preds: Any = None, target: Any = None, groups: Any = None, *, num_groups: int | dict[str, int] | None = None,
    group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
    bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
    min_group_size: int | dict[str, int] | None = None, missing: Any = None,
    weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'raise',
    average: Literal['samples', 'macro', 'worst'] | None = 'samples', num_classes: int | None = None,
    class_names: Sequence[str] | dict[int, str] | dict[str, int] | None = None,
    label: int | Sequence[int] | Literal['any'] | None = None,
    regions: dict[str, int | Sequence[int]] | None = None,
    score_type: Literal['auto', 'probability', 'logit'] = 'auto', mask_threshold: float = 0.5,
    include_background: bool = False, multilabel: bool = False, spatial_dims: int | None = None,
    empty_score: float = 1.0, score_empty_classes: bool = False, ignore_index: int | Sequence[int] | None = None,
    covariates: Any = None, sample_ids: Any = None, subject_ids: Any = None, sample_weight: Any = None,
    dice: Any = None, nsd: Any = None, hd95: Any = None, spacing: Any = None, volume_ids: Any = None
) -> Tensor:
    """The largest group mean Dice minus the smallest."""

def dice_skewness(
    preds: Any = None, target: Any = None, groups: Any = None, *, num_groups: int | dict[str, int] | None = None,
    group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
    bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
    min_group_size: int | dict[str, int] | None = None, missing: Any = None,
    weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'raise',
    average: Literal['samples', 'macro', 'worst'] | None = 'samples', num_classes: int | None = None,
    class_names: Sequence[str] | dict[int, str] | dict[str, int] | None = None,
    label: int | Sequence[int] | Literal['any'] | None = None,
    regions: dict[str, int | Sequence[int]] | None = None,
    score_type: Literal['auto', 'probability', 'logit'] = 'auto', mask_threshold: float = 0.5,
    include_background: bool = False, multilabel: bool = False, spatial_dims: int | None = None,
    empty_score: float = 1.0, score_empty_classes: bool = False, ignore_index: int | Sequence[int] | None = None,
    covariates: Any = None, sample_ids: Any = None, subject_ids: Any = None, sample_weight: Any = None,
    dice: Any = None, nsd: Any = None, hd95: Any = None, spacing: Any = None, volume_ids: Any = None
) -> Tensor:
    """(1 - the worst group's Dice) / (1 - the best group's). 1 is fair."""

def dice_std(
    preds: Any = None, target: Any = None, groups: Any = None, *, num_groups: int | dict[str, int] | None = None,
    group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
    bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
    min_group_size: int | dict[str, int] | None = None, missing: Any = None,
    weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'raise',
    average: Literal['samples', 'macro', 'worst'] | None = 'samples', num_classes: int | None = None,
    class_names: Sequence[str] | dict[int, str] | dict[str, int] | None = None,
    label: int | Sequence[int] | Literal['any'] | None = None,
    regions: dict[str, int | Sequence[int]] | None = None,
    score_type: Literal['auto', 'probability', 'logit'] = 'auto', mask_threshold: float = 0.5,
    include_background: bool = False, multilabel: bool = False, spatial_dims: int | None = None,
    empty_score: float = 1.0, score_empty_classes: bool = False, ignore_index: int | Sequence[int] | None = None,
    covariates: Any = None, sample_ids: Any = None, subject_ids: Any = None, sample_weight: Any = None,
    dice: Any = None, nsd: Any = None, hd95: Any = None, spacing: Any = None, volume_ids: Any = None
) -> Tensor:
    """The population standard deviation of the groups' mean Dice."""

def disparate_impact(
    preds: Any = None, target: Any = None, groups: Any = None, *, num_groups: int | dict[str, int] | None = None,
    group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
    bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
    min_group_size: int | dict[str, int] | None = None, missing: Any = None,
    weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'raise',
    pos_label: int | float | str | None = None, score_column: int | None = None,
    score_type: Literal['auto', 'probability', 'logit', 'raw'] = 'auto',
    threshold: float | Literal['best_f1', 'youden'] | dict[Any, Any] | Sequence[float | Literal['best_f1', 'youden'] | dict[Any, Any]] | None = None,
    threshold_logit: float | dict[Any, Any] | Sequence[float | dict[Any, Any]] | None = None,
    threshold_by: str | None = None, favorable_outcome: int = 1,
    ignore_index: int | float | str | Sequence[int | float | str] | None = None, epsilon: float | None = None,
    regression_split: float | Literal['mean'] | None = None, num_labels: int | None = None,
    num_classes: int | None = None, class_names: Sequence[str] | None = None,
    average: Literal['macro', 'worst'] | None = 'macro', score_bins: int | None = None, covariates: Any = None,
    sample_ids: Any = None, subject_ids: Any = None, sample_weight: Any = None
) -> Tensor:
    """The lowest rate of positive decisions over the highest. With `privileged`, the others over them."""

def ece_gap(
    preds: Any = None, target: Any = None, groups: Any = None, *, num_groups: int | dict[str, int] | None = None,
    group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
    bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
    min_group_size: int | dict[str, int] | None = None, missing: Any = None,
    weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'raise',
    pos_label: int | float | str | None = None, score_column: int | None = None,
    score_type: Literal['auto', 'probability', 'logit', 'raw'] = 'auto',
    ignore_index: int | float | str | Sequence[int | float | str] | None = None, num_bins: int = 10,
    binning: Literal['range', 'unit', 'quantile'] = 'range', norm: Literal['abs', 'squared', 'rmse'] = 'abs',
    regression_split: float | Literal['mean'] | None = None, num_labels: int | None = None,
    num_classes: int | None = None, class_names: Sequence[str] | None = None,
    average: Literal['macro', 'worst'] | None = 'macro', score_bins: int | None = None, covariates: Any = None,
    sample_ids: Any = None, subject_ids: Any = None, sample_weight: Any = None
) -> Tensor:
    """The gap in expected calibration error. See `num_bins`, `binning` and `norm`."""

def equal_opportunity_difference(
    preds: Any = None, target: Any = None, groups: Any = None, *, num_groups: int | dict[str, int] | None = None,
    group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
    bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
    min_group_size: int | dict[str, int] | None = None, missing: Any = None,
    weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'raise',
    pos_label: int | float | str | None = None, score_column: int | None = None,
    score_type: Literal['auto', 'probability', 'logit', 'raw'] = 'auto',
    threshold: float | Literal['best_f1', 'youden'] | dict[Any, Any] | Sequence[float | Literal['best_f1', 'youden'] | dict[Any, Any]] | None = None,
    threshold_logit: float | dict[Any, Any] | Sequence[float | dict[Any, Any]] | None = None,
    threshold_by: str | None = None, favorable_outcome: int = 1,
    ignore_index: int | float | str | Sequence[int | float | str] | None = None,
    regression_split: float | Literal['mean'] | None = None, num_labels: int | None = None,
    num_classes: int | None = None, class_names: Sequence[str] | None = None,
    average: Literal['macro', 'worst'] | None = 'macro', score_bins: int | None = None, covariates: Any = None,
    sample_ids: Any = None, subject_ids: Any = None, sample_weight: Any = None
) -> Tensor:
    """The TPR gap, at the best-F1 threshold by default. With `privileged`, the others minus them."""

def equalized_odds_difference(
    preds: Any = None, target: Any = None, groups: Any = None, *, num_groups: int | dict[str, int] | None = None,
    group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
    bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
    min_group_size: int | dict[str, int] | None = None, missing: Any = None,
    weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'raise',
    pos_label: int | float | str | None = None, score_column: int | None = None,
    score_type: Literal['auto', 'probability', 'logit', 'raw'] = 'auto',
    threshold: float | Literal['best_f1', 'youden'] | dict[Any, Any] | Sequence[float | Literal['best_f1', 'youden'] | dict[Any, Any]] | None = None,
    threshold_logit: float | dict[Any, Any] | Sequence[float | dict[Any, Any]] | None = None,
    threshold_by: str | None = None, favorable_outcome: int = 1,
    ignore_index: int | float | str | Sequence[int | float | str] | None = None,
    regression_split: float | Literal['mean'] | None = None, num_labels: int | None = None,
    num_classes: int | None = None, class_names: Sequence[str] | None = None,
    average: Literal['macro', 'worst'] | None = 'macro', score_bins: int | None = None, covariates: Any = None,
    sample_ids: Any = None, subject_ids: Any = None, sample_weight: Any = None
) -> Tensor:
    """The larger of the TPR and FPR gaps, at the best-F1 threshold by default. 0 is fair."""

def equalized_odds_score(
    preds: Any = None, target: Any = None, groups: Any = None, *, num_groups: int | dict[str, int] | None = None,
    group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
    bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
    min_group_size: int | dict[str, int] | None = None, missing: Any = None,
    weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'raise',
    pos_label: int | float | str | None = None, score_column: int | None = None,
    score_type: Literal['auto', 'probability', 'logit', 'raw'] = 'auto',
    threshold: float | Literal['best_f1', 'youden'] | dict[Any, Any] | Sequence[float | Literal['best_f1', 'youden'] | dict[Any, Any]] | None = None,
    threshold_logit: float | dict[Any, Any] | Sequence[float | dict[Any, Any]] | None = None,
    threshold_by: str | None = None, favorable_outcome: int = 1,
    ignore_index: int | float | str | Sequence[int | float | str] | None = None,
    regression_split: float | Literal['mean'] | None = None, num_labels: int | None = None,
    num_classes: int | None = None, class_names: Sequence[str] | None = None,
    average: Literal['macro', 'worst'] | None = 'macro', score_bins: int | None = None, covariates: Any = None,
    sample_ids: Any = None, subject_ids: Any = None, sample_weight: Any = None
) -> Tensor:
    """1 - (TPR gap + TNR gap) / 2, at the best-F1 threshold by default. 1 is fair."""

def equity_scaled_auc(
    preds: Any = None, target: Any = None, groups: Any = None, *, num_groups: int | dict[str, int] | None = None,
    group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
    bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
    min_group_size: int | dict[str, int] | None = None, missing: Any = None,
    weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'raise',
    pos_label: int | float | str | None = None, score_column: int | None = None,
    score_type: Literal['auto', 'probability', 'logit', 'raw'] = 'auto',
    ignore_index: int | float | str | Sequence[int | float | str] | None = None,
    regression_split: float | Literal['mean'] | None = None, num_labels: int | None = None,
    num_classes: int | None = None, class_names: Sequence[str] | None = None,
    average: Literal['macro', 'worst'] | None = 'macro', score_bins: int | None = None, covariates: Any = None,
    sample_ids: Any = None, subject_ids: Any = None, sample_weight: Any = None
) -> Tensor:
    """AUC / (1 + the sum of each group's distance from it)."""

def equity_scaled_dice(
    preds: Any = None, target: Any = None, groups: Any = None, *, num_groups: int | dict[str, int] | None = None,
    group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
    bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
    min_group_size: int | dict[str, int] | None = None, missing: Any = None,
    weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'raise',
    average: Literal['samples', 'macro', 'worst'] | None = 'samples', num_classes: int | None = None,
    class_names: Sequence[str] | dict[int, str] | dict[str, int] | None = None,
    label: int | Sequence[int] | Literal['any'] | None = None,
    regions: dict[str, int | Sequence[int]] | None = None,
    score_type: Literal['auto', 'probability', 'logit'] = 'auto', mask_threshold: float = 0.5,
    include_background: bool = False, multilabel: bool = False, spatial_dims: int | None = None,
    empty_score: float = 1.0, score_empty_classes: bool = False, ignore_index: int | Sequence[int] | None = None,
    variant: Literal['std', 'fairseg'] = 'std', covariates: Any = None, sample_ids: Any = None,
    subject_ids: Any = None, sample_weight: Any = None, dice: Any = None, nsd: Any = None, hd95: Any = None,
    spacing: Any = None, volume_ids: Any = None
) -> Tensor:
    """Mean Dice / (1 + the groups' deviation); with `variant="fairseg"`, their summed distance from it."""

def false_positive_rate_difference(
    preds: Any = None, target: Any = None, groups: Any = None, *, num_groups: int | dict[str, int] | None = None,
    group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
    bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
    min_group_size: int | dict[str, int] | None = None, missing: Any = None,
    weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'raise',
    pos_label: int | float | str | None = None, score_column: int | None = None,
    score_type: Literal['auto', 'probability', 'logit', 'raw'] = 'auto',
    threshold: float | Literal['best_f1', 'youden'] | dict[Any, Any] | Sequence[float | Literal['best_f1', 'youden'] | dict[Any, Any]] | None = None,
    threshold_logit: float | dict[Any, Any] | Sequence[float | dict[Any, Any]] | None = None,
    threshold_by: str | None = None, favorable_outcome: int = 1,
    ignore_index: int | float | str | Sequence[int | float | str] | None = None,
    regression_split: float | Literal['mean'] | None = None, num_labels: int | None = None,
    num_classes: int | None = None, class_names: Sequence[str] | None = None,
    average: Literal['macro', 'worst'] | None = 'macro', score_bins: int | None = None, covariates: Any = None,
    sample_ids: Any = None, subject_ids: Any = None, sample_weight: Any = None
) -> Tensor:
    """The FPR gap, at the best-F1 threshold by default. With `privileged`, the others minus them."""

def hd95_gap(
    preds: Any = None, target: Any = None, groups: Any = None, *, num_groups: int | dict[str, int] | None = None,
    group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
    bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
    min_group_size: int | dict[str, int] | None = None, missing: Any = None,
    weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'raise',
    average: Literal['samples', 'macro', 'worst'] | None = 'samples', num_classes: int | None = None,
    class_names: Sequence[str] | dict[int, str] | dict[str, int] | None = None,
    label: int | Sequence[int] | Literal['any'] | None = None,
    regions: dict[str, int | Sequence[int]] | None = None,
    score_type: Literal['auto', 'probability', 'logit'] = 'auto', mask_threshold: float = 0.5,
    include_background: bool = False, multilabel: bool = False, spatial_dims: int | None = None,
    empty_score: float = 1.0, score_empty_classes: bool = False, ignore_index: int | Sequence[int] | None = None,
    covariates: Any = None, sample_ids: Any = None, subject_ids: Any = None, sample_weight: Any = None,
    dice: Any = None, nsd: Any = None, hd95: Any = None, spacing: Any = None, volume_ids: Any = None
) -> Tensor:
    """The gap in mean 95% Hausdorff distance, in the unit of `spacing`, or in voxels where none is known."""

def nsd_gap(
    preds: Any = None, target: Any = None, groups: Any = None, *, num_groups: int | dict[str, int] | None = None,
    group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
    bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
    min_group_size: int | dict[str, int] | None = None, missing: Any = None,
    weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'raise',
    nsd_tolerance: float | Sequence[float] | dict[str, float] | None = None,
    average: Literal['samples', 'macro', 'worst'] | None = 'samples', num_classes: int | None = None,
    class_names: Sequence[str] | dict[int, str] | dict[str, int] | None = None,
    label: int | Sequence[int] | Literal['any'] | None = None,
    regions: dict[str, int | Sequence[int]] | None = None,
    score_type: Literal['auto', 'probability', 'logit'] = 'auto', mask_threshold: float = 0.5,
    include_background: bool = False, multilabel: bool = False, spatial_dims: int | None = None,
    empty_score: float = 1.0, score_empty_classes: bool = False, ignore_index: int | Sequence[int] | None = None,
    covariates: Any = None, sample_ids: Any = None, subject_ids: Any = None, sample_weight: Any = None,
    dice: Any = None, nsd: Any = None, hd95: Any = None, spacing: Any = None, volume_ids: Any = None
) -> Tensor:
    """The gap in mean normalised surface Dice: the share of both boundaries within `nsd_tolerance` of the other."""

def statistical_parity_difference(
    preds: Any = None, target: Any = None, groups: Any = None, *, num_groups: int | dict[str, int] | None = None,
    group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
    bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
    min_group_size: int | dict[str, int] | None = None, missing: Any = None,
    weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'raise',
    pos_label: int | float | str | None = None, score_column: int | None = None,
    score_type: Literal['auto', 'probability', 'logit', 'raw'] = 'auto',
    threshold: float | Literal['best_f1', 'youden'] | dict[Any, Any] | Sequence[float | Literal['best_f1', 'youden'] | dict[Any, Any]] | None = None,
    threshold_logit: float | dict[Any, Any] | Sequence[float | dict[Any, Any]] | None = None,
    threshold_by: str | None = None, favorable_outcome: int = 1,
    ignore_index: int | float | str | Sequence[int | float | str] | None = None,
    regression_split: float | Literal['mean'] | None = None, num_labels: int | None = None,
    num_classes: int | None = None, class_names: Sequence[str] | None = None,
    average: Literal['macro', 'worst'] | None = 'macro', score_bins: int | None = None, covariates: Any = None,
    sample_ids: Any = None, subject_ids: Any = None, sample_weight: Any = None
) -> Tensor:
    """The gap in the rate of positive decisions, at 0.5 by default. With `privileged`, the others minus them."""

def theil_index(
    preds: Any = None, target: Any = None, groups: Any = None, *, num_groups: int | dict[str, int] | None = None,
    group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
    bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
    min_group_size: int | dict[str, int] | None = None, missing: Any = None,
    weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'raise',
    pos_label: int | float | str | None = None, score_column: int | None = None,
    score_type: Literal['auto', 'probability', 'logit', 'raw'] = 'auto',
    threshold: float | Literal['best_f1', 'youden'] | dict[Any, Any] | Sequence[float | Literal['best_f1', 'youden'] | dict[Any, Any]] | None = None,
    threshold_logit: float | dict[Any, Any] | Sequence[float | dict[Any, Any]] | None = None,
    threshold_by: str | None = None, favorable_outcome: int = 1,
    ignore_index: int | float | str | Sequence[int | float | str] | None = None,
    regression_split: float | Literal['mean'] | None = None, num_labels: int | None = None,
    num_classes: int | None = None, class_names: Sequence[str] | None = None,
    average: Literal['macro', 'worst'] | None = 'macro', score_bins: int | None = None, covariates: Any = None,
    sample_ids: Any = None, subject_ids: Any = None, sample_weight: Any = None
) -> Tensor:
    """The inequality, over individuals, of the benefit decision - label + 1."""

def worst_group_accuracy(
    preds: Any = None, target: Any = None, groups: Any = None, *, num_groups: int | dict[str, int] | None = None,
    group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
    bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
    min_group_size: int | dict[str, int] | None = None, missing: Any = None,
    weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'raise',
    pos_label: int | float | str | None = None, score_column: int | None = None,
    score_type: Literal['auto', 'probability', 'logit', 'raw'] = 'auto',
    threshold: float | Literal['best_f1', 'youden'] | dict[Any, Any] | Sequence[float | Literal['best_f1', 'youden'] | dict[Any, Any]] | None = None,
    threshold_logit: float | dict[Any, Any] | Sequence[float | dict[Any, Any]] | None = None,
    threshold_by: str | None = None, ignore_index: int | float | str | Sequence[int | float | str] | None = None,
    regression_split: float | Literal['mean'] | None = None, num_labels: int | None = None,
    num_classes: int | None = None, class_names: Sequence[str] | None = None,
    average: Literal['macro', 'worst'] | None = 'macro', score_bins: int | None = None, covariates: Any = None,
    sample_ids: Any = None, subject_ids: Any = None, sample_weight: Any = None
) -> Tensor:
    """The smallest group accuracy: top-1 with `num_classes`, and otherwise at the best-F1 threshold by default."""

def worst_group_auc(
    preds: Any = None, target: Any = None, groups: Any = None, *, num_groups: int | dict[str, int] | None = None,
    group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
    bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
    min_group_size: int | dict[str, int] | None = None, missing: Any = None,
    weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'raise',
    pos_label: int | float | str | None = None, score_column: int | None = None,
    score_type: Literal['auto', 'probability', 'logit', 'raw'] = 'auto',
    ignore_index: int | float | str | Sequence[int | float | str] | None = None,
    regression_split: float | Literal['mean'] | None = None, num_labels: int | None = None,
    num_classes: int | None = None, class_names: Sequence[str] | None = None,
    average: Literal['macro', 'worst'] | None = 'macro', score_bins: int | None = None, covariates: Any = None,
    sample_ids: Any = None, subject_ids: Any = None, sample_weight: Any = None
) -> Tensor:
    """The smallest group ROC AUC."""

def worst_group_dice(
    preds: Any = None, target: Any = None, groups: Any = None, *, num_groups: int | dict[str, int] | None = None,
    group_names: Sequence[str] | dict[int, str] | dict[str, Sequence[str] | dict[int, str]] | None = None,
    bins: int | Sequence[float] | dict[str, int | Sequence[float]] | None = None, privileged: Any = None,
    min_group_size: int | dict[str, int] | None = None, missing: Any = None,
    weighting: Literal['sample', 'subject'] = 'sample', undefined: Literal['nan', 'raise'] = 'raise',
    average: Literal['samples', 'macro', 'worst'] | None = 'samples', num_classes: int | None = None,
    class_names: Sequence[str] | dict[int, str] | dict[str, int] | None = None,
    label: int | Sequence[int] | Literal['any'] | None = None,
    regions: dict[str, int | Sequence[int]] | None = None,
    score_type: Literal['auto', 'probability', 'logit'] = 'auto', mask_threshold: float = 0.5,
    include_background: bool = False, multilabel: bool = False, spatial_dims: int | None = None,
    empty_score: float = 1.0, score_empty_classes: bool = False, ignore_index: int | Sequence[int] | None = None,
    covariates: Any = None, sample_ids: Any = None, subject_ids: Any = None, sample_weight: Any = None,
    dice: Any = None, nsd: Any = None, hd95: Any = None, spacing: Any = None, volume_ids: Any = None
) -> Tensor:
    """The smallest group mean Dice."""
