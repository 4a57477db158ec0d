"""The steps that report metrics and `evaluate` share."""

from collections.abc import Mapping
from typing import Any

from torchfair._classification.task import Classification
from torchfair._core.evaluation import Evaluation
from torchfair._core.outcome import announce
from torchfair._core.task import Task
from torchfair._report.build import ReportBuilder
from torchfair._report.contents import Contents
from torchfair._report.report import FairnessReport
from torchfair._segmentation.task import Segmentation


def report_task(contents: Contents, options: Mapping[str, Any]) -> Task:
    if contents.task == "segmentation":
        return Segmentation(options)
    return Classification(options, contents.definitions, contents.needs_labels)


def make_report(evaluation: Evaluation, contents: Contents) -> FairnessReport:
    builder = ReportBuilder(evaluation, contents)
    if evaluation.settings.undefined == "raise":
        announce(builder.undefined(), [], "raise")
    return FairnessReport(builder.data(), builder)
