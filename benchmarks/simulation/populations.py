"""Finite populations, real or made up, from which studies draw their patients."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.simulation.trials import generator

DATA = Path(__file__).parents[3] / "shared" / "data"
ECG_LABELS = ("1dAVb", "RBBB", "LBBB", "SB", "AF", "ST")
_SIZE = 100_000  # rows in each made-up group


class Population:
    """A table with a `group` column, and a `patient` column if patients repeat."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table.reset_index(drop=True)
        self.columns = {name: column.to_numpy() for name, column in self.table.items()}
        patient = self.columns.get("patient", np.arange(len(table)))
        people = pd.DataFrame({"patient": patient, "group": self.columns["group"]})
        self._order = np.argsort(patient, kind="stable")
        _, self._first, self._rows = np.unique(patient[self._order], return_index=True, return_counts=True)
        home = people["group"].to_numpy()[self._order[self._first]]
        self._homes = [np.flatnonzero(home == name) for name in np.unique(home)]

    def draw(self, rng: np.random.Generator, sizes: int | tuple[int, ...]) -> dict[str, np.ndarray]:
        """So many patients of each group, or with one number, of everyone. They are drawn with replacement."""
        if isinstance(sizes, int):
            chosen = rng.integers(len(self._first), size=sizes)
        else:
            chosen = np.concatenate([rng.choice(home, size) for home, size in zip(self._homes, sizes, strict=True)])
        counts = self._rows[chosen]
        patient = np.arange(len(chosen)).repeat(counts)
        within = np.arange(len(patient)) - (counts.cumsum() - counts)[patient]
        rows = self._order[self._first[chosen][patient] + within]
        sample = {name: column[rows] for name, column in self.columns.items()}
        if "patient" in sample:
            sample["patient"] = patient
        return sample


@cache
def real(name: str) -> pd.DataFrame:
    """Raises FileNotFoundError where the files, which are not distributed with the source, are absent."""
    return pd.read_csv(DATA / name)


def twins(table: pd.DataFrame) -> pd.DataFrame:
    """Two groups that hold the same rows, so that the model is exactly fair."""
    second = table.assign(group=1)
    if "patient" in table:
        second["patient"] += table["patient"].max() + 1
    return pd.concat([table.assign(group=0), second])


def _with_second_model(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    noise = rng.normal(size=len(table)) * np.where(table["group"] == 1, 0.8, 0.4)
    return table.assign(preds=expit(table["logit"]), baseline=expit(table["logit"] + noise))


def scores(separations: tuple[float, ...], images: int = 1, prevalence: float = 0.3) -> pd.DataFrame:
    """Normal scores, with each group's positives so many deviations above its negatives."""
    rng, size = generator("scores", separations, images), _SIZE * len(separations)
    group, patient = np.arange(size) // _SIZE, np.arange(size) // images
    latent = (rng.normal(size=size) + rng.normal(size=size)[patient]) / np.sqrt(2)
    target = (rng.random(size) < prevalence)[patient]
    table = pd.DataFrame({"group": group, "target": target, "logit": latent + np.take(separations, group) * target - 1})
    if images > 1:
        table["patient"] = patient
    return _with_second_model(table, rng)


def case_mix(gap: float, sites: int = 2) -> pd.DataFrame:
    """Sites, of which the second has more of the hard cases. `gap` makes the model worse there in every stratum."""
    rng, tables = generator("case mix"), []
    for stratum, (separation, prevalence) in enumerate([(2.4, 0.2), (1.5, 0.3), (0.8, 0.45)]):
        target, latent = rng.random(10_000) < prevalence, rng.normal(size=10_000)
        for group, copies in enumerate([(5, 3, 2)[stratum], (2, 3, 5)[stratum], (3, 4, 3)[stratum]][:sites]):
            logit = latent + (separation - gap * group) * target - 1 + 0.3 * stratum
            tables += [pd.DataFrame({"group": group, "stratum": stratum, "target": target, "logit": logit})] * copies
    return _with_second_model(pd.concat(tables), rng)


def dice(draw: Callable[[np.random.Generator, int, int], Any]) -> pd.DataFrame:
    """`draw(rng, group, size)` gives a group's scores."""
    rng = generator("dice")
    table = pd.concat([pd.DataFrame({"group": group, "dice": draw(rng, group, _SIZE)}) for group in range(2)])
    change = rng.normal(0.01 * table["group"], 0.01)
    return table.assign(baseline=(table["dice"] * (1 - change)).clip(0, 1))


def failing(rates: tuple[float, float]) -> pd.DataFrame:
    """Dice of about 0.9, or 0 for a failure."""
    return dice(lambda rng, group, size: rng.uniform(0.82, 0.98, size) * (rng.random(size) >= rates[group]))


def compas() -> pd.DataFrame:
    """African-American and Caucasian defendants. The baseline has the deciles, and the model their three levels."""
    table = real("compas.csv").query("race in ['African-American', 'Caucasian']")
    columns = {
        "group": (table["race"] == "Caucasian").astype(int),
        "stratum": pd.factorize(table["age_cat"])[0],
        "target": table["two_year_recid"],
        "preds": table["score_text"].map({"Low": 0.3, "Medium": 0.6, "High": 0.85}),
        "baseline": table["decile_score"] / 10 - 0.05,
    }
    return pd.DataFrame(columns)


def deciles() -> pd.DataFrame:
    return compas().assign(preds=lambda table: table["baseline"])


def ecg(label: str) -> pd.DataFrame:
    table = real("ecg.csv")
    return pd.DataFrame({"group": table["sex"] == "M", "target": table[f"y_{label}"], "preds": table[f"prob_{label}"]})


def chest_xrays() -> pd.DataFrame:
    table = real("chest_xray_dice.csv.gz")
    columns = {"group": table["sex"] == "M", "patient": table["patient_id"], "dice": table["rca_dice"]}
    return pd.DataFrame(columns | {"stratum": table["view"] == "PA"})


def boston() -> pd.DataFrame:
    table = real("boston_regression.csv")
    return pd.DataFrame({"group": table["AGE"] > 75, "target": table["MEDV"], "preds": table["prediction"]})


def adult() -> pd.DataFrame:
    """The model is the share of high incomes among people of the same education and marital status."""
    table = real("adult.csv.gz")
    target = table["income"].str.contains(">")
    share = target.groupby([table["education"], table["marital-status"]]).transform("mean").clip(0.01, 0.99)
    return pd.DataFrame({"group": table["gender"] == "Male", "target": target, "preds": share})
