"""`Analysis`: the samples behind a report, and its metrics on them."""

from functools import cached_property
from typing import final

from torchfair._data.groups.attributes import Attribute
from torchfair._errors import Message, undefined
from torchfair._stats.comparison import Definition
from torchfair._stats.evaluation import Evaluation, Result
from torchfair._stats.statistic import Statistic
from torchfair._tasks.task import Task

_OPTIONAL_COLUMNS = ("probability", "rank")  # a model that gives only decisions or ranks is judged without them


def key_places(task: Task, attributes: list[str], classes: list[str]) -> list[tuple[str, ...]]:
    """What the keys of `compute` start with: an attribute, or an attribute and a class."""
    headlines = [(attribute,) for attribute in attributes]
    of_classes = [(attribute, name) for attribute in attributes for name in classes]
    if classes and task.settings.average is None:
        return [*of_classes]
    if len(classes) > 1 and task.shows_each_class:
        return [*headlines, *of_classes]
    return [*headlines]


@final
class Analysis:
    """A report that was opened from a file has none."""

    def __init__(self, evaluation: Evaluation, task: Task) -> None:
        self.evaluation, self.cohort, self.task = evaluation, evaluation.cohort, task
        self.contents = task.contents(() if self.cohort.batch is None else self.cohort.batch.columns)
        # With average=None a verdict still needs one number, which must not hide a class.
        self.headline_average: str = evaluation.settings.average or "worst"

    @cached_property
    def results(self) -> dict[tuple[Attribute, Definition], Result]:
        averages = dict.fromkeys(self.contents.definitions, "macro")
        averages |= dict.fromkeys(self.contents.metrics, self.headline_average)
        return {
            (attribute, definition): self.evaluation.measure(definition, attribute, average)
            for attribute in self.cohort.attributes
            for definition, average in averages.items()
        }

    def result(self, attribute: Attribute, definition: Definition, class_name: str | None = None) -> Result:
        """A metric of all classes at once, such as the gap in top-1 accuracy, is the same in each."""
        if class_name is not None and definition.per_class:
            return self.evaluation.compare(definition, self.cohort.classes[class_name], attribute)
        return self.results[attribute, definition]

    @cached_property
    def lacking(self) -> list[Statistic]:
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
        return [each for each in self.contents.primary if each not in self.lacking] or self.contents.primary

    def scalars(self) -> dict[str, float]:
        """The metrics, keyed "<attribute>/<metric>" or "<attribute>/<class>/<metric>"."""
        attributes = {attribute.name: attribute for attribute in self.cohort.attributes}
        return {
            "/".join([name, *of_class, definition.name]): self.result(attributes[name], definition, *of_class).value
            for name, *of_class in key_places(self.task, list(attributes), list(self.cohort.classes))
            for definition in self.contents.definitions
        }

    def warnings(self) -> list[Message]:
        """What is undefined, and then what could make a value misleading."""
        of_results = (each.about(of.name) for (of, _), result in self.results.items() for each in result.messages)
        of_samples = (each for each in self.cohort.messages if each.level == "warning")
        return [*map(undefined, self._why_undefined()), *of_samples, *dict.fromkeys(of_results)]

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
        return any(statistic in self.lacking for statistic in definition.statistics)


def _are(names: list[str]) -> str:
    if len(names) == 1:
        return f"{names[0]} is"
    return f"{', '.join(names)} are"
