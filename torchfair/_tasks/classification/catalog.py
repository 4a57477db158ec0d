"""Every statistic and metric of a classifier."""

from collections.abc import Iterable
from dataclasses import replace

from torchfair._stats.catalog import Catalog
from torchfair._stats.comparison import (
    Definition,
    disparity,
    equity_scaled,
    gap,
    largest_of,
    one_minus_mean_of,
    pooled_value,
    ratio,
    signed_difference,
    signed_ratio,
)
from torchfair._stats.statistic import Statistic
from torchfair._tasks.classification.predictions import COLUMNS
from torchfair._tasks.classification.statistics import calibration, discrimination, rates, top_class
from torchfair._tasks.classification.statistics.rates import ACCURACY, F1, FNR, FPR, NPV, PRECISION, TNR, TPR

AUC = discrimination.AUC()
BALANCED_ACCURACY = rates.BalancedAccuracy()
BCE = calibration.CrossEntropy()
ECE = calibration.CalibrationError()
OBSERVED_EXPECTED = calibration.ObservedOverExpected()
SELECTION_RATE = rates.SelectionRate()
THEIL_INDEX = rates.TheilEntropy()

CLASSIFICATION = Catalog(
    task="classification",
    columns=COLUMNS | set(top_class.TOP_CLASS_COLUMNS),
    metrics=[
        disparity(AUC, "gap"),
        disparity(AUC, "worst"),
        Definition("equity_scaled_auc", "equity-scaled AUC", (AUC,), equity_scaled, True),
        disparity(BCE, "gap"),
        disparity(ECE, "gap"),
        disparity(OBSERVED_EXPECTED, "ratio", title="between-group observed/expected"),
        disparity(ACCURACY, "gap"),
        disparity(ACCURACY, "worst"),
        Definition(
            "equalized_odds_score",
            "equalized odds score",
            (TPR, TNR),
            gap,
            True,
            combine=one_minus_mean_of,
            splits_by_privilege=True,
        ),
        Definition(
            "equal_opportunity_difference", "equal opportunity difference", (TPR,), gap, False, signed_difference
        ),
        Definition(
            "false_positive_rate_difference", "false positive rate difference", (FPR,), gap, False, signed_difference
        ),
        Definition(
            "equalized_odds_difference",
            "equalized odds difference",
            (TPR, FPR),
            gap,
            False,
            combine=largest_of,
            splits_by_privilege=True,
        ),
        Definition("average_odds_difference", "average odds difference", (TPR, FPR), gap, False, signed_difference),
        Definition(
            "statistical_parity_difference",
            "statistical parity difference",
            (SELECTION_RATE,),
            gap,
            False,
            signed_difference,
        ),
        Definition("disparate_impact", "disparate impact", (SELECTION_RATE,), ratio, True, signed_ratio),
        pooled_value(THEIL_INDEX),
    ],
    context=[pooled_value(statistic) for statistic in (AUC, ACCURACY, BCE, ECE)],
    counts=[rates.Positives(), *rates.CONFUSION_COUNTS],
    by_group=[AUC, ACCURACY, BCE, ECE, TPR, FPR, TNR, SELECTION_RATE, F1, PRECISION, NPV, OBSERVED_EXPECTED],
    primary=[TPR, TNR, AUC, OBSERVED_EXPECTED],
    main=[AUC, TPR, TNR, PRECISION, NPV],
    others=[
        discrimination.AveragePrecision(),
        calibration.BrierScore(),
        FNR,
        BALANCED_ACCURACY,
        rates.NetBenefit(),
        THEIL_INDEX,
    ],
    aliases={"sensitivity": "tpr", "recall": "tpr", "specificity": "tnr", "ppv": "precision", "brier_score": "brier"},
)
UNLABELLED = replace(CLASSIFICATION.without("label"), primary=[SELECTION_RATE])

_OF_TOP_CLASS: dict[Statistic, Statistic] = {
    ACCURACY: top_class.TopAccuracy(),
    BALANCED_ACCURACY: top_class.BalancedTopAccuracy(),
}


def _of_several_classes(statistics: Iterable[Statistic]) -> tuple[Statistic, ...]:
    """Accuracy is then that of the top class, and not of each class against the rest."""
    return tuple(_OF_TOP_CLASS.get(statistic, statistic) for statistic in statistics)


def _for_several_classes(definition: Definition) -> Definition:
    return replace(definition, statistics=_of_several_classes(definition.statistics))


MULTICLASS = replace(
    CLASSIFICATION,
    metrics=list(map(_for_several_classes, CLASSIFICATION.metrics)),
    context=list(map(_for_several_classes, CLASSIFICATION.context)),
    by_group=_of_several_classes([AUC, ACCURACY, BALANCED_ACCURACY, *CLASSIFICATION.by_group[2:]]),
    primary=_of_several_classes([ACCURACY, TPR, AUC]),
    others=[statistic for statistic in CLASSIFICATION.others if statistic != BALANCED_ACCURACY],
    main=_of_several_classes([*CLASSIFICATION.main, BALANCED_ACCURACY]),
    adapted=_for_several_classes,
)
