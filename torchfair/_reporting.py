"""The steps that report metrics and `evaluate` share."""

from collections.abc import Mapping
from typing import Any

from torchfair._analysis import Analysis
from torchfair._outcome import announce
from torchfair._report.build import ReportBuilder
from torchfair._report.contents import Contents
from torchfair._report.report import FairnessReport
from torchfair._tasks import Classification, Segmentation, Task


def report_task(contents: Contents, options: Mapping[str, Any]) -> Task:
    if contents.task == "segmentation":
        return Segmentation(options)
    return Classification(options, contents.definitions, contents.needs_labels)


def make_report(analysis: Analysis, contents: Contents) -> FairnessReport:
    builder = ReportBuilder(analysis, contents)
    if analysis.settings.undefined == "raise":
        announce(builder.undefined(), [], "raise")
    return FairnessReport(builder.data(), builder)
