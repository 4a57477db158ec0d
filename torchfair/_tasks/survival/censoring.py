"""Inverse probability of censoring weights, from a Kaplan-Meier curve of censoring for each group."""

from typing import NamedTuple, final

import numpy as np

from torchfair._data.sums import group_sums
from torchfair._stats.samples import Grouped
from torchfair._tasks.survival.samples import Runs, followed, placed

_FOLLOWED_IN_A_STRATUM = 5


class Weights(NamedTuple):
    """For each sample, 1 over the chance of being still uncensored on reaching a step; 0 if it is not used."""

    values: np.ndarray
    step: np.ndarray


@final
class Censoring:
    """The curves of some grouped samples. A step is one time of one curve, at which events precede censoring."""

    def __init__(self, grouped: Grouped) -> None:
        samples = followed(grouped)
        has_weight = (samples.weights > 0) & (grouped.codes < grouped.size)
        curve = np.where(has_weight, _curve_of_each_sample(grouped) + 1, 0)
        order = samples.in_order(curve)
        steps = Runs(curve[order], samples["time"][order])
        times, curves = samples["time"][order[steps.starts]], Runs(curve[order[steps.starts]])
        last = curves.spread(curves.lasts)

        self._samples, self._curves = samples, curves
        self._step = placed(steps.numbers(), order)
        self._last = last[self._step]
        self._past_horizon = curves.spread(curves.starts + np.add.reduceat(times <= samples.horizon, curves.starts))
        self.is_followed = has_weight & (times[self._last] >= samples.horizon)
        """Whether the sample's curve reaches the horizon. If not, nothing can stand in for those who left."""

        weight = samples.weights[order]
        beyond = curves.after(np.add.reduceat(weight, steps.starts))
        censored = np.add.reduceat(weight * ~samples["event"][order], steps.starts)
        self._beyond, self._exposed = beyond.clip(1), (beyond + censored).clip(1)
        factors = np.split(self._exposed / self._beyond, curves.starts[1:])
        self._inverse = np.concatenate([np.append(1, each[:-1]).cumprod() for each in factors])

        codes = grouped.codes[order]
        first_samples = steps.starts[curves.starts]
        in_one_group = np.minimum.reduceat(codes, first_samples) == np.maximum.reduceat(codes, first_samples)
        self._is_own = curves.spread(in_one_group)

    def of_incidence(self) -> Weights:
        """Of the events by the horizon. Their mean is 1 minus the Kaplan-Meier estimate of survival."""
        return self._weights(self._samples["event_by_horizon"], self._step)

    def of_events(self, used: np.ndarray) -> Weights:
        """As in scikit-survival, censoring at an event's own time counts, unless it ends all follow-up."""
        return self._weights(used, np.minimum(self._step + 1, self._last))

    def of_event_free(self) -> Weights:
        """Of those followed beyond the horizon or, where follow-up ends just there, censored at it."""
        step = np.minimum(self._past_horizon[self._step], self._last)
        return self._weights((self._step >= step) & ~self._samples["event_by_horizon"], step)

    def _weights(self, used: np.ndarray, step: np.ndarray) -> Weights:
        return Weights(np.where(used & self.is_followed, self._inverse[step], 0), step)

    def influence(self, weights: Weights, terms: np.ndarray) -> np.ndarray:
        """How much each sample moves its group's sum of `terms`, which are in proportion to `weights`, by its curve.

        Estimated weights vary less than true ones would. A curve that several strata share gets no credit for that,
        so their intervals err on the wide side.
        """
        scale = max(self._samples.weights.max(), 1)
        by_step = group_sums(weights.step, len(self._inverse), terms * (self._samples.weights / scale))
        later = self._curves.after(by_step) * self._is_own * scale
        by_leaving = later / self._exposed
        by_staying = self._curves.before(by_leaving - later / self._beyond)
        return (by_staying[self._step] + by_leaving[self._step] * ~self._samples["event"]) * self.is_followed


def _curve_of_each_sample(grouped: Grouped) -> np.ndarray:
    """Groups that are pooled keep their own curves. A group's stratum has its own too, if it is large enough.

    Its size is judged by the share of the whole group that reaches the horizon, since its own outcomes would bias it.
    """
    origin, samples = grouped.origin, followed(grouped)
    if origin is None:
        return grouped.codes
    cells, cell = np.unique(grouped.codes * (origin.size + 1) + origin.codes, return_inverse=True)
    share = np.append(origin.count(samples["time"] >= samples.horizon) / origin.n.clip(1), 0)
    is_large = np.bincount(cell) * share[cells % (origin.size + 1)] >= _FOLLOWED_IN_A_STRATUM
    return np.where(is_large[cell], origin.size + 1 + cell, origin.codes)
