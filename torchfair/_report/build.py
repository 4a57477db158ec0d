"""An `Evaluation` -> the aggregates that a report holds, as plain lists and dicts."""

import re
from dataclasses import replace
from functools import cached_property
from typing import Any, final

import numpy as np

from torchfair._classification.predictions import NEEDS_LOGIT
from torchfair._core.comparison import Definition, pooled
from torchfair._core.evaluation import Evaluation, Result
from torchfair._core.samples import Attribute, Samples, Scores, Values
from torchfair._core.statistic import STATISTICS, Statistic
from torchfair._errors import counted, listed
from torchfair._groups.attributes import MAX_UNDECLARED_NUMBERS
from torchfair._options import WITH_LABELS, WITHOUT_LABELS
from torchfair._report.contents import Contents
from torchfair._table.values import as_number, identity

SCHEMA_VERSION = 1
COUNT_COLUMNS = ("n", "tp", "fp", "fn", "tn", "n_empty")
_LOOKS_MISSING = re.compile(
    r"[?.-]+|#?n[/.]?a\.?|<na>|nan|none|null|missing|unk(nown)?|not (known|recorded|reported|available)|declined"
)

Row = dict[str, Any]
ByMetric = dict[tuple[str, str], Row]  # by (attribute, metric)


@final
class ReportBuilder:
    def __init__(self, evaluation: Evaluation, contents: Contents) -> None:
        unlabelled = any(isinstance(part, Scores) and part.label is None for part in evaluation.parts)
        self.evaluation, self.cohort = evaluation, evaluation.cohort
        self.contents = contents.without_labels() if unlabelled else contents
        self.average: str | None = getattr(evaluation.settings, "average", "macro")
        self.headline_average = self.average or "worst"  # a verdict needs one number, and must not hide a class

    @cached_property
    def results(self) -> dict[tuple[Attribute, Definition], Result]:
        return {
            (attribute, definition): self.evaluation.measure(
                definition, attribute, self.headline_average if definition in self.contents.metrics else "macro"
            )
            for attribute in self.cohort.attributes
            for definition in self.contents.definitions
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
        """The summary, keyed "<attribute>/<metric>"; with average=None, "<attribute>/<class>/<metric>"."""
        if self.average is None and self.cohort.whole is None:
            return {f"{a.name}/{name}/{d.name}": result.value for (a, name, d), result in self.class_results.items()}
        return {f"{attribute.name}/{d.name}": result.value for (attribute, d), result in self.results.items()}

    def undefined(self) -> list[str]:
        """A sentence for each reason that leaves a metric undefined."""
        if not self.cohort.attributes:
            return ["Every metric is undefined: there are no samples."]
        names: dict[tuple[str, str], list[str]] = {}
        for (attribute, definition), result in self.results.items():
            if result.reason:
                names.setdefault((attribute.name, result.reason), []).append(definition.name)
        return [
            f"{attribute}: {', '.join(metrics)} {'is' if len(metrics) == 1 else 'are'} undefined: {reason}."
            for (attribute, reason), metrics in names.items()
        ]

    def caveats(self) -> list[str]:
        found = (
            f"{attribute.name}: {caveat}"
            for (attribute, _), result in self.results.items()
            for caveat in result.caveats
        )
        return [*self.cohort.alerts, *dict.fromkeys(found)]

    def data(self) -> dict[str, Any]:
        attributes, classes = self.cohort.attributes, self.cohort.classes
        return {
            "schema_version": SCHEMA_VERSION,
            "task": self.contents.task,
            "metrics": [definition.name for definition in self.contents.definitions],
            "statistics": self._column_names(),
            "summary": [
                self._sizes(self.cohort.everyone, attribute)
                | {d.name: self.results[attribute, d].value for d in self.contents.definitions}
                for attribute in attributes
            ],
            "by_group": [row for attribute in attributes for row in self._group_rows(None, attribute)],
            "overall": self._group_rows(None, None)[0]
            if attributes
            else dict.fromkeys(self._column_names()) | {"n": 0},
            "class_summary": [
                self._sizes(samples, attribute, name)
                | {d.name: self.class_results[attribute, name, d].value for d in self.contents.definitions}
                for attribute in attributes
                for name, samples in classes.items()
            ],
            "by_class": [
                row
                for attribute in attributes
                for rows in zip(*(self._group_rows(name, attribute) for name in classes), strict=True)
                for row in rows
            ],
            "findings": [self._finding(attribute, d) for attribute in attributes for d in self.contents.metrics],
            "warnings": [*self.undefined(), *self.caveats(), *self.cohort.notes, *self._notes()],
            "caveats": self.caveats(),  # the warnings that can make a defined value misleading
            "metadata": self._metadata(),
        }

    def _sizes(self, samples: Samples | None, attribute: Attribute, class_name: str | None = None) -> Row:
        assert samples is not None
        n = self.evaluation.grouped(samples, attribute).n
        place = {"attribute": attribute.name} | ({} if class_name is None else {"class": class_name})
        return place | {"n": int(n.sum()), "n_groups": int((n >= max(attribute.min_size, 1)).sum())}

    def _column_names(self) -> list[str]:
        statistics = self.contents.statistics
        counts = COUNT_COLUMNS[1:5] if self.contents.has_confusion else ()
        masks = ["n_empty"] if self.contents.task == "segmentation" else []
        return ["n", *counts, *(statistic.name for statistic in statistics), *masks]

    def _columns(self, samples: Samples, attribute: Attribute | None) -> dict[str, np.ndarray]:
        grouped, statistics = self.evaluation.grouped(samples, attribute), self.contents.statistics
        columns = {"n": grouped.n}
        if self.contents.has_confusion:
            blank = np.full(grouped.size, np.nan)
            usable = not self.evaluation.unavailable(STATISTICS["accuracy"], samples)
            columns |= {name: getattr(grouped.confusion, name) if usable else blank for name in COUNT_COLUMNS[1:5]}
        columns |= {statistic.name: self.evaluation.values(statistic, grouped) for statistic in statistics}
        if isinstance(samples, Values):
            columns["n_empty"] = (
                np.full(grouped.size, np.nan) if samples.empty is None else grouped.count(samples.empty)
            )
        return columns

    def _headline_columns(self, attribute: Attribute | None) -> dict[str, np.ndarray]:
        """Over classes, counts add up and statistics are averaged: over the same classes for every group."""
        if self.cohort.whole is not None:
            return self._columns(self.cohort.whole, attribute)
        each = [self._columns(samples, attribute) for samples in self.evaluation.parts]
        columns = {}
        for name in each[0]:
            stacked = np.stack([part[name] for part in each])
            usable = stacked[~np.isnan(stacked).all(1)] if not np.isnan(stacked).all() else stacked
            columns[name] = usable.sum(0) if name in COUNT_COLUMNS else usable.mean(0)
        assert self.cohort.everyone is not None
        return columns | {"n": self.evaluation.grouped(self.cohort.everyone, attribute).n}

    def _group_rows(self, class_name: str | None, attribute: Attribute | None) -> list[Row]:
        parts = self.evaluation.parts if class_name is None else [self.cohort.classes[class_name]]
        columns = self._headline_columns(attribute) if class_name is None else self._columns(parts[0], attribute)
        rows = [
            {
                name: int(value) if name in COUNT_COLUMNS and value % 1 == 0 else value
                for name, value in zip(columns, values, strict=True)
            }
            for values in zip(*(column.tolist() for column in columns.values()), strict=True)
        ]
        if attribute is None:
            return rows
        reasons = self._skipped(parts, attribute)
        for index, (group, row) in enumerate(zip(attribute.groups, rows, strict=True)):
            if row["n"] < attribute.min_size:  # a small group's figures could identify its members
                row = dict.fromkeys(row, np.nan) | {"n": row["n"]}
            place = {"attribute": attribute.name, "group": group} | (
                {} if class_name is None else {"class": class_name}
            )
            rows[index] = place | row | {"skipped": reasons.get(index)}
        return rows

    def _skipped(self, parts: list[Samples], attribute: Attribute) -> dict[int, str]:
        statistics = self.contents.statistics
        found: dict[int, dict[str, dict[str, None]]] = {}
        for samples in parts:
            for statistic in statistics:
                for index, reason in self.evaluation.left_out(statistic, samples, attribute).items():
                    found.setdefault(index, {}).setdefault(reason, {})[statistic.name] = None
        where = " in some class" if len(parts) > 1 else ""
        return {
            index: "; ".join(
                reason + where + ("" if len(names) == len(statistics) else f" (no {', '.join(names)})")
                for reason, names in reasons.items()
            )
            for index, reasons in found.items()
        }

    def _finding(self, attribute: Attribute, definition: Definition) -> Row:
        """What verdicts and sentences are made of, so that a reloaded report has them too."""
        result = self.results[attribute, definition]
        signed = definition.signed is not None and attribute.sides is not None
        class_name, samples = None, self.cohort.whole
        if samples is None and result.reason is None:
            sizes = {name: self.class_results[attribute, name, definition].size for name in self.cohort.classes}
            defined = [name for name, size in sizes.items() if size == size]
            class_name = (min if definition.higher_is_better else max)(defined, key=sizes.__getitem__)
            samples = self.cohort.classes[class_name]
        extremes = []
        if samples is not None and result.reason is None and definition.comparison is not pooled:
            compared = attribute.sides if signed and attribute.sides else attribute
            extremes = [self._extremes(statistic, samples, compared) for statistic in definition.statistics]
        return {
            "attribute": attribute.name,
            "metric": definition.name,
            "title": definition.title,
            "value": result.value,
            "size": result.size,
            "higher_is_better": definition.higher_is_better,
            "signed": signed,
            "reason": result.reason,
            "uninformative": result.uninformative,
            "class": class_name,
            "extremes": extremes,
        }

    def _extremes(self, statistic: Statistic, samples: Samples, attribute: Attribute) -> Row:
        grouped = self.evaluation.grouped(samples, attribute)
        values = self.evaluation.values(statistic, grouped)
        compared = np.flatnonzero(self.evaluation.compared(statistic, samples, attribute))
        order = compared[np.argsort(values[compared], kind="stable")]
        worst, best = (order[-1], order[0]) if statistic.higher_is_better is False else (order[0], order[-1])
        ends = {
            end: {"group": attribute.groups[index], "value": float(values[index]), "n": int(grouped.n[index])}
            for end, index in (("worst", worst), ("best", best))
        }
        return {"statistic": statistic.name, "title": statistic.title, **ends}

    def _missing(self) -> dict[str, int]:
        everyone = self.cohort.everyone
        if everyone is None:
            return {}
        total = int(self.evaluation.grouped(everyone, None).n[0])
        return {a.name: total - int(self.evaluation.grouped(everyone, a).n.sum()) for a in self.cohort.attributes}

    def _notes(self) -> list[str]:
        notes = [
            f"{name}: left out {counted(number, 'sample')} with a missing value."
            for name, number in self._missing().items()
            if number
        ]
        for attribute in self.cohort.attributes:
            if doubtful := [group for group in attribute.groups if _LOOKS_MISSING.fullmatch(identity(group))]:
                notes.append(
                    f"{attribute.name}: {listed(doubtful)} is compared as a group. "
                    f"If it marks a missing value, pass missing={doubtful!r}."
                )
            numbers = sum(not isinstance(as_number(group), str) for group in attribute.groups)
            if numbers > MAX_UNDECLARED_NUMBERS and self.evaluation.settings.grouping(attribute.name).names is None:
                notes.append(
                    f"{attribute.name}: {numbers} numbers came as text, so each is a group. For a measure, pass bins."
                )
            notes += self._empty_masks(attribute)
        if self.contents.has_confusion and any(each.needs_logit(WITH_LABELS) for each in self.evaluation.problems()):
            notes.append(NEEDS_LOGIT)
        if self.cohort.metadata.get("score_type") == "decision" and any(
            s.needs == "scores" for s in self.contents.statistics
        ):
            notes.append("preds holds decisions, not scores, so AUC, cross-entropy and calibration say little.")
        return notes

    def _empty_masks(self, attribute: Attribute) -> list[str]:
        """A group with more empty true masks gets more free scores of 0 or 1, which is no difference in outlining."""
        samples, statistic = self.cohort.whole, STATISTICS["mean_dice"]
        if not isinstance(samples, Values) or samples.empty is None or not samples.empty.any():
            return []
        weight = (~samples.empty).long() if samples.weight is None else samples.weight * ~samples.empty
        compared = self.evaluation.compared(statistic, samples, attribute)
        with_empty, without = (
            self.evaluation.values(statistic, self.evaluation.grouped(part, attribute))[compared]
            for part in (samples, replace(samples, weight=weight))
        )
        if len(with_empty) < 2:
            return []
        if np.isnan(without).any():
            return [
                f"{attribute.name}: in some group every true mask is empty, so its Dice says nothing about outlining."
            ]
        gap, rest = np.ptp(with_empty), np.ptp(without)
        if abs(gap - rest) < 5e-4:
            return []
        effect, sizes = "explain" if rest < gap else "hide", f"it is {gap:.3f} with them and {rest:.3f} without"
        return [f"{attribute.name}: empty true masks {effect} part of the Dice gap: {sizes}."]

    def _metadata(self) -> Row:
        evaluation = self.evaluation
        metadata = {**self.cohort.metadata, "options": evaluation.settings.chosen(), "missing": self._missing()}
        if self.cohort.classes:
            metadata["classes"] = list(self.cohort.classes)
        defaults = {statistic.default_threshold for statistic in self.contents.statistics}
        problems = [problem for part in evaluation.parts if (problem := evaluation.problem(part))]
        if self.contents.task != "classification":
            return metadata
        main = WITH_LABELS if WITH_LABELS in defaults else WITHOUT_LABELS
        for prefix, default in (("", main), ("selection_", WITHOUT_LABELS)):
            cuts = [
                problem.cut(default) if default in defaults and problem.samples.size else None for problem in problems
            ]
            for key, side in (("threshold", 0), ("threshold_logit", 1)):
                values = [cut and cut[side] for cut in cuts]
                metadata[prefix + key] = values if self.cohort.whole is None and values else next(iter(values), None)
        return metadata
