"""`adjust_for` a number: two groups that differ in the size of their lesions, on which the outcome depends."""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import expit, stdtr

import torchfair as tf
from benchmarks.simulation.trials import generator


class Setting(NamedTuple):
    outcome: str  # "Dice", or whether a lesion is "found"
    shift: float  # between the groups' mean log sizes, in deviations
    patients: int  # in each group


class Outcome(NamedTuple):
    """Shares of runs. The first three are of a model that treats lesions of one size alike."""

    crude: float  # that the crude interval leaves out 0
    adjusted: float  # that the adjusted p-value is under 0.05
    tested: float  # that there is one
    power: float
    regression_power: float  # of least squares on the group and a cubic in log size


SETTINGS = [Setting(*each) for each in product(("Dice", "found"), (0.5, 1.0), (50, 250, 2500))]
_NOISE = {"Dice": 0.4, "found": 2.3}  # roughly one patient's deviation, on the scale of the logit


def _draw(rng: np.random.Generator, setting: Setting, gap: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    group = np.arange(2).repeat(setting.patients)
    log_size = rng.normal(setting.shift * group)
    logit = 0.6 * log_size + gap * group
    if setting.outcome == "Dice":
        return group, log_size, expit(1.5 + logit + rng.normal(0, _NOISE["Dice"], len(group)))
    return group, log_size, rng.random(len(group)) < expit(0.5 + logit)


def _contrast(group: np.ndarray, log_size: np.ndarray, result: np.ndarray) -> tuple[bool, float]:
    shared = {"groups": group, "covariates": {"size": np.exp(log_size)}}
    if result.dtype == bool:
        report = tf.evaluate(result, np.ones(len(group), int), metrics=["equal_opportunity_difference"], **shared)
    else:
        report = tf.evaluate_segmentation(dice=result, metrics=["dice_gap"], **shared)
    row = report.contrasts(adjust_for="size").iloc[0]
    return row["crude_low"] > 0 or row["crude_high"] < 0, row["p_value"]


def _regression_p_value(group: np.ndarray, log_size: np.ndarray, result: np.ndarray) -> float:
    columns = np.column_stack([group, np.vander(log_size, 4)])
    coefficients, (squares,), *_ = np.linalg.lstsq(columns, result.astype(float), rcond=None)
    freedom = len(group) - columns.shape[1]
    variance = squares / freedom * np.linalg.inv(columns.T @ columns)[0, 0]
    return 2 * stdtr(freedom, -abs(coefficients[0]) / np.sqrt(variance))


def outcome(setting: Setting, runs: int) -> Outcome:
    """For power, the gap is about three standard errors."""
    rng, gap = generator(*setting), 3 * _NOISE[setting.outcome] * np.sqrt(2 / setting.patients)
    crude, p_value = np.transpose([_contrast(*_draw(rng, setting, 0)) for _ in range(runs)])
    unfair = [_draw(rng, setting, gap) for _ in range(runs // 2)]
    powers = np.mean([(_contrast(*each)[1] < 0.05, _regression_p_value(*each) < 0.05) for each in unfair], 0)
    return Outcome(crude.mean(), (p_value < 0.05).mean(), np.isfinite(p_value).mean(), *powers)
