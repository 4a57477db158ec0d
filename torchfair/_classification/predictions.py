"""What every partition of one binary problem shares: its probabilities, its order and its cuts."""

import math
from functools import cached_property
from typing import NamedTuple, final

import torch
from torch import Tensor

from torchfair._classification.options import ClassificationSettings
from torchfair._classification.ranking import Ranking, best_f1_rank, score_ranks
from torchfair._core.samples import Scores
from torchfair._options import ROUNDING, logit, sigmoid

NEEDS_LOGIT = (
    "The threshold is too near a probability of 1 to give the same split when passed back. "
    "Pass a report's metadata['threshold_logit'] as threshold_logit instead."
)


class Cut(NamedTuple):
    probability: float
    logit: float


@final
class BinaryPredictions:
    def __init__(self, samples: Scores, settings: ClassificationSettings) -> None:
        self.samples, self.settings = samples, settings
        self._decisions: dict[Cut, Tensor] = {}

    @property
    def label(self) -> Tensor:
        assert self.samples.label is not None
        return self.samples.label

    @cached_property
    def probability(self) -> Tensor:
        score = self.samples.score.double()
        # torch.sigmoid rounds the last few elements of a tensor differently, which would let order matter.
        return 1 / (1 + (-score).exp()) if self.samples.reading == "logit" else score.clamp(0, 1)

    @cached_property
    def cross_entropy(self) -> Tensor:
        if self.samples.reading == "logit":
            against = torch.where(self.label, -self.samples.score, self.samples.score).double()
            return ((1 + (-against.abs()).exp()).log() + against.clamp(min=0)).clamp_(max=100)
        return torch.where(self.label, self.probability, 1 - self.probability).log_().neg_().clamp_(max=100)

    @cached_property
    def rank_and_label(self) -> Tensor:
        return score_ranks(self.samples.score, self.label)

    @cached_property
    def ranking(self) -> Ranking:
        """All samples as one group."""
        return Ranking.of(self.rank_and_label, self.samples.weight, self.rank_and_label.new_zeros(()), 1)

    def cut(self, default: float | str) -> Cut | None:
        """None where the best F1 is wanted and no sample is positive."""
        if self.samples.reading == "decision":
            return Cut(0.5, 0.0)
        given = self.settings.cut(self.samples.index, default)
        return self._best_f1_cut if given is None else Cut(*given)

    def decisions(self, default: float | str) -> Tensor | None:
        cut = self.cut(default)
        if cut is not None and cut not in self._decisions:
            self._decisions[cut] = self.samples.score > (
                cut.logit if self.samples.reading == "logit" else cut.probability
            )
        return None if cut is None else self._decisions[cut]

    def needs_logit(self, default: float | str) -> bool:
        """Whether the cut is so near 1 that, passed back as a probability, it would split the samples differently."""
        cut, decisions = self.cut(default), self.decisions(default)
        if self.samples.reading != "logit" or cut is None or decisions is None:
            return False
        return not torch.equal(self.samples.score > logit(cut.probability), decisions)

    @cached_property
    def _best_f1_cut(self) -> Cut | None:
        rank = best_f1_rank(self.ranking)
        if rank is None:
            return None
        score, logits = self.samples.score, self.samples.reading == "logit"
        positive = self.rank_and_label >= rank << 1
        lowest = score.masked_fill(~positive, torch.inf).min().item()
        below = score.masked_fill(positive, -torch.inf).max().item()
        if positive.all():
            value = lowest - max(1, abs(lowest)) if logits else lowest / 2 if lowest > 1e-30 else -2 * ROUNDING
        elif math.isinf(below) or math.isinf(lowest):
            value = (
                below + 1
                if math.isfinite(below)
                else min(lowest - max(1, abs(lowest)), 0)
                if math.isfinite(lowest)
                else 0
            )
        else:
            # Halfway leaves room for rounding when the cut is passed back, but a bin hides scores below `lowest`.
            halfway = torch.tensor(below / 2 + lowest / 2, dtype=score.dtype).item()
            value = below if self.settings.score_bins or halfway >= lowest else halfway
        return Cut(sigmoid(value), value) if logits else Cut(value, logit(value))
