"""A paragraph for a paper, on what was done for one report. The template has the words."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from torchfair._report import text
from torchfair._report.aggregates import Aggregates
from torchfair._stats.results import Row
from torchfair._tasks.catalog import METHODS

# Options that have a sentence of their own, or that only name things.
_TOLD = frozenset(
    [
        *("threshold", "threshold_logit", "score_type", "favorable_outcome", "privileged", "min_group_size"),
        *("num_labels", "num_classes", "class_names", "num_groups", "group_names", "bins"),
        *("average", "measures", "higher_is_better", "weighting", "threshold_by"),
    ]
)
_POOLED = (None, "all others")


class Further(NamedTuple):
    """A table of contrasts beside the usual one."""

    reference: Mapping[str, str]  # by attribute
    adjust_for: Sequence[str]
    baseline: bool


class Methods(NamedTuple):
    paragraph: str
    references: list[str]

    def __str__(self) -> str:
        if not self.references:
            return self.paragraph
        return "\n".join([self.paragraph, "", "References", *self.references])


def methods(report: Aggregates, further: Further, calibration: bool, subgroups: bool) -> Methods:
    cited: set[str] = set()

    def cite(topic: str) -> str:
        cited.update(METHODS[topic].references)
        return METHODS[topic].text

    saved = [Further(**each) for each in report.data.get("further_contrasts", [])]  # by version 0.2
    paragraph = _say("paragraph", report, list(filter(any, [*saved, further])), calibration, subgroups, cite)
    return Methods(paragraph, sorted(cited))


def named_references(contrasts: Iterable[Row]) -> dict[str, str]:
    """By attribute, where all its groups have the same one."""
    found: dict[str, set[str]] = {}
    for row in contrasts:
        found.setdefault(row["attribute"], set()).add(row["reference"])
    return {
        attribute: name
        for attribute, names in found.items()
        for name in names
        if name not in _POOLED and len(names) == 1
    }


def titles(report: Aggregates, statistics: Iterable[str]) -> list[str]:
    return [report.titles[name] for name in statistics]


def topics(report: Aggregates) -> list[str]:
    """The methods that only some statistics need, for those that have a value somewhere in the report."""
    rows = [row for name in report.attributes for part in (None, *report.classes) for row in report.rows(name, part)]
    entries = [entry for name, entry in report.glossary.items() if any(row.get(name) is not None for row in rows)]
    return list(dict.fromkeys(entry.method for entry in entries if entry.method))


def further_settings(report: Aggregates) -> list[str]:
    """A task states in its own words each option that it settles in the metadata."""
    told = {*_TOLD, *report.data["metadata"]}
    return [f"{name}={value!r}" for name, value in report.options.items() if name not in told]


def count_tests(contrasts: Iterable[Row]) -> int:
    """Two groups that are each other's reference have one test."""
    tested = [row for row in contrasts if row["p_value"] is not None]
    return len(
        {
            (row["attribute"], row["class"], row["statistic"], frozenset([row["group"], row["reference"]]))
            for row in tested
        }
    )


_say = text.Sentences("methods.j2", text.was, named_references, titles, topics, further_settings, count_tests)
