"""Every statistic and metric of masks."""

from torchfair._core.comparison import (
    Catalog,
    Definition,
    best,
    equity_scaled_dice,
    gap,
    pooled_value,
    skewness,
    std,
    worst,
)
from torchfair._core.statistic import Count, Mean

MEAN_DICE = Mean(
    name="mean_dice",
    title="mean Dice",
    description="The overlap of the predicted and true masks, from 0 to 1 (perfect), averaged over samples.",
    column="dice",
    higher_is_better=True,
    range=(0.0, 1.0),
)
MEAN_IOU = Mean(
    name="mean_iou",
    title="mean IoU",
    description="The masks' intersection over their union, from 0 to 1 (perfect), averaged over samples.",
    column="iou",
    higher_is_better=True,
    range=(0.0, 1.0),
)
EMPTY_MASKS = Count(
    name="n_empty", title="empty masks", description="The number of samples whose true mask is empty.", column="empty"
)

SEGMENTATION = Catalog(
    task="segmentation",
    columns=frozenset(["dice", "iou", "empty"]),
    metrics=[
        Definition("dice_gap", "Dice gap", (MEAN_DICE,), gap, False),
        Definition("worst_group_dice", "worst group's Dice", (MEAN_DICE,), worst, True),
        Definition("dice_std", "deviation of the groups' Dice", (MEAN_DICE,), std, False),
        Definition("dice_skewness", "Dice skewness", (MEAN_DICE,), skewness, False),
        Definition("equity_scaled_dice", "equity-scaled Dice", (MEAN_DICE,), equity_scaled_dice, True),
    ],
    context=[pooled_value(MEAN_DICE), Definition("best_group_dice", "best group's Dice", (MEAN_DICE,), best, True)],
    by_group=[MEAN_DICE],
    later_counts=[EMPTY_MASKS],
    others=[MEAN_IOU],
    aliases={"dice": "mean_dice", "iou": "mean_iou"},
)
