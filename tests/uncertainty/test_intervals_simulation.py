"""A seeded slice of benchmarks/simulation. Its few runs catch a broken method; the full table measures a sound one."""

import numpy as np
import pytest
from scipy import stats

from benchmarks.simulation import spots
from benchmarks.simulation.settings import AUC, IMPACT, MEAN, RATE
from benchmarks.simulation.trials import Design, outcome

RUNS = 160


def most(share, runs):
    """The highest observed share that is credible where the true one is `share`."""
    return (stats.binom.ppf(0.99, runs, share) + 0.5) / runs


@pytest.mark.parametrize(
    ("case", "design"),
    [
        (AUC, Design(2, "equal", 2000)),
        (AUC, Design(2, "95/5", 200)),
        (RATE, Design(8, "95/5", 2000)),
        (RATE, Design(2, "equal", 2000, images=10)),
        (IMPACT, Design(8, "equal", 2000)),
        (MEAN, Design(8, "equal", 2000, images=10)),
    ],
    ids=lambda value: getattr(value, "name", None) or "-".join(map(str, value)),
)
def test_coverage_false_alarms_power_and_width(case, design):
    found = outcome(case, design, RUNS, RUNS // 2)
    assert 1 - found.fair_coverage <= most(0.05, RUNS) and 1 - found.coverage <= most(0.05, RUNS // 2)
    assert found.false_alarms <= most(0.05, RUNS)
    assert found.power >= found.honest_power - 0.15
    assert np.isnan(found.width_ratio) or found.width_ratio <= 1.25


@pytest.mark.parametrize("name", ["equity-scaled Dice", "Dice gap, patients in several groups"])
def test_other_comparisons(name):
    fair_coverage, coverage, false_alarms, _ = spots.check(next(spot for spot in spots.SPOTS if spot.name == name), 80)
    assert max(1 - fair_coverage, 1 - coverage, false_alarms) <= most(0.05, 80)
