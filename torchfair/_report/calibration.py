"""The rows of `FairnessReport.calibration`. These need the samples."""

import numpy as np

from torchfair._data.groups.attributes import Attribute
from torchfair._report.build import ReportBuilder, Row
from torchfair._report.further_intervals import estimates
from torchfair._stats.evaluation import Evaluation
from torchfair._stats.limits import normal_quantile, student
from torchfair._stats.results import IntervalOptions
from torchfair._stats.samples import Samples
from torchfair._tasks.classification import recalibration
from torchfair._tasks.classification.catalog import OBSERVED_EXPECTED
from torchfair._tasks.classification.predictions import BinaryPredictions

_COEFFICIENTS = {"intercept": recalibration.intercept, "slope": recalibration.slope}


def why_no_scores(source: ReportBuilder, columns: tuple[str, ...]) -> str | None:
    """Why each sample's entry in these columns of a classifier cannot be had."""
    if not source.cohort.attributes:
        return "there are no samples"
    samples = source.evaluation.parts[0]
    if not isinstance(samples, BinaryPredictions):
        return f"this is a {source.contents.task} report"
    for column in columns:
        if reason := samples.lacks(column):
            return reason
    if samples.reading == "decision":
        return "preds holds decisions"
    if samples.count is not None and not samples.settings.score_bins:
        return "these metrics keep only counts of decisions; add 'auc_gap' to metrics"
    return None


def calibration_rows(source: ReportBuilder, options: IntervalOptions) -> list[Row]:
    if reason := why_no_scores(source, OBSERVED_EXPECTED.columns):
        raise ValueError(f"calibration() needs a classifier's probabilities and labels, but {reason}.")
    parts = [({"class": name}, samples) for name, samples in source.cohort.classes.items()]
    parts = parts or [({}, source.evaluation.parts[0])]
    rows = []
    for attribute in source.cohort.attributes:
        by_class = [(place, _of_groups(source.evaluation, samples, attribute, options)) for place, samples in parts]
        for index, group in enumerate(attribute.groups):
            rows += [
                {"attribute": attribute.name, "group": group} | place | {"statistic": name} | cells
                for place, of_groups in by_class
                for name, cells in of_groups[index].items()
            ]
    return rows


def _of_groups(
    evaluation: Evaluation, samples: Samples, attribute: Attribute, options: IntervalOptions
) -> list[dict[str, Row]]:
    grouped = evaluation.grouped(samples, attribute)
    ratios = estimates(evaluation, OBSERVED_EXPECTED, samples, attribute, options)
    found = []
    for ratio, n, group in zip(ratios, grouped.n, recalibration.of_each_group(grouped), strict=True):
        cells = {OBSERVED_EXPECTED.name: ratio}
        for name, fit in _COEFFICIENTS.items():
            if n < max(attribute.min_size, 1):  # withheld, for the same reason as the ratio
                cells[name] = ratio
            else:
                cells[name] = _with_interval(fit(group), options.confidence)
        found.append(cells)
    return found


def _with_interval(coefficient: recalibration.Coefficient, confidence: float) -> Row:
    quantile = student(normal_quantile((1 - confidence) / 2), np.array(1 / coefficient.freedom))
    value, half = coefficient.value, float(quantile) * coefficient.error
    return {"value": value, "low": value - half, "high": value + half, "reason": coefficient.reason}
