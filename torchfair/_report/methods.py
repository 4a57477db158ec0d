"""A paragraph for a paper: what was done for one report, from what the report saved."""

from typing import final

from torchfair._errors import counted
from torchfair._report import text
from torchfair._report.aggregates import Aggregates
from torchfair._report.build import Row
from torchfair._report.contrasts import named_references
from torchfair._report.evidence import Evidence
from torchfair._report.glossary import CASES
from torchfair._stats.methods import METHODS, REFERENCES

_READINGS = {
    "probability": "Scores were read as probabilities.",
    "logit": "Scores were read as logits.",
    "decision": "Predictions were decisions, and were used as given.",
    "raw": "Scores were used on their own scale, not as probabilities.",
    "unclear": "Scores were not known to be probabilities or logits, so only their order was used.",
}
_CALIBRATION = (
    "Calibration was assessed in each group by the ratio of observed to expected cases, and by logistic regression of "
    "the label on the logit (Cox 1958): the intercept with the slope held at 1, and the slope without probabilities of "
    "exactly 0 or 1 (Van Calster et al. 2019). Their Wald intervals use the larger of the model's and the sandwich "
    "standard error."
)
_OF_CALIBRATION = {
    "Cox 1958": "Cox DR. Two further applications of a model for binary regression. Biometrika 1958;45:562-565.",
    "Van Calster 2019": "Van Calster B, McLernon DJ, van Smeden M, Wynants L, Steyerberg EW. Calibration: the Achilles "
    "heel of predictive analytics. BMC Medicine 2019;17:230.",
}
# Options that have a sentence of their own, or that only name things.
_TOLD = frozenset(
    [
        "threshold",
        "threshold_logit",
        "score_type",
        "favorable_outcome",
        "privileged",
        "min_group_size",
        "num_labels",
        "num_classes",
        "class_names",
        "num_groups",
        "group_names",
        "average",
        "measures",
        "bins",
        "higher_is_better",
    ]
)


