"""An `Evaluation` -> the aggregates that a report holds, as plain lists and dicts."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, final

import numpy as np

from torchfair import __version__
from torchfair._data.groups.attributes import Attribute
from torchfair._data.values import looks_missing
from torchfair._errors import Message, counted, listed, undefined
from torchfair._report import glossary
from torchfair._report.contents import Contents
from torchfair._stats.comparison import Definition, over_classes, pooled
from torchfair._stats.evaluation import Evaluation, Result, what_is_compared
from torchfair._stats.samples import Grouped, Samples
from torchfair._stats.statistic import Statistic
from torchfair._tasks.task import Task

SCHEMA_VERSION = 2
_OPTIONAL_COLUMNS = ("probability", "rank")  # a model that gives only decisions or ranks is judged without them

Row = dict[str, Any]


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
        # With average=None a verdict still needs one number, which must not hide a class.
        self.headline_average: str = getattr(evaluation.settings, "average", "macro") or "worst"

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
    def _lacking(self) -> list[Statistic]:
        """The statistics that this kind of output cannot have, such as the AUC of decisions."""
        if not self.cohort.attributes:
            return []
        samples = self.cohort.parts[0]
        return [
            statistic
            for statistic in self.contents.statistics
            if any(samples.lacks(column) for column in statistic.columns if column in _OPTIONAL_COLUMNS)
        ]

    @cached_property
    def primary(self) -> list[Statistic]:
        if self.contents.primary_is_chosen:
            return self.contents.primary
        return [each for each in self.contents.primary if each not in self._lacking] or self.contents.primary

    @cached_property
    def _glossary(self) -> dict[str, glossary.Entry]:
        contents, metadata = self.contents, self.cohort.metadata | {"options": self._options}
        entries = {each.name: glossary.entry(each, each in contents.counts, metadata) for each in contents.columns}
        main = glossary.main_names(entries, _names(self.primary), _names(self._lacking))
        return {name: replace(entry, is_main=name in main) for name, entry in entries.items()}

    def scalars(self) -> dict[str, float]:
        """The summary, keyed "<attribute>/<metric>" or "<attribute>/<class>/<metric>"."""
        attributes = {attribute.name: attribute for attribute in self.cohort.attributes}
        return {
            "/".join([name, *of_class, definition.name]): self._result(attributes[name], of_class, definition).value
            for name, *of_class in key_places(self.task, list(attributes), list(self.cohort.classes))
            for definition in self.contents.definitions
        }

    def _result(self, attribute: Attribute, of_class: Sequence[str], definition: Definition) -> Result:
        """A metric of all classes at once, such as the gap in top-1 accuracy, is the same in each."""
        if of_class and all(statistic.per_class for statistic in definition.statistics):
            return self.evaluation.compare(definition, self.cohort.classes[of_class[0]], attribute)
        return self.results[attribute, definition]

    def _why_undefined(self) -> list[str]:
        """A sentence for each reason that leaves a metric undefined."""
        if not self.cohort.attributes:
            return ["Every metric is undefined: there are no samples."]
        names: dict[tuple[str, str], list[str]] = {}
        for (attribute, definition), result in self.results.items():
            if result.reason and not self._is_beside_the_point(definition):
                names.setdefault((attribute.name, result.reason), []).append(definition.name)
        return [f"{attribute}: {_are(metrics)} undefined: {reason}." for (attribute, reason), metrics in names.items()]

    def _is_beside_the_point(self, definition: Definition) -> bool:
        """Whether nobody asked for it, and it needs outputs that this kind of model does not give."""
        is_usual = self.cohort.metadata.get("score_type") == "decision" or not self.task.needs_probabilities
        if self.contents.metrics_are_chosen or not is_usual:
            return False
        return any(statistic in self._lacking for statistic in definition.statistics)

    def warnings(self) -> list[Message]:
        """What is undefined, and then what could make a value misleading."""
        of_results = (each.about(of.name) for (of, _), result in self.results.items() for each in result.messages)
        of_samples = (each for each in self.cohort.messages if each.level == "warning")
        return [*map(undefined, self._why_undefined()), *of_samples, *dict.fromkeys(of_results)]

    def data(self, blank_because: str | None = None) -> dict[str, Any]:
        """`blank_because` takes the place of every message, for samples that could not be read."""
        attributes, classes = self.cohort.attributes, list(self.cohort.classes)
        names = ["n", *_names(self.contents.columns)]
        overall = dict.fromkeys(names) | {"n": 0}
        if attributes:
            (overall,) = _as_rows(self._headline_columns(None))
        metadata, notes = self.task.describe(self.evaluation, self.contents.statistics)
        warnings = self.warnings()
        messages = warnings + self._on_missing_values() + notes
        messages += [each for each in self.cohort.messages if each.level == "note"]
        if blank_because is not None:
            messages = [undefined(blank_because)]
        return {
            "schema_version": SCHEMA_VERSION,
            "task": self.contents.task,
            "metrics": [definition.name for definition in self.contents.definitions],
            "statistics": names,
            "primary": _names(self.primary),
            "glossary": {name: vars(entry) for name, entry in self._glossary.items()},
            "design": self._design(),
            "summary": [self._summary(attribute) for attribute in attributes],
            "by_group": [row for attribute in attributes for row in self._by_group(attribute)],
            "overall": overall,
            "class_summary": [self._summary(attribute, name) for attribute in attributes for name in classes],
            "by_class": [row for attribute in attributes for row in self._by_class(attribute)],
            "class_overall": [self._class_overall(name) for name in classes],
            "findings": [self._metric(attribute, d) for attribute in attributes for d in self.contents.metrics],
            "messages": [message._asdict() for message in messages],
            "warnings": [message.text for message in messages if message.code != "reading"],
            "caveats": [message.text for message in warnings if message.code != "undefined"],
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
            "primary_is_chosen": self.contents.primary_is_chosen,
            "unscored": unscored,
            "conventions": self.task.conventions(cohort),
        }

    def _class_overall(self, name: str) -> Row:
        (row,) = _as_rows(self._columns(self.cohort.classes[name], None))
        return {"class": name} | row

    def _summary(self, attribute: Attribute, *of_class: str) -> Row:
        samples = self.cohort.classes[of_class[0]] if of_class else self.cohort.everyone
        assert samples is not None
        n = self.evaluation.grouped(samples, attribute).n
        row: Row = dict(zip(("attribute", "class"), (attribute.name, *of_class), strict=False))
        row |= {"n": int(n.sum()), "n_groups": int((n >= max(attribute.min_size, 1)).sum())}
        return row | {each.name: self._result(attribute, of_class, each).value for each in self.contents.definitions}

    def _columns(self, samples: Samples, attribute: Attribute | None) -> dict[str, list[Any]]:
        grouped = self.evaluation.grouped(samples, attribute)
        columns = {column: self.evaluation.values(column, grouped) for column in self.contents.columns}
        return self._as_lists(grouped, columns)

    def _headline_columns(self, attribute: Attribute | None) -> dict[str, list[Any]]:
        """Over classes, counts add up and statistics are averaged."""
        evaluation, columns = self.evaluation, {}
        for column in self.contents.columns:
            if column in self.contents.counts:
                by_class = [evaluation.values(column, evaluation.grouped(each, attribute)) for each in evaluation.parts]
                columns[column] = np.sum([each for each in by_class if not np.isnan(each).all()] or by_class, 0)
            else:
                columns[column] = evaluation.headline(column, attribute)
        samples = self.cohort.whole or self.cohort.everyone
        assert samples is not None
        return self._as_lists(evaluation.grouped(samples, attribute), columns)

    def _as_lists(self, grouped: Grouped, columns: dict[Statistic, np.ndarray]) -> dict[str, list[Any]]:
        lists = {"n": grouped.n.tolist()} | {column.name: values.tolist() for column, values in columns.items()}
        for count in self.contents.counts:
            lists[count.name] = list(map(_whole_if_possible, lists[count.name]))
        if (subjects := grouped.samples.subjects) is not None:
            pairs = np.unique(subjects * (grouped.size + 1) + grouped.codes)
            with_ungrouped = np.bincount(pairs % (grouped.size + 1), minlength=grouped.size + 1)
            lists["n_subjects"] = with_ungrouped[:-1].tolist()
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
        statistics = [each for each in self.contents.statistics if each.per_class and each not in self._lacking]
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

    def _metric(self, attribute: Attribute, definition: Definition) -> Row:
        """A metric's value, and the groups at its two ends."""
        result = self.results[attribute, definition]
        _, between, signed = what_is_compared(definition, attribute)
        class_name, samples = None, self.evaluation.whole_of(definition)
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
            **glossary.of_metric(definition, signed, self._options),
            "value": result.value,
            "size": result.size,
            "higher_is_better": definition.higher_is_better,
            "signed": signed,
            "of_sides": between is not attribute,
            "reason": result.reason,
            "uninformative": result.uninformative,
            "class": class_name,
            **glossary.behind(extremes, self._glossary),
        }

    def _worst_class(self, attribute: Attribute, definition: Definition) -> str:
        sizes = {name: self._result(attribute, [name], definition).size for name in self.cohort.classes}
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

    def _on_missing_values(self) -> list[Message]:
        messages = [
            Message("note", "missing_values", f"{name}: left out {counted(number, 'sample')} with a missing value.")
            for name, number in self._missing.items()
            if number
        ]
        for attribute in self.cohort.attributes:
            if doubtful := list(filter(looks_missing, attribute.groups)):
                advice = f"If it marks a missing value, pass missing={doubtful!r}."
                text = f"{attribute.name}: {listed(doubtful)} is compared as a group. {advice}"
                messages.append(Message("note", "looks_missing", text))
        return messages

    def _metadata(self) -> Row:
        metadata = {"version": __version__, **self.cohort.metadata}
        metadata |= {"options": self._options, "missing": self._missing}
        if self.cohort.classes:
            metadata["classes"] = list(self.cohort.classes)
        return metadata


def _names(statistics: list[Statistic]) -> list[str]:
    return [statistic.name for statistic in statistics]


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
