"""Every statistic and metric of a survival model."""

from typing import NamedTuple, final

import numpy as np

from torchfair._stats.catalog import Catalog
from torchfair._stats.comparison import disparity, pooled_value
from torchfair._stats.samples import Grouped, Influence, Samples
from torchfair._stats.statistic import Count, Statistic, values_of
from torchfair._tasks.classification import catalog as classifier
from torchfair._tasks.classification.ranking import ScoredSamples
from torchfair._tasks.ids import as_integers
from torchfair._tasks.survival.censoring import Censoring, Weights
from torchfair._tasks.survival.pairs import ComparablePairs, Partners
from torchfair._tasks.survival.samples import followed


class _OfRisks(Statistic):
    columns = ("risk", "time", "event")
    higher_is_better = True
    range = (0.0, 1.0)
    discrete = True
    compares_pairs = True


@final
class Concordance(_OfRisks):
    """Uno et al., Statistics in Medicine 30:1105, 2011."""

    name = "c_index"
    title = "C-index"
    description = (
        "Of two people, one of whom has the event first and before the horizon, the chance that this one was given "
        "the higher risk. 1 is perfect and 0.5 is guessing."
    )
    undefined_when = "no event before the horizon, or no follow-up to it"
    method = "concordance"

    def value(self, grouped: Grouped) -> np.ndarray:
        weights, later = grouped.derived(_first_events)
        squared = np.square(weights.values)
        return (grouped.mean(squared * later.concordant) / grouped.mean(squared * later.total)).clip(0, 1)

    def influence(self, grouped: Grouped) -> list[Influence]:
        """A sample counts as the earlier of a pair, as the later, and in its group's curve of censoring."""
        weights, later = grouped.derived(_first_events)
        squared, value = np.square(weights.values), grouped.for_each_sample(grouped.derived(values_of, self))
        earlier = grouped.derived(ComparablePairs).earlier(squared * _relative_weights(grouped))
        as_earlier = squared * (later.concordant - value * later.total)
        as_earlier += grouped.derived(Censoring).influence(weights, 2 * as_earlier)
        return [
            _in_samples(grouped, as_earlier, squared * later.total),
            _in_samples(grouped, earlier.concordant - value * earlier.total, earlier.total),
        ]


def _first_events(grouped: Grouped) -> tuple[Weights, Partners]:
    """The events before the horizon, and those who outlasted each."""
    samples, censoring = followed(grouped), grouped.derived(Censoring)
    weights = censoring.of_events(samples["event"] & (samples["time"] < samples.horizon))
    return weights, grouped.derived(ComparablePairs).later(_relative_weights(grouped) * censoring.is_followed)


def _relative_weights(grouped: Grouped) -> np.ndarray:
    weights = followed(grouped).weights
    return weights / max(weights.max(), 1)


def _in_samples(grouped: Grouped, deviation: np.ndarray, base: np.ndarray) -> Influence:
    """The term, scaled so that its base adds up to the number of equal samples that it is worth (Kish's)."""
    is_followed = grouped.derived(Censoring).is_followed
    deviation, base = deviation * is_followed, base * is_followed
    with np.errstate(divide="ignore", invalid="ignore"):
        scale = grouped.for_each_sample(grouped.mean(base) / grouped.mean(np.square(base)))
    return Influence(deviation * scale, base * scale)


@final
class AUCAtHorizon(_OfRisks):
    """The classifier's, with censoring weights (Uno et al., JASA 102:527, 2007)."""

    name = "auc"
    title = "AUC at the horizon"
    short_title = "AUC"
    description = (
        "The chance that someone with an event by the horizon was given a higher risk than someone who is still free "
        "of it then. 1 is perfect and 0.5 is guessing."
    )
    undefined_when = "no event by the horizon, or nobody still free of it then"
    method = "auc at a horizon"

    def value(self, grouped: Grouped) -> np.ndarray:
        return classifier.AUC.value(grouped.derived(_classified).grouped)

    def influence(self, grouped: Grouped) -> list[Influence]:
        classified, terms = grouped.derived(_classified), []
        for weights, term in zip(classified.weights, classifier.AUC.influence(classified.grouped), strict=True):
            deviation = term.deviation * weights.values
            deviation += grouped.derived(Censoring).influence(weights, deviation)
            terms.append(_in_samples(grouped, deviation, weights.values))
        return terms


