"""The rows of `FairnessReport.calibration`. These need the samples."""

from collections.abc import Sequence

from torchfair._data.groups.attributes import Attribute
from torchfair._errors import with_article
from torchfair._stats.evaluation import Evaluation
from torchfair._stats.intervals.group_rows import group_rows
from torchfair._stats.results import IntervalOptions, Row
from torchfair._stats.samples import Samples
from torchfair._tasks.classification.catalog import OBSERVED_EXPECTED
from torchfair._tasks.classification.predictions import BinaryPredictions
from torchfair._tasks.classification.statistics import recalibration

_COEFFICIENTS = {"intercept": recalibration.intercept, "slope": recalibration.slope}


def why_no_calibration(evaluation: Evaluation, task: str) -> str | None:
    if not evaluation.cohort.attributes:
        return "there are no samples"
    samples = evaluation.cohort.parts[0]
    if not isinstance(samples, BinaryPredictions):
        return f"this is {with_article(task)} report"
    if samples.count is not None and not samples.settings.score_bins:
        return "these metrics keep only counts of decisions; add 'auc_gap' to metrics"
    return evaluation.unavailable(OBSERVED_EXPECTED, samples)


def calibration_rows(evaluation: Evaluation, options: IntervalOptions, only: Sequence[str] = ()) -> list[Row]:
    """Of all classes, unless `only` names some."""
    classes: list[tuple[str | None, Samples]] = [
        (name, evaluation.cohort.classes[name]) for name in only or evaluation.cohort.classes
    ]
    classes = classes or [(None, evaluation.cohort.parts[0])]
    fits = {
        (attribute.name, name): _fits(evaluation, samples, attribute, options.confidence)
        for attribute in evaluation.cohort.attributes
        for name, samples in classes
    }
    rows = []
    for ratio in group_rows(evaluation, [OBSERVED_EXPECTED], options, evaluation.cohort.attributes):
        if (ratio["attribute"], ratio["class"]) in fits:
            row = {name: cell for name, cell in ratio.items() if name != "n" and (name != "class" or cell is not None)}
            of_group = fits[ratio["attribute"], ratio["class"]].get(ratio["group"], {})
            rows += [row, *(row | {"statistic": name} | of_group.get(name, {}) for name in _COEFFICIENTS)]
    return rows


def _fits(evaluation: Evaluation, samples: Samples, attribute: Attribute, confidence: float) -> dict[str, Row]:
    """Each group's coefficients. One under `min_group_size` has none, for the same reason as it has no ratio."""
    grouped = evaluation.grouped(samples, attribute)
    return {
        name: {coefficient: _with_interval(fit(group), confidence) for coefficient, fit in _COEFFICIENTS.items()}
        for name, n, group in zip(attribute.groups, grouped.n, recalibration.of_each_group(grouped), strict=True)
        if n >= max(attribute.min_size, 1)
    }


def _with_interval(coefficient: recalibration.Coefficient, confidence: float) -> Row:
    from scipy.special import stdtrit

    half = float(stdtrit(coefficient.freedom, (1 + confidence) / 2)) * coefficient.error
    value = coefficient.value
    return {"value": value, "low": value - half, "high": value + half, "reason": coefficient.reason}
