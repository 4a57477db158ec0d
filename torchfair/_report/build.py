"""An `Evaluation` -> the aggregates that a report holds, as plain lists and dicts."""

from functools import cached_property
from typing import Any, final

import numpy as np

from torchfair import __version__
from torchfair._data.groups.attributes import Attribute
from torchfair._data.values import looks_missing
from torchfair._errors import counted, listed
from torchfair._report import glossary
from torchfair._report.contents import Contents
from torchfair._stats.comparison import Definition, over_classes, pooled
from torchfair._stats.evaluation import Evaluation, Result, what_is_compared
from torchfair._stats.samples import Samples
from torchfair._stats.statistic import Statistic
from torchfair._tasks.task import Task

SCHEMA_VERSION = 1

Row = dict[str, Any]
ByMetric = dict[tuple[str, str], Row]  # by (attribute, metric)


def key_places(task: Task, attributes: list[str], classes: list[str]) -> list[tuple[str, ...]]:
    """What the keys of `compute` start with: an attribute, or an attribute and a class."""
    headlines = [(attribute,) for attribute in attributes]
    of_classes = [(attribute, name) for attribute in attributes for name in classes]
    if classes and getattr(task.settings, "average", "macro") is None:
        return [*of_classes]
    if len(classes) > 1 and task.shows_each_class:
        return [*headlines, *of_classes]
    return [*headlines]