class _Classified(NamedTuple):
    grouped: Grouped
    weights: tuple[Weights, Weights]  # of the positives and of the negatives


def _classified(grouped: Grouped) -> _Classified:
    """The samples as a classifier's, whose label is an event by the horizon."""
    samples, censoring = followed(grouped), grouped.derived(Censoring)
    cases, others = censoring.of_events(samples["event_by_horizon"]), censoring.of_event_free()
    weight, unit = as_integers((cases.values + others.values) * samples.weights)
    columns = {"score": samples.risk_rank.astype(np.float64), "label": samples["event_by_horizon"]}
    scored = ScoredSamples(size=samples.size, columns=columns, weight=weight, unit=unit)
    return _Classified(Grouped(scored, grouped.codes, grouped.size), (cases, others))


@final
class ObservedOverExpectedEvents(Statistic):
    """The classifier's, where each event also stands for those that censoring hid."""

    name = "observed_expected"
    title = "ratio of observed to expected events"
    short_title = classifier.OBSERVED_EXPECTED.short_title
    when_lower = classifier.OBSERVED_EXPECTED.when_lower
    when_higher = classifier.OBSERVED_EXPECTED.when_higher
    description = (
        "The Kaplan-Meier estimate of the risk by the horizon, over the mean predicted probability. Above 1, the risk "
        "is underestimated."
    )
    columns = ("probability", "time", "event")
    range = (0.0, np.inf)
    undefined_when = "no follow-up to the horizon, or every probability is 0"
    ideal = 1.0
    method = "observed events"

    def value(self, grouped: Grouped) -> np.ndarray:
        return classifier.OBSERVED_EXPECTED.value(grouped.derived(_with_hidden_events))

    def influence(self, grouped: Grouped) -> list[Influence]:
        ((deviation, base),) = classifier.OBSERVED_EXPECTED.influence(grouped.derived(_with_hidden_events))
        censoring = grouped.derived(Censoring)
        weights = censoring.of_incidence()
        return [Influence(deviation + censoring.influence(weights, weights.values), base)]


def _with_hidden_events(grouped: Grouped) -> Grouped:
    samples, censoring = grouped.samples, grouped.derived(Censoring)
    columns = {"label": censoring.of_incidence().values, "probability": samples["probability"] * censoring.is_followed}
    weighted = Samples(size=samples.size, columns=columns, weight=samples.weight, unit=samples.unit)
    return Grouped(weighted, grouped.codes, grouped.size)


C_INDEX, AUC, _OBSERVED_EXPECTED = Concordance(), AUCAtHorizon(), ObservedOverExpectedEvents()
N_EVENTS = Count(name="n_events", title="events", description="The number of events, at any time.", column="event")
_BY_HORIZON = Count(
    name="n_events_by_horizon",
    title="events by the horizon",
    description="The number of events up to the horizon. The statistics rest on these.",
    column="event_by_horizon",
)

SURVIVAL = Catalog(
    task="survival",
    columns=frozenset(["risk", "probability", "time", "event", "event_by_horizon"]),
    metrics=[
        disparity(C_INDEX, "gap", "concordance_gap"),
        disparity(C_INDEX, "worst"),
        disparity(AUC, "gap"),
        disparity(AUC, "worst"),
        disparity(_OBSERVED_EXPECTED, "ratio", title="between-group observed/expected"),
    ],
    context=[pooled_value(C_INDEX), pooled_value(AUC)],
    counts=[N_EVENTS],
    later_counts=[_BY_HORIZON],
    by_group=[C_INDEX, AUC, _OBSERVED_EXPECTED],
    primary=[C_INDEX, _OBSERVED_EXPECTED],
)