@final
class Methods:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence, self._report = evidence, evidence.report
        self._cited: set[str] = set()
        self.sentences = [*self._samples(), *self._measures(), *self._exclusions(), *self._inference()]
        self.references = [(REFERENCES | _OF_CALIBRATION)[key] for key in sorted(self._cited)]

    def __str__(self) -> str:
        paragraph = text.printable(" ".join(self.sentences))
        if not self.references:
            return paragraph
        return "\n".join([paragraph, "", "References", *self.references])

    def _samples(self) -> list[str]:
        report = self._report
        software = f"torchfair {report.data['metadata'].get('version', '')}".strip()
        samples = f"{report.data['overall']['n']:,} samples"
        if report.design.get("subjects"):
            samples += f" from {report.design['subjects']:,} subjects"
        if report.has_cases and not report.classes:
            samples += f", with {report.data['overall'][CASES]:,} cases"
        sentences = [f"Performance by group was evaluated with {software} on {samples}."]
        if report.attributes:
            sentences.append(
                f"Groups were defined by {text.joined(_groups(report, each) for each in report.attributes)}."
            )
        if report.design.get("weighted"):
            sentences.append("Statistics were weighted by the given sample weights; numbers of samples were not.")
        return sentences

    def _measures(self) -> list[str]:
        report, metadata = self._report, self._report.data["metadata"]
        sentences = []
        if "score_type" in metadata:
            sentences.append(_READINGS[metadata["score_type"]])
        if "mask_reading" in metadata:
            sentences.append(f"Predicted masks were read as {metadata['mask_reading']}.")
        if threshold := self._threshold():
            sentences += threshold + text.second_threshold(metadata)
        sentences += text.favourable_class(report)
        measured = f"The {text.joined(report.titles.values())} {text.was(len(report.titles))} computed for each group"
        if len(report.classes) > 1:
            nouns = text.class_noun(report.options)[1]
            measured += f", separately for {len(report.classes)} {nouns} ({text.joined(report.classes, 20)})"
        sentences += [f"{measured}.", *report.design.get("conventions", [])]
        if others := {name: value for name, value in report.options.items() if name not in _TOLD}:
            sentences.append(
                f"Further settings were {text.joined(f'{name}={value!r}' for name, value in others.items())}."
            )
        return sentences

    def _threshold(self) -> list[str]:
        metadata = self._report.data["metadata"]
        cut = text.cut_in_words(metadata)
        if cut is None:
            return []
        sentence = f"Predictions were positive above {cut}, the same for all groups"
        rule, origin = text.rule_of(self._report.data), metadata.get("threshold_origin")
        if origin is not None:
            return [f"{sentence}, chosen {text.where_chosen(origin)} ({text.rule_in_words(origin['rule'])})."]
        if rule is None:
            return [f"{sentence}."]
        return [
            f"{sentence}, chosen on these same data with all groups pooled ({text.rule_in_words(rule)}). "
            "Rates at a threshold so chosen are optimistic."
        ]

    def _exclusions(self) -> list[str]:
        report, sentences = self._report, []
        for attribute in report.attributes:
            if missing := report.data["metadata"]["missing"].get(attribute):
                left_out = f"{counted(missing, 'sample')} with no value {text.was(missing)} left out"
                sentences.append(f"In the comparison by {attribute}, {left_out}.")
            if small := sorted(report.too_small(attribute)):
                left_out = f"{text.quoted(small)} {text.was(len(small))} left out"
                sentences.append(f"In the comparison by {attribute}, {left_out} as under the minimum group size.")
        if not report.design:
            return sentences
        # The last of the warnings are plain facts about how the rows were read.
        return [*sentences, *report.design["unscored"], *report.data["warnings"][report.design["first_note"] :]]

    def _inference(self) -> list[str]:
        evidence, report = self._evidence, self._report
        if not evidence.is_saved:
            return ["No contrasts between groups were saved with the report."]
        if not evidence.tests:
            return ["No difference between groups could be tested."]
        sentences = [self._references(), self._method("variance")]
        sentences += map(self._method, dict.fromkeys(filter(None, (each.method for each in report.glossary.values()))))
        if report.design.get("subjects"):
            sentences.append(self._method("patients"))
        else:
            sentences.append("Samples were treated as independent.")
        sentences += map(self._method, ["groups", "contrasts", "multiplicity"])
        sentences.append(
            f"There were {evidence.tests:,} tests in all. A difference was reported as a finding only if its adjusted "
            f"p-value was below {1 - evidence.confidence:g}; the {text.percent(evidence.confidence)} intervals are not "
            "adjusted."
        )
        of_groups = report.table("groups")
        if of_groups and of_groups["confidence"] != evidence.confidence:
            sentences.append(f"The groups' own intervals are {text.percent(of_groups['confidence'])} intervals.")
        if report.table("calibration") is not None:
            self._cited |= _OF_CALIBRATION.keys()
            sentences.append(_CALIBRATION)
        return sentences + self._further_contrasts()

    def _references(self) -> str:
        evidence = self._evidence
        rows = [row for attribute in self._report.attributes for row in evidence.rows(attribute, None)]
        named = _for_each_attribute(named_references(rows))
        sentence = "Each group was compared with the other groups of its attribute pooled"
        if named and len(named) == len(self._report.attributes):
            sentence = f"Each group was compared with the reference, {text.joined(named)}"
        elif named:
            sentence += f", or with the reference, {text.joined(named)}"
        if len(evidence.classes) > 1:
            sentence += f", in each {text.class_noun(self._report.options)[0]} and in their mean"
        of_pairs = [entry.title for entry in self._report.glossary.values() if entry.compares_pairs]
        if of_pairs and any(len(self._report.rows(attribute)) > 2 for attribute in self._report.attributes):
            sentence += (
                f". For findings on the {text.joined(of_pairs)}, a reference of several groups was the mean of their "
                "own values, weighted by their cases"
            )
        return f"{sentence}."

    def _further_contrasts(self) -> list[str]:
        """Those that `contrasts()` was asked for with a reference, a case mix or a baseline."""
        asked: list[Row] = self._report.data.get("further_contrasts", [])
        sentences = [
            f"A further table of contrasts {_question(each)}, with p-values adjusted on their own." for each in asked
        ]
        topics = [topic for topic in ("adjust_for", "baseline") if any(each[topic] for each in asked)]
        if "adjust_for" in topics and any(entry.method == "auc" for entry in self._report.glossary.values()):
            topics.insert(1, "adjusted auc")
        return sentences + list(map(self._method, topics))

    def _method(self, topic: str) -> str:
        self._cited.update(METHODS[topic].references)
        return METHODS[topic].text


def _groups(report: Aggregates, attribute: str) -> str:
    groups = [row["group"] for row in report.rows(attribute)]
    if not 0 < len(groups) <= 8:
        return f"{attribute} ({counted(len(groups), 'group')})"
    return f"{attribute} ({', '.join(groups)})"


def _for_each_attribute(references: dict[str, str]) -> list[str]:
    return [f'"{reference}" for {attribute}' for attribute, reference in references.items()]


def _question(asked: Row) -> str:
    clauses = []
    if asked["reference"]:
        clauses.append(f"took {text.joined(_for_each_attribute(asked['reference']))} as the reference")
    if asked["adjust_for"]:
        clauses.append(f"was standardised for {text.joined(asked['adjust_for'])}")
    if asked["baseline"]:
        clauses.append("was set against a baseline model")
    return text.joined(clauses)
