"""Ways to make data in which each group's true value is known."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from scipy.special import expit, ndtr, ndtri

CORRELATION = 0.5  # between the latent normals of one patient's images


class Cohort(NamedTuple):
    groups: np.ndarray
    patients: np.ndarray
    latent: np.ndarray  # standard normal: how each image turns out
    risk: np.ndarray  # another, independent of the first: decides the label


def shares(groups: int, split: str) -> np.ndarray:
    """The last group is a small one. In "95/5" all but the first share the 5%; in "one 5%" it has them alone."""
    rest = np.ones(groups - 1) / (groups - 1)
    return {"equal": np.ones(groups) / groups, "95/5": np.r_[0.95, 0.05 * rest], "one 5%": np.r_[0.95 * rest, 0.05]}[
        split
    ]


def cohort(rng: np.random.Generator, size: int, shares: np.ndarray, images: int) -> Cohort:
    people = size // images
    counts = np.diff(np.round(np.r_[0, shares.cumsum()] * people)).astype(int)
    patients, normals = np.arange(people).repeat(images), rng.standard_normal((2, size))
    if images > 1:
        normals = (
            np.sqrt(1 - CORRELATION) * normals + np.sqrt(CORRELATION) * rng.standard_normal((2, people))[:, patients]
        )
    return Cohort(np.arange(len(shares)).repeat(counts * images), patients, *normals)


@dataclass(frozen=True)
class Ranks:
    """Normal scores. `step` rounds them into ties; `spread` widens the last group's positives at the same AUC."""

    level: float = 0.8
    prevalence: float = 0.2
    step: float = 0.0
    spread: float = 1.0

    def _spreads(self, groups: int) -> np.ndarray:
        return np.r_[np.ones(groups - 1), self.spread]

    def _shifts(self, levels: np.ndarray) -> np.ndarray:
        return ndtri(levels) * np.hypot(1, self._spreads(len(levels)))

    def truth(self, levels: np.ndarray) -> np.ndarray:
        if not self.step:
            return levels
        edges = (np.arange(-30, 30)[:, None] + 0.5) * self.step
        negatives, positives = ndtr(edges), ndtr((edges - self._shifts(levels)) / self._spreads(len(levels)))
        return (np.diff(positives, axis=0) * (negatives[1:] + negatives[:-1]) / 2).sum(0)

    def data(self, people: Cohort, levels: np.ndarray) -> dict[str, Any]:
        target, groups = people.risk < ndtri(self.prevalence), people.groups
        score = np.where(
            target, people.latent * self._spreads(len(levels))[groups] + self._shifts(levels)[groups], people.latent
        )
        score = np.round(score / self.step) * self.step if self.step else score
        return {"preds": expit(score / 2).astype(np.float32), "target": target}


@dataclass(frozen=True)
class Rates:
    """Decisions that are positive at each group's rate: among positives, or at a prevalence of 1 among all."""

    level: float
    prevalence: float = 1.0

    def truth(self, levels: np.ndarray) -> np.ndarray:
        return levels

    def data(self, people: Cohort, levels: np.ndarray) -> dict[str, Any]:
        target = people.risk < ndtri(self.prevalence)
        return {"preds": people.latent < np.where(target, ndtri(levels)[people.groups], -1), "target": target}


@dataclass(frozen=True)
class Means:
    """Values with the given quantile function, scaled to each group's mean. `spread` widens the last group's."""

    quantile: Callable[[np.ndarray], np.ndarray]
    argument: str = "dice"
    spread: float = 1.0

    @cached_property
    def _table(self) -> np.ndarray:
        return self.quantile((np.arange(100_000) + 0.5) / 100_000)

    @property
    def level(self) -> float:
        return self._table.mean()

    def truth(self, levels: np.ndarray) -> np.ndarray:
        return levels

    def data(self, people: Cohort, levels: np.ndarray) -> dict[str, Any]:
        values = self._table[(ndtr(people.latent) * len(self._table)).astype(int).clip(max=len(self._table) - 1)]
        values = self.level + (values - self.level) * np.where(people.groups == len(levels) - 1, self.spread, 1)
        return {self.argument: values * (levels / self.level)[people.groups]}


@dataclass(frozen=True)
class Failures:
    """Dice of about 0.9, or 0 for a failure. Groups differ only in how often they fail."""

    level: float

    def truth(self, levels: np.ndarray) -> np.ndarray:
        return levels

    def data(self, people: Cohort, levels: np.ndarray) -> dict[str, Any]:
        rank, failing = ndtr(people.latent), 1 - levels[people.groups] / 0.9
        return {"dice": np.where(rank < failing, 0, 0.82 + 0.16 * (rank - failing) / (1 - failing))}


World = Ranks | Rates | Means | Failures

DICE = Means(stats.beta(8, 2).ppf)
