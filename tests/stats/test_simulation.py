"""A seeded slice of benchmarks/simulation. Its few runs catch a broken method; the full tables measure a sound one."""

import numpy as np
import pytest
from scipy import stats

from benchmarks.simulation import case_mix, changes, contrasts, families, seeds, sizes, spots, subgroups, trials
from benchmarks.simulation.settings import AUC, IMPACT, MEAN, RATE
from benchmarks.simulation.trials import Design

pytestmark = pytest.mark.filterwarnings("ignore::torchfair.FairnessWarning")


def most(runs):
    """The highest share of misses that is credible where the true one is 5%."""
    return (stats.binom.ppf(0.995, runs, 0.05) + 0.5) / runs


def named(settings, name):
    return next(setting for setting in settings if setting.name == name)


def run(outcome, setting, runs):
    try:
        return outcome(setting, runs)
    except FileNotFoundError as error:
        pytest.skip(f"{error.filename} is not distributed with the source")


@pytest.mark.parametrize(
    ("case", "design"),
    [
        (AUC, Design(2, "95/5", 2000)),
        (RATE, Design(2, "equal", 2000, images=10)),
        (IMPACT, Design(8, "equal", 2000)),
        (MEAN, Design(8, "equal", 2000, images=10)),
    ],
    ids=["auc", "tpr", "disparate_impact", "dice"],
)
def test_gaps(case, design):
    found = trials.outcome(case, design, 120, 80)
    assert max(1 - found.fair_coverage, found.false_alarms) <= most(120) and 1 - found.coverage <= most(80)
    assert found.agreement >= 0.97 and found.power >= found.reference_power - 0.1
    assert np.isnan(found.width_ratio) or found.width_ratio <= 1.25


@pytest.mark.parametrize("name", ["equity-scaled Dice", "Dice gap, patients in several groups"])
def test_other_comparisons(name):
    fair_coverage, coverage, false_alarms, _ = spots.check(named(spots.SPOTS, name), 50)
    assert max(1 - fair_coverage, 1 - coverage, false_alarms) <= most(50)


@pytest.mark.parametrize(
    ("name", "runs"),
    [
        ("scores, Youden's threshold", 50),
        ("case mix only, adjusted", 50),
        ("COMPAS by race, paired", 40),
        ("tight Dice", 60),
        ("chest X-rays, fair", 120),
    ],
)
def test_contrasts(name, runs):
    found = run(contrasts.outcome, named(contrasts.STUDIES, name), runs)
    assert 1 - found.coverage <= most(runs) and found.agreement >= 0.97
    assert not found.alarms > most(runs) and not found.width > 1.6


@pytest.mark.parametrize("patients", [50, 2500])
def test_adjusting_for_size_accuses_no_group_that_differs_in_size_alone(patients):
    found = case_mix.outcome(case_mix.Setting("Dice", 0.5, patients), 100)
    assert found.adjusted <= most(100) < found.crude and found.tested > 0.97
    assert found.power >= found.regression_power - 0.2


@pytest.mark.parametrize(("name", "runs"), [("ECG, 6 labels, 827 patients", 10), ("chest X-rays, 100 patients", 80)])
def test_a_fair_model_is_seldom_accused_anywhere(name, runs):
    _, accused, if_not_adjusted = run(families.outcome, named(families.FAMILIES, name), runs)
    assert accused <= most(runs) < if_not_adjusted


@pytest.mark.parametrize(
    ("name", "found"), [("2% failures", 0.64), ("the same by patient", 0.99), ("unequal variances", 0.5)]
)
def test_the_search_seldom_accuses_a_fair_model_and_finds_a_planted_subgroup(name, found):
    outcome = run(lambda setting, runs: subgroups.outcome(setting, runs, 8), named(subgroups.SETTINGS, name), 30)
    assert outcome.false_alarms <= most(30) and outcome.found >= stats.binom.ppf(0.01, 8, found) / 8
    assert abs(outcome.fair_difference) < outcome.fair_naive / 4


@pytest.mark.parametrize("name", ["scores, 4 images a patient", "tight Dice"])
def test_changes_from_a_baseline(name):
    found = changes.outcome(named(changes.SETTINGS, name), 40)
    assert max(1 - found.coverage, found.false_alarms) <= most(40) and found.agreement == 1


def test_seeds_that_vary_raise_few_false_alarms():
    found = seeds.outcome(seeds.Setting("seeds", 3, 0.15, (2000, 2000)), 50)
    assert found.false_alarms <= most(50) < found.joined_false_alarms and found.power > 0.25


def test_fresh_studies_of_the_advised_size_pass_four_times_in_five():
    found = np.array([sizes.outcome(sizes.SETTINGS[index], 60) for index in (1, 4, 6, 8, 11, 14)])
    assert (found[:, 0] == 1).all() and 0.74 < found[:, 2].mean() < 0.86
    assert (found[:, 2] > 0.6).all() and (found[:, 2] < 0.96).all()
