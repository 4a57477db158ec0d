"""What the verdicts of a report with several labels or organs rest on. It needs the samples, and is saved."""

from dataclasses import replace

from torchfair._report.build import ReportBuilder, Row
from torchfair._report.intervals import class_rows
from torchfair._stats.results import IntervalOptions

_ENDS = ("low", "high", "size_low", "size_high")


def class_check_rows(source: ReportBuilder, plan: IntervalOptions) -> list[Row]:
    """For each attribute, class and metric: the class's own interval, and a `joint` one that allows for all classes.

    The joint one shares the error rate among the classes (Bonferroni), since any of them could look unfair by luck.
    """
    error = (1 - plan.confidence) / len(source.cohort.classes)
    own_rows, joint_rows = (
        class_rows(source, options, with_test=False) for options in (plan, replace(plan, confidence=1 - error))
    )
    results = {
        (attribute.name, name, definition.name): result
        for (attribute, name, definition), result in source.class_results.items()
    }
    rows = []
    for own, joint in zip(own_rows, joint_rows, strict=True):
        result = results[own["attribute"], own["class"], own["metric"]]
        row = {name: own[name] for name in ("attribute", "class", "metric", "value", *_ENDS, "reason")}
        row |= {"size": result.size, "uninformative": result.uninformative}
        rows.append(row | {"joint": {end: joint[end] for end in _ENDS}})
    return rows
