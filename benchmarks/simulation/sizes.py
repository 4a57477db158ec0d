"""`cases_needed`: a first study of a fair model advises a size, and fresh ones of that size get real verdicts."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

import torchfair as tf
from benchmarks.simulation.trials import generator

EQUAL, UNEQUAL = (0.5, 0.5), (0.6, 0.2, 0.15, 0.05)
_IMAGES = 4
Study = Callable[[np.random.Generator, np.ndarray, dict[str, Any]], tf.FairnessReport]


def rate(level: float, label: int = 1, images: int = 1, labels: int = 0) -> Study:
    """Every sample has `label`. A patient's images, and a sample's labels, have a latent correlation of 0.5."""

    def study(rng: np.random.Generator, groups: np.ndarray, options: dict[str, Any]) -> tf.FairnessReport:
        patients = np.arange(len(groups)) // images
        own = rng.normal(size=(len(groups), labels or 1))
        latent = (own + rng.normal(size=(len(groups), 1))[patients]) / np.sqrt(2)
        decisions = (latent < ndtri(level)).astype(int).squeeze()
        if images > 1:
            options = options | {"subject_ids": patients}
        target = np.full(decisions.shape, label)
        return tf.evaluate(decisions, target, groups[patients], num_labels=labels or None, **options)

    return study


def calibrated(rng: np.random.Generator, groups: np.ndarray, options: dict[str, Any]) -> tf.FairnessReport:
    """Cases are half as common in the last group."""
    risk = rng.beta(np.where(groups == groups.max(), 1, 2), 6)
    return tf.evaluate(risk, rng.random(len(risk)) < risk, groups, **options)


def ranked(rng: np.random.Generator, groups: np.ndarray, options: dict[str, Any]) -> tf.FairnessReport:
    label = rng.random(len(groups)) < 0.3
    return tf.evaluate(ndtr(rng.normal(size=len(groups)) + 1.4 * label - 1), label, groups, **options)


def dice(rng: np.random.Generator, groups: np.ndarray, options: dict[str, Any]) -> tf.FairnessReport:
    return tf.evaluate_segmentation(dice=rng.beta(8, 2, len(groups)), groups=groups, **options)


def organs(rng: np.random.Generator, groups: np.ndarray, options: dict[str, Any]) -> tf.FairnessReport:
    """A scan's quality is shared by its three organs, and the last group varies twice as much."""
    spread = np.where(groups == groups.max(), 0.08, 0.04)[:, None]
    errors = rng.normal(size=(len(groups), 3)) + rng.normal(size=(len(groups), 1))
    return tf.evaluate_segmentation(dice=(0.6 + spread * errors).clip(0, 1), groups=groups, **options)


def weighted(rng: np.random.Generator, groups: np.ndarray, options: dict[str, Any]) -> tf.FairnessReport:
    return rate(0.77)(rng, groups, options | {"sample_weight": rng.lognormal(0, 0.7, len(groups))})


class Setting(NamedTuple):
    name: str
    study: Study
    metric: str
    band: Any
    shares: tuple[float, ...]
    first_size: int
    privileged: int | None = None


_TPR, _FPR = "equal_opportunity_difference", "false_positive_rate_difference"
SETTINGS = [
    Setting("sensitivity 0.77", rate(0.77), _TPR, 0.1, EQUAL, 200),
    Setting("sensitivity 0.77", rate(0.77), _TPR, 0.1, UNEQUAL, 1000),
    Setting("sensitivity 0.77, 8 groups", rate(0.77), _TPR, 0.1, (0.125,) * 8, 1000),
    Setting("sensitivity 0.77, signed", rate(0.77), _TPR, (-0.05, 0.1), UNEQUAL, 300, privileged=0),
    Setting("sensitivity 0.77, 4 images a patient", rate(0.77, images=_IMAGES), _TPR, 0.1, EQUAL, 400),
    Setting("sensitivity 0.77, 4 images a patient", rate(0.77, images=_IMAGES), _TPR, 0.1, UNEQUAL, 1600),
    Setting("sensitivity 0.77, 5 labels", rate(0.77, labels=5), _TPR, 0.1, EQUAL, 300),
    Setting("sensitivity 0.77, log-normal weights", weighted, _TPR, 0.1, EQUAL, 300),
    Setting("false alarms 0.1", rate(0.1, label=0), _FPR, 0.1, UNEQUAL, 400),
    Setting("false alarms 0.03", rate(0.03, label=0), _FPR, 0.1, (0.97, 0.03), 600),
    Setting("disparate impact, rate 0.3", rate(0.3), "disparate_impact", (0.8, 1.2), EQUAL, 400),
    Setting("observed/expected", calibrated, "observed_expected_ratio", (0.8, 1.25), EQUAL, 1000),
    Setting("observed/expected", calibrated, "observed_expected_ratio", (0.8, 1.25), UNEQUAL, 3000),
    Setting("AUC 0.84", ranked, "auc_gap", 0.05, EQUAL, 500),
    Setting("Dice 0.8", dice, "dice_gap", 0.05, EQUAL, 80),
    Setting("Dice 0.8", dice, "dice_gap", 0.05, UNEQUAL, 400),
    Setting("Dice 0.8", dice, "dice_gap", 0.05, UNEQUAL, 100),
    Setting("Dice, 3 organs, unequal spread", organs, "dice_gap", 0.03, EQUAL, 120),
]


def _verdict(setting: Setting, rng: np.random.Generator, groups: np.ndarray) -> Any:
    report = setting.study(rng, groups, {"metrics": [setting.metric], "privileged": setting.privileged})
    return report.verdicts({setting.metric: setting.band}).iloc[0]


def outcome(setting: Setting, runs: int, each: int = 5) -> tuple[float, float, float]:
    """The share of inconclusive first studies that advise a size, its median, and the share of fresh ones that pass.

    Every `each` fresh studies have a first study of their own, whose groups have exactly the setting's shares.
    """
    rng, advised, passed = generator("sizes", setting.name, setting.shares), [], list[bool]()
    mix = np.arange(len(setting.shares)).repeat(np.rint(np.multiply(setting.shares, setting.first_size)).astype(int))
    while len(passed) < runs and len(advised) < runs:
        first = _verdict(setting, rng, _by_patient(mix))
        if first["verdict"] == "inconclusive":
            advised.append(first["cases_needed"])
        for _ in range(each * (first["cases_needed"] > 0)):
            groups = rng.choice(len(setting.shares), int(first["cases_needed"]), p=setting.shares)
            passed.append(_verdict(setting, rng, groups)["verdict"] == "within")
    return float(np.isfinite(advised).mean()), float(np.nanmedian(advised)), float(np.mean(passed))


def _by_patient(groups: np.ndarray) -> np.ndarray:
    """In an order whose first part, which is all that a study of patients uses, has the same shares."""
    return groups[np.argsort(np.arange(len(groups)) % _IMAGES, kind="stable")]
