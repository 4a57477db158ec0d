"""`adjust_for` a number: two groups that differ in the size of their lesions, on which the outcome depends."""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import expit, stdtr

import torchfair as tf
from benchmarks.simulation.trials import generator


class Setting(NamedTuple):
    outcome: str  # "Dice", whether a lesion is "found", or "Dice, by two axes" whose product is the size
    shift: float  # between the groups' mean log sizes, in deviations
    patients: int  # in each group


class Outcome(NamedTuple):
    """Shares of runs. The first three are of a model that treats lesions of one size alike."""

    crude: float  # that the crude interval leaves out 0
    adjusted: float  # that the adjusted p-value is under 0.05
    tested: float  # that there is one
    power: float
    regression_power: float  # of least squares on the group and a cubic in log size


_TWO_AXES = "Dice, by two axes"
SETTINGS = [Setting(*each) for each in product(("Dice", "found"), (0.5, 1.0), (50, 250, 2500))]
SETTINGS += [Setting(_TWO_AXES, 0.5, patients) for patients in (50, 250, 2500)]
_NOISE = {"Dice": 0.4, _TWO_AXES: 0.4, "found": 2.3}  # roughly one patient's deviation, on the scale of the logit


def _draw(rng: np.random.Generator, setting: Setting, gap: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    group = np.arange(2).repeat(setting.patients)
    log_size = rng.normal(setting.shift * group)
    logit = 0.6 * log_size + gap * group
    if setting.outcome == "found":
        return group, log_size[None], rng.random(len(group)) < expit(0.5 + logit)
    dice, axes = expit(1.5 + logit + rng.normal(0, _NOISE["Dice"], len(group))), log_size[None]
    if setting.outcome == _TWO_AXES:
        axes = (log_size + np.outer([1, -1], rng.normal(size=len(group)))) / 2
    return group, axes, dice


def _contrast(group: np.ndarray, log_axes: np.ndarray, result: np.ndarray) -> tuple[bool, float]:
    covariates = {f"axis {index}": np.exp(axis) for index, axis in enumerate(log_axes)}
    shared = {"groups": group, "covariates": covariates}
    if result.dtype == bool:
        report = tf.evaluate(result, np.ones(len(group), int), metrics=["equal_opportunity_difference"], **shared)
    else:
        report = tf.evaluate_segmentation(dice=result, metrics=["dice_gap"], **shared)
    row = report.contrasts(adjust_for=list(covariates)).iloc[0]
    return row["crude_low"] > 0 or row["crude_high"] < 0, row["p_value"]


def _regression_p_value(group: np.ndarray, log_axes: np.ndarray, result: np.ndarray) -> float:
    columns = np.column_stack([group, np.vander(log_axes.sum(0), 4)])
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