@final
class ReportBuilder:
    def __init__(self, evaluation: Evaluation, contents: Contents, task: Task) -> None:
        self.evaluation, self.cohort, self.contents, self.task = evaluation, evaluation.cohort, contents, task
        self.average: str | None = getattr(evaluation.settings, "average", "macro")
        self.headline_average = self.average or "worst"  # a verdict needs one number, and must not hide a class

    @cached_property
    def results(self) -> dict[tuple[Attribute, Definition], Result]:
        averages = dict.fromkeys(self.contents.definitions, "macro")
        averages |= dict.fromkeys(self.contents.metrics, self.headline_average)
        return {
            (attribute, definition): self.evaluation.measure(definition, attribute, average)
            for attribute in self.cohort.attributes
            for definition, average in averages.items()
        }

    @cached_property
    def class_results(self) -> dict[tuple[Attribute, str, Definition], Result]:
        return {
            (attribute, name, definition): self.evaluation.compare(definition, samples, attribute)
            for attribute in self.cohort.attributes
            for name, samples in self.cohort.classes.items()
            for definition in self.contents.definitions
        }

    def scalars(self) -> dict[str, float]:
        """The summary, keyed "<attribute>/<metric>" or "<attribute>/<class>/<metric>"."""
        attributes = {attribute.name: attribute for attribute in self.cohort.attributes}
        return {
            "/".join([name, *of_class, definition.name]): self._result(attributes[name], of_class, definition).value
            for name, *of_class in key_places(self.task, list(attributes), list(self.cohort.classes))
            for definition in self.contents.definitions
        }

    def _result(self, attribute: Attribute, of_class: list[str], definition: Definition) -> Result:
        if of_class:
            return self.class_results[attribute, of_class[0], definition]
        return self.results[attribute, definition]

    def undefined(self) -> list[str]:
        """A sentence for each reason that leaves a metric undefined."""
        if not self.cohort.attributes:
            return ["Every metric is undefined: there are no samples."]
        names: dict[tuple[str, str], list[str]] = {}
        for (attribute, definition), result in self.results.items():
            if result.reason:
                names.setdefault((attribute.name, result.reason), []).append(definition.name)
        return [f"{attribute}: {_are(metrics)} undefined: {reason}." for (attribute, reason), metrics in names.items()]

    def caveats(self) -> list[str]:
        """The warnings that can make a defined value misleading."""
        found = (
            f"{attribute.name}: {caveat}"
            for (attribute, _), result in self.results.items()
            for caveat in result.caveats
        )
        return [*self.cohort.warnings, *dict.fromkeys(found)]

    def data(self) -> dict[str, Any]:
        attributes, classes = self.cohort.attributes, list(self.cohort.classes)
        names = ["n", *(column.name for column in self.contents.columns)]
        overall = dict.fromkeys(names) | {"n": 0}
        if attributes:
            (overall,) = _as_rows(self._headline_columns(None))
        metadata, notes = self.task.describe(self.evaluation, self.contents.statistics)
        warnings = [*self.undefined(), *self.caveats(), *self._notes(), *notes]
        entries = glossary.entries(self.contents.columns, self.contents.counts, self._options)
        return {
            "schema_version": SCHEMA_VERSION,
            "task": self.contents.task,
            "metrics": [definition.name for definition in self.contents.definitions],
            "statistics": names,
            "glossary": {name: vars(entry) for name, entry in entries.items()},
            "design": self._design() | {"first_note": len(warnings)},
            "summary": [self._summary(attribute) for attribute in attributes],
            "by_group": [row for attribute in attributes for row in self._by_group(attribute)],
            "overall": overall,
            "class_summary": [self._class_summary(attribute, name) for attribute in attributes for name in classes],
            "by_class": [row for attribute in attributes for row in self._by_class(attribute)],
            "class_overall": [self._class_overall(name) for name in classes],
            "findings": [self._finding(attribute, d) for attribute in attributes for d in self.contents.metrics],
            "warnings": [*warnings, *(each.text for each in self.cohort.messages if each.level == "note")],
            "caveats": self.caveats(),
            "metadata": self._metadata() | metadata,
        }

    @cached_property
    def _options(self) -> Row:
        return self.evaluation.settings.chosen()

    def _design(self) -> Row:
        """What the methods paragraph and the tables must know of the samples."""
        cohort, subjects, weighted = self.cohort, None, False
        if cohort.everyone is not None:
            weighted = cohort.everyone.weight is not cohort.everyone.count
            if cohort.everyone.subjects is not None:
                subjects = int(np.count_nonzero(np.bincount(cohort.everyone.subjects)))
        unscored = [f"Left out {counted(int(each.marked.sum()), 'sample')} {each.whose}." for each in cohort.unscored]
        return {
            "has_whole": cohort.whole is not None or not cohort.classes,
            "subjects": subjects,
            "weighted": weighted,
            "unscored": unscored,
            "conventions": self.task.conventions(cohort),
        }

    def _class_overall(self, name: str) -> Row:
        (row,) = _as_rows(self._columns(self.cohort.classes[name], None))
        return {"class": name} | row

    def _summary(self, attribute: Attribute) -> Row:
        assert self.cohort.everyone is not None
        values = {
            definition.name: self.results[attribute, definition].value for definition in self.contents.definitions
        }
        return {"attribute": attribute.name} | self._sizes(self.cohort.everyone, attribute) | values

    def _class_summary(self, attribute: Attribute, name: str) -> Row:
        values = {each.name: self.class_results[attribute, name, each].value for each in self.contents.definitions}
        return {"attribute": attribute.name, "class": name} | self._sizes(self.cohort.classes[name], attribute) | values

    def _sizes(self, samples: Samples, attribute: Attribute) -> Row:
        n = self.evaluation.grouped(samples, attribute).n
        return {"n": int(n.sum()), "n_groups": int((n >= max(attribute.min_size, 1)).sum())}

    def _columns(self, samples: Samples, attribute: Attribute | None) -> dict[str, list[Any]]:
        grouped = self.evaluation.grouped(samples, attribute)
        columns = {column: self.evaluation.values(column, grouped) for column in self.contents.columns}
        return self._as_lists(grouped.n, columns)

    def _headline_columns(self, attribute: Attribute | None) -> dict[str, list[Any]]:
        """Over classes, counts add up and statistics are averaged: over the same classes for every group."""
        evaluation = self.evaluation
        if self.cohort.whole is not None:
            return self._columns(self.cohort.whole, attribute)
        columns = {}
        for column in self.contents.columns:
            by_class = np.array(
                [evaluation.values(column, evaluation.grouped(part, attribute)) for part in evaluation.parts]
            )
            known = ~np.isnan(by_class).all(1)
            if known.any():
                by_class = by_class[known]
            if column in self.contents.counts:
                columns[column] = by_class.sum(0)
            else:
                columns[column] = over_classes(by_class, "macro", column.higher_is_better)
        assert self.cohort.everyone is not None
        return self._as_lists(evaluation.grouped(self.cohort.everyone, attribute).n, columns)

    def _as_lists(self, n: np.ndarray, columns: dict[Statistic, np.ndarray]) -> dict[str, list[Any]]:
        lists = {"n": n.tolist()} | {column.name: values.tolist() for column, values in columns.items()}
        for count in self.contents.counts:
            lists[count.name] = list(map(_whole_if_possible, lists[count.name]))
        return lists

    def _by_group(self, attribute: Attribute) -> list[Row]:
        return self._group_rows(attribute, {}, self._headline_columns(attribute), self.evaluation.parts)

    def _by_class(self, attribute: Attribute) -> list[Row]:
        each_class = [
            self._group_rows(attribute, {"class": name}, self._columns(samples, attribute), [samples])
            for name, samples in self.cohort.classes.items()
        ]
        return [row for of_one_group in zip(*each_class, strict=True) for row in of_one_group]

    def _group_rows(
        self, attribute: Attribute, place: Row, columns: dict[str, list[Any]], parts: list[Samples]
    ) -> list[Row]:
        reasons, rows = self._skipped(parts, attribute), []
        for index, (group, row) in enumerate(zip(attribute.groups, _as_rows(columns), strict=True)):
            if row["n"] < attribute.min_size:  # a small group's figures could identify its members
                row = dict.fromkeys(row, np.nan) | {"n": row["n"]}
            rows.append({"attribute": attribute.name, "group": group} | place | row | {"skipped": reasons.get(index)})
        return rows

    def _skipped(self, parts: list[Samples], attribute: Attribute) -> dict[int, str]:
        """What each group was left out of, and why."""
        statistics = self.contents.statistics
        found: dict[int, dict[str, dict[str, None]]] = {}
        for samples in parts:
            for statistic in statistics:
                for index, reason in self.evaluation.left_out(statistic, samples, attribute).items():
                    found.setdefault(index, {}).setdefault(reason, {})[statistic.name] = None

        def phrase(reason: str, names: dict[str, None]) -> str:
            if len(parts) > 1:
                reason += " in some class"
            if len(names) < len(statistics):
                reason += f" (no {', '.join(names)})"
            return reason

        return {index: "; ".join(phrase(*each) for each in reasons.items()) for index, reasons in found.items()}

    def _finding(self, attribute: Attribute, definition: Definition) -> Row:
        """What verdicts and sentences are made of, so that a reloaded report has them too."""
        result = self.results[attribute, definition]
        _, between, signed = what_is_compared(definition, attribute)
        class_name, samples = None, self.cohort.whole
        if samples is None and result.reason is None:
            class_name = self._worst_class(attribute, definition)
            samples = self.cohort.classes[class_name]
        extremes = []
        if samples is not None and result.reason is None and definition.comparison is not pooled:
            extremes = [self._extremes(statistic, samples, between) for statistic in definition.statistics]
        return {
            "attribute": attribute.name,
            "metric": definition.name,
            "title": definition.title,
            "description": glossary.meaning(definition, signed, self._options),
            "is_brief": glossary.is_brief(definition),
            "value": result.value,
            "size": result.size,
            "higher_is_better": definition.higher_is_better,
            "signed": signed,
            "reason": result.reason,
            "uninformative": result.uninformative,
            "class": class_name,
            "extremes": extremes,
        }

    def _worst_class(self, attribute: Attribute, definition: Definition) -> str:
        sizes = {name: self.class_results[attribute, name, definition].size for name in self.cohort.classes}
        sizes = {name: size for name, size in sizes.items() if not np.isnan(size)}
        worst = over_classes(list(sizes.values()), "worst", definition.higher_is_better)
        return next(name for name, size in sizes.items() if size == worst)

    def _extremes(self, statistic: Statistic, samples: Samples, attribute: Attribute) -> Row:
        grouped = self.evaluation.grouped(samples, attribute)
        values = self.evaluation.values(statistic, grouped)
        compared = self.evaluation.compared(statistic, samples, attribute).nonzero()[0]
        order = compared[values[compared].argsort(kind="stable")]
        if statistic.higher_is_better is False:
            order = order[::-1]
        ends = {
            end: {"group": attribute.groups[index], "value": float(values[index]), "n": int(grouped.n[index])}
            for end, index in (("worst", order[0]), ("best", order[-1]))
        }
        return {"statistic": statistic.name, "title": statistic.title, **ends}

    @cached_property
    def _missing(self) -> dict[str, int]:
        """For each attribute, how many samples have no value."""
        everyone = self.cohort.everyone
        if everyone is None:
            return {}
        total = int(self.evaluation.grouped(everyone, None).n[0])
        return {a.name: total - int(self.evaluation.grouped(everyone, a).n.sum()) for a in self.cohort.attributes}

    def _notes(self) -> list[str]:
        notes = [
            f"{name}: left out {counted(number, 'sample')} with a missing value."
            for name, number in self._missing.items()
            if number
        ]
        for attribute in self.cohort.attributes:
            if doubtful := list(filter(looks_missing, attribute.groups)):
                notes.append(
                    f"{attribute.name}: {listed(doubtful)} is compared as a group. "
                    f"If it marks a missing value, pass missing={doubtful!r}."
                )
        return notes

    def _metadata(self) -> Row:
        metadata = {"version": __version__, **self.cohort.metadata}
        metadata |= {"options": self._options, "missing": self._missing}
        if self.cohort.classes:
            metadata["classes"] = list(self.cohort.classes)
        return metadata


def _are(names: list[str]) -> str:
    if len(names) == 1:
        return f"{names[0]} is"
    return f"{', '.join(names)} are"


def _as_rows(columns: dict[str, list[Any]]) -> list[Row]:
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def _whole_if_possible(count: float) -> float:
    """Weighted counts need not be."""
    if count.is_integer():
        return int(count)
    return count
