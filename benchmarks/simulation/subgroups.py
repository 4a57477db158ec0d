"""`worst_subgroups` on eight columns, where the model is fair or fails older women at one site."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import torchfair as tf
from benchmarks.simulation.populations import real
from benchmarks.simulation.trials import generator

SIZE = 2000  # patients
CATEGORIES = {"sex": 2, "site": 3, "race": 5, "scanner": 4, "insurance": 3, "view": 2}

Draw = Callable[[np.random.Generator, pd.DataFrame, np.ndarray], dict[str, Any]]
"""From the patients and each one's planted effect: `loss`; and `subject_ids`, as positions, or `sample_weight`."""


class Setting(NamedTuple):
    name: str
    draw: Draw
    effect: float


class Outcome(NamedTuple):
    """Shares of runs, and then means over them."""

    false_alarms: float
    found: float  # the first row has p under 0.05, and shares half of its union with the planted subgroup
    second: float  # the second row has p under 0.05 too
    fair_naive: float  # `value` minus `reference_value`, in a fair model
    fair_difference: float
    difference: float  # with the planted effect


def patients(rng: np.random.Generator, size: int = SIZE) -> pd.DataFrame:
    table = pd.DataFrame({name: rng.integers(levels, size=size) for name, levels in CATEGORIES.items()})
    return table.assign(age=rng.uniform(18, 90, size), bmi=rng.normal(27, 5, size))


def planted(table: pd.DataFrame) -> np.ndarray:
    """One in fifteen."""
    return ((table["sex"] == 0) & (table["site"] == 1) & (table["age"] >= 61.2)).to_numpy()


def selected(table: pd.DataFrame, conditions: dict[str, Any]) -> np.ndarray:
    masks = [
        table[name].between(*allowed, "left") if isinstance(allowed, tuple) else table[name].isin(allowed)
        for name, allowed in conditions.items()
    ]
    return np.all(masks, 0)


def failures(rate: float) -> Draw:
    return lambda rng, table, effect: {"loss": rng.random(len(table)) < rate + effect}


def _images(rng: np.random.Generator, table: pd.DataFrame, effect: np.ndarray) -> dict[str, Any]:
    return {"loss": effect - rng.choice(real("chest_xray_dice.csv.gz")["rca_dice"], len(table))}


def _by_patient(rng: np.random.Generator, table: pd.DataFrame, effect: np.ndarray) -> dict[str, Any]:
    """Whole patients, with as many images in all as the other settings have patients."""
    images = real("chest_xray_dice.csv.gz")
    _, first, counts = np.unique(images["patient_id"], return_index=True, return_counts=True)
    chosen = rng.integers(len(first), size=len(table))
    chosen = chosen[counts[chosen].cumsum() <= len(table)]
    subjects = np.arange(len(chosen)).repeat(counts[chosen])
    rows = np.concatenate([first[each] + np.arange(counts[each]) for each in chosen])
    return {"loss": effect[subjects] - images["rca_dice"].to_numpy()[rows], "subject_ids": subjects}


def _unequal(rng: np.random.Generator, table: pd.DataFrame, effect: np.ndarray) -> dict[str, Any]:
    return {"loss": rng.normal(effect, np.where(table["race"] == 0, 3, 1))}


def _visits(rng: np.random.Generator, table: pd.DataFrame, effect: np.ndarray) -> dict[str, Any]:
    """One site sees its patients more often, and a patient's visits are alike."""
    few = table[: len(table) // 3]
    subjects = np.arange(len(few)).repeat(1 + rng.poisson(np.where(few["site"] == 0, 4, 1)))
    risk = rng.beta(0.5, 2, len(table)) + effect
    return {"loss": rng.random(len(subjects)) < risk[subjects], "subject_ids": subjects}


def _weighted(rng: np.random.Generator, table: pd.DataFrame, effect: np.ndarray) -> dict[str, Any]:
    """Weights that depend on an attribute, and on the outcome."""
    loss = rng.random(len(table)) < 0.2 + effect
    weight = rng.lognormal(0, 0.5, len(table)) * np.where(table["race"] == 0, 3, 1) * np.where(loss, 1, 2)
    return {"loss": loss, "sample_weight": weight}


SETTINGS = [
    Setting("20% misses", failures(0.2), 0.2),
    Setting("2% failures", failures(0.02), 0.1),
    Setting("chest X-ray Dice", _images, 0.016),
    Setting("the same by patient", _by_patient, 0.04),
    Setting("unequal variances", _unequal, 0.7),
    Setting("misses, more visits at one site", _visits, 0.3),
    Setting("misses, weighted", _weighted, 0.25),
]


def _run(rng: np.random.Generator, setting: Setting, effect: float, top: int) -> tuple[pd.DataFrame, float]:
    """The rows, and the first one's overlap with the planted subgroup."""
    table = patients(rng)
    data = setting.draw(rng, table, effect * planted(table))
    table = table.iloc[data.get("subject_ids", slice(None))].reset_index(drop=True)
    scores, numbers = {"loss": data.pop("loss").astype(float)}, table[["age", "bmi"]]
    report = tf.evaluate_scores(scores, table[list(CATEGORIES)], covariates=numbers, higher_is_better=False, **data)
    rows = report.worst_subgroups("loss", top=top, seed=int(rng.integers(2**31)))
    found, truth = selected(table, rows["conditions"][0]), planted(table)
    return rows, (found & truth).sum() / (found | truth).sum()


def outcome(setting: Setting, runs: int, planted_runs: int) -> Outcome:
    rng = generator("subgroups", setting.name)
    fair = pd.concat([_run(rng, setting, 0, 1)[0] for _ in range(runs)])
    unfair = [_run(rng, setting, setting.effect, 2) for _ in range(planted_runs)]
    return Outcome(
        (fair["adjusted_p"] < 0.05).mean(),
        np.mean([rows["adjusted_p"][0] < 0.05 and overlap >= 0.5 for rows, overlap in unfair]),
        np.mean([rows["adjusted_p"][1] < 0.05 for rows, _ in unfair]),
        (fair["value"] - fair["reference_value"]).mean(),
        fair["difference"].mean(),
        np.mean([rows["difference"][0] for rows, _ in unfair]),
    )
