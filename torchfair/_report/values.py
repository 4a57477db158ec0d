"""A report's values, without intervals, as the lists and dicts that its JSON holds. NaN is None there."""

from typing import Any

import numpy as np

from torchfair import __version__
from torchfair._data.groups.attributes import Attribute
from torchfair._data.values import looks_missing
from torchfair._errors import Message, listed, plural, undefined
from torchfair._report import glossary
from torchfair._report.analysis import Analysis
from torchfair._report.glossary import Entry
from torchfair._report.saved.formats import SCHEMA_VERSION, without_nan
from torchfair._stats.comparison import Definition, over_classes, pooled
from torchfair._stats.evaluation import Evaluation, what_is_compared
from torchfair._stats.results import Row
from torchfair._stats.samples import Samples
from torchfair._stats.statistic import Statistic
from torchfair._stats.variance.clusters import clusters_of


def report_values(analysis: Analysis, blank_because: str | None = None) -> Row:
    """`blank_because` takes the place of every message, for samples that could not be read."""
    cohort, contents = analysis.cohort, analysis.contents
    attributes, classes = cohort.attributes, list(cohort.classes)
    names = ["n", *(column.name for column in contents.columns)]
    overall = _rows(analysis, None, None)[0] if attributes else dict.fromkeys(names) | {"n": 0}
    of_task, notes = analysis.task.describe(analysis.evaluation, contents.statistics)
    metadata = without_nan(_metadata(analysis) | of_task)
    warnings = analysis.warnings()
    messages = warnings + _on_missing_values(attributes, metadata["missing"]) + notes
    messages += [each for each in cohort.messages if each.level == "note"]
    if blank_because is not None:
        messages = [undefined(blank_because)]
    entries = _glossary(analysis, metadata)
    return {
        "schema_version": SCHEMA_VERSION,
        "task": contents.task,
        "metrics": [definition.name for definition in contents.definitions],
        "statistics": names,
        "primary": [statistic.name for statistic in analysis.primary],
        "glossary": {name: vars(entry) for name, entry in entries.items()},
        "design": _design(analysis),
        "summary": [_metric_values(analysis, attribute, None) for attribute in attributes],
        "by_group": [row for attribute in attributes for row in _by_group(analysis, attribute, None)],
        "overall": overall,
        "class_summary": [_metric_values(analysis, attribute, name) for attribute in attributes for name in classes],
        "by_class": [row for attribute in attributes for row in _by_class(analysis, attribute)],
        "class_overall": [{"class": name} | _rows(analysis, None, name)[0] for name in classes],
        "findings": [
            _metric(analysis, attribute, definition, entries, metadata["options"])
            for attribute in attributes
            for definition in contents.metrics
        ],
        "messages": [message._asdict() for message in messages],
        "warnings": [message.text for message in messages if message.code != "reading"],
        "caveats": [message.text for message in warnings if message.code != "undefined"],
        "metadata": metadata,
    }


def _metadata(analysis: Analysis) -> Row:
    evaluation, cohort, missing = analysis.evaluation, analysis.cohort, {}
    if cohort.everyone is not None:
        total = int(evaluation.grouped(cohort.everyone, None).n[0])
        for attribute in cohort.attributes:
            missing[attribute.name] = total - int(evaluation.grouped(cohort.everyone, attribute).n.sum())
    metadata = {"version": __version__, **cohort.metadata, "options": evaluation.settings.chosen(), "missing": missing}
    if cohort.classes:
        metadata["classes"] = list(cohort.classes)
    return metadata


def _glossary(analysis: Analysis, metadata: Row) -> dict[str, Entry]:
    contents = analysis.contents
    main = [each for each in contents.main if each not in analysis.lacking] or contents.main
    return {
        each.name: glossary.entry(each, metadata, each in contents.counts, each in main) for each in contents.columns
    }


def _on_missing_values(attributes: list[Attribute], missing: dict[str, int]) -> list[Message]:
    messages = []
    for name, number in missing.items():
        if number:
            text = f"{name}: left out {plural(number, 'sample')} with a missing value."
            messages.append(Message("note", "missing_values", text))
    for attribute in attributes:
        if doubtful := list(filter(looks_missing, attribute.groups)):
            advice = f"If it marks a missing value, pass missing={doubtful!r}."
            text = f"{attribute.name}: {listed(doubtful)} is compared as a group. {advice}"
            messages.append(Message("note", "looks_missing", text))
    return messages


def _design(analysis: Analysis) -> Row:
    """What the methods paragraph and the tables must know of the samples."""
    cohort, subjects, weighted = analysis.cohort, None, False
    if cohort.everyone is not None:
        weighted = cohort.everyone.weight is not cohort.everyone.count
        if cohort.everyone.subjects is not None:
            subjects = int(np.count_nonzero(np.bincount(cohort.everyone.subjects)))
    unscored = [f"Left out {plural(int(each.marked.sum()), 'sample')} {each.whose}." for each in cohort.unscored]
    return {
        "has_whole": cohort.whole is not None or not cohort.classes,
        "subjects": subjects,
        "weighted": weighted,
        "primary_is_chosen": analysis.contents.primary_is_chosen,
        "unscored": unscored,
        "conventions": analysis.task.conventions(cohort),
    }


def _labels(class_name: str | None) -> Row:
    return {} if class_name is None else {"class": class_name}


def _metric_values(analysis: Analysis, attribute: Attribute, class_name: str | None) -> Row:
    samples = analysis.cohort.everyone if class_name is None else analysis.cohort.classes[class_name]
    assert samples is not None
    n = analysis.evaluation.grouped(samples, attribute).n
    sizes = {"n": int(n.sum()), "n_groups": int((n >= max(attribute.min_size, 1)).sum())}
    values = {each.name: analysis.result(attribute, each, class_name).value for each in analysis.contents.definitions}
    return {"attribute": attribute.name} | _labels(class_name) | sizes | without_nan(values)


def _by_class(analysis: Analysis, attribute: Attribute) -> list[Row]:
    each_class = [_by_group(analysis, attribute, name) for name in analysis.cohort.classes]
    return [row for of_one_group in zip(*each_class, strict=True) for row in of_one_group]


def _by_group(analysis: Analysis, attribute: Attribute, class_name: str | None) -> list[Row]:
    reasons, rows = _skipped(analysis, attribute, class_name), []
    for index, (group, row) in enumerate(zip(attribute.groups, _rows(analysis, attribute, class_name), strict=True)):
        if row["n"] < attribute.min_size:  # a small group's figures could identify its members
            row = dict.fromkeys(row) | {"n": row["n"]}
        labels = {"attribute": attribute.name, "group": group} | _labels(class_name)
        rows.append(labels | row | {"skipped": reasons.get(index)})
    return rows


def _rows(analysis: Analysis, attribute: Attribute | None, class_name: str | None) -> list[Row]:
    """Each group's columns, in one class or in all together. Without an attribute, all samples are one group."""
    evaluation, cohort, contents = analysis.evaluation, analysis.cohort, analysis.contents
    samples = (cohort.whole or cohort.everyone) if class_name is None else cohort.classes[class_name]
    assert samples is not None
    grouped = evaluation.grouped(samples, attribute)
    columns = {"n": grouped.n.tolist()}
    for column in contents.columns:
        if class_name is not None:
            values = evaluation.values(column, grouped)
        elif column in contents.counts:
            values = _total_over_classes(evaluation, column, attribute)
        else:
            values = evaluation.headline(column, attribute)
        columns[column.name] = values.tolist()
    for count in contents.counts:  # weighted ones need not be whole
        columns[count.name] = [int(each) if each.is_integer() else each for each in columns[count.name]]
    if samples.subjects is not None:
        columns["n_subjects"] = grouped.derived(clusters_of).patients.tolist()
    return without_nan([dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)])


def _total_over_classes(evaluation: Evaluation, count: Statistic, attribute: Attribute | None) -> np.ndarray:
    by_class = [evaluation.values(count, evaluation.grouped(each, attribute)) for each in evaluation.cohort.parts]
    return np.sum([each for each in by_class if not np.isnan(each).all()] or by_class, 0)


def _skipped(analysis: Analysis, attribute: Attribute, class_name: str | None) -> dict[int, str]:
    """What each group was left out of, and why."""
    classes = analysis.cohort.parts if class_name is None else [analysis.cohort.classes[class_name]]
    statistics = [each for each in analysis.contents.statistics if each.per_class and each not in analysis.lacking]
    found: dict[int, dict[str, dict[str, None]]] = {}
    for samples in classes:
        for statistic in statistics:
            for index, reason in analysis.evaluation.left_out(statistic, samples, attribute).items():
                found.setdefault(index, {}).setdefault(reason, {})[statistic.name] = None

    def phrase(reason: str, names: dict[str, None]) -> str:
        if len(classes) > 1:
            reason += " in some class"
        if len(names) < len(statistics):
            reason += f" (no {', '.join(names)})"
        return reason

    return {index: "; ".join(phrase(*each) for each in reasons.items()) for index, reasons in found.items()}


def _metric(
    analysis: Analysis, attribute: Attribute, definition: Definition, entries: dict[str, Entry], options: dict[str, Any]
) -> Row:
    """A metric's value, and the groups at its two ends."""
    evaluation, result = analysis.evaluation, analysis.result(attribute, definition)
    _, between, signed = what_is_compared(definition, attribute)
    class_name, samples = None, evaluation.whole_of(definition)
    if samples is None and result.reason is None:
        class_name = _worst_class(analysis, attribute, definition)
        samples = analysis.cohort.classes[class_name]
    extremes = []
    if samples is not None and result.reason is None and definition.comparison is not pooled:
        extremes = [_extremes(evaluation, statistic, samples, between) for statistic in definition.statistics]
    return {
        "attribute": attribute.name,
        "metric": definition.name,
        "title": definition.title,
        **glossary.of_metric(definition, signed, options),
        **without_nan({"value": result.value, "size": result.size}),
        "higher_is_better": definition.higher_is_better,
        "signed": signed,
        "splits_by_privilege": between is not attribute,
        "reason": result.reason,
        "uninformative": result.uninformative,
        "class": class_name,
        **glossary.behind(extremes, entries),
    }


def _worst_class(analysis: Analysis, attribute: Attribute, definition: Definition) -> str:
    sizes = {name: analysis.result(attribute, definition, name).size for name in analysis.cohort.classes}
    sizes = {name: size for name, size in sizes.items() if not np.isnan(size)}
    worst = over_classes(list(sizes.values()), "worst", definition.higher_is_better)
    return next(name for name, size in sizes.items() if size == worst)


def _extremes(evaluation: Evaluation, statistic: Statistic, samples: Samples, attribute: Attribute) -> Row:
    grouped = evaluation.grouped(samples, attribute)
    values = evaluation.values(statistic, grouped)
    compared = evaluation.compared(statistic, samples, attribute).nonzero()[0]
    order = compared[values[compared].argsort(kind="stable")]
    if statistic.higher_is_better is False:
        order = order[::-1]
    ends = {
        end: {"group": attribute.groups[index], "value": float(values[index]), "n": int(grouped.n[index])}
        for end, index in (("worst", order[0]), ("best", order[-1]))
    }
    return {"statistic": statistic.name, "title": statistic.title, **ends}
