"""`verdicts()["cases_needed"]`. Sizes for two groups are those of the usual formula for a test of equivalence."""

import numpy as np
import pytest
from scipy.stats import norm

from torchfair import FairnessReport, evaluate

TPR, FPR = "equal_opportunity_difference", "false_positive_rate_difference"


def rows(*groups):
    """Each group is its cases, those that are found, its non-cases and its false alarms."""
    counts = [n for cases, found, others, alarms in groups for n in (found, cases - found, alarms, others - alarms)]
    decision, label = (np.tile(cells, len(groups)).repeat(counts) for cells in ([1, 0, 1, 0], [1, 1, 0, 0]))
    return decision, label, {"g": np.arange(len(groups)).repeat(4).repeat(counts)}


def needed(report, metric=TPR, **options):
    return report.verdicts(**options).loc[("g", metric), "cases_needed"]


def by_formula(rate, band=0.1, confidence=0.95, power=0.8):
    return 4 * rate * (1 - rate) * ((norm.ppf((1 + confidence) / 2) + norm.ppf((1 + power) / 2)) / band) ** 2


EQUAL = rows((100, 77, 50, 15), (100, 77, 50, 15))


def test_two_groups():
    report = evaluate(*EQUAL)
    assert needed(report) == pytest.approx(by_formula(0.77), rel=0.05)
    assert needed(report, FPR) == pytest.approx(by_formula(0.3), rel=0.05)
    assert needed(report, bands={TPR: 0.02}) == pytest.approx(by_formula(0.77, 0.02), rel=0.05)
    assert needed(report, confidence=0.99) == pytest.approx(by_formula(0.77, confidence=0.99), rel=0.05)
    assert needed(evaluate(*EQUAL, privileged=0)) == pytest.approx(by_formula(0.77), rel=0.05)


def test_today_s_gap_and_size_do_not_matter():
    apart = evaluate(*rows((300, 216, 50, 15), (300, 246, 50, 15)))
    assert needed(apart) == pytest.approx(by_formula(0.77), rel=0.05)


def test_a_small_minority():
    report = evaluate(*rows(*((cases, round(0.77 * cases), 50, 15) for cases in (600, 200, 150, 50))))
    assert needed(report) == pytest.approx(5900, rel=0.1)


def test_every_label_and_every_part_of_a_metric_must_pass():
    decision, label, groups = EQUAL
    report = evaluate(np.column_stack([decision] * 3), np.column_stack([label] * 3), groups, num_labels=3)
    assert needed(report) == pytest.approx(by_formula(0.77, power=0.8 ** (1 / 3)), rel=0.06)
    both, name = evaluate(*rows((100, 77, 100, 23), (100, 77, 100, 23))), "equalized_odds_difference"
    assert needed(both, name, bands={name: 0.1}) == pytest.approx(2 * by_formula(0.77, power=0.8**0.5), rel=0.05)


@pytest.mark.parametrize("intervals", ["shown", "all"])
def test_it_is_the_same_in_any_order_and_after_reloading(intervals):
    report = evaluate(*EQUAL)
    decision, label, groups = EQUAL
    assert evaluate(decision[::-1], label[::-1], {"g": groups["g"][::-1]}).verdicts().equals(report.verdicts())
    assert FairnessReport.from_json(report.to_json(intervals=intervals)).verdicts().equals(report.verdicts())


def test_require_says_it():
    report = evaluate(*EQUAL)
    said = f"about {needed(report):.0f} cases in this mix of groups give an 80% chance of passing. It rests on 200."
    with pytest.raises(AssertionError, match=said) as failure:
        report.require()
    assert "non-cases in this mix" in str(failure.value)
    with pytest.raises(AssertionError, match="It rests on 4,000, so more may not help"):
        evaluate(*rows((2000, 1440, 2000, 600), (2000, 1640, 2000, 600))).require()


@pytest.mark.parametrize(
    ("data", "options", "bands"),
    [
        (rows((5000, 4000, 9, 3), (5000, 4000, 9, 3)), {}, {}),
        (rows((500, 100, 9, 3), (500, 400, 9, 3)), {}, {}),
        (rows((20, 20, 9, 3), (20, 19, 9, 3)), {}, {}),
        (rows((100, 77, 9, 3), (100, 77, 9, 3), (0, 0, 9, 3)), {}, {}),
        (rows((100, 77, 9, 3), (100, 77, 9, 3), (9, 7, 9, 3)), {"min_group_size": 20}, {}),
        (EQUAL, {}, {TPR: (0.05, 0.2)}),
        (EQUAL, {}, {TPR: 0}),
        (EQUAL, {}, {TPR: 1e-12}),
        (EQUAL, {"subject_ids": np.tile(np.arange(150), 2)}, {TPR: 0.001}),
    ],
    ids=["within", "outside", "one miss", "no cases", "hidden group", "unequal", "no room", "tiny", "same patients"],
)
def test_no_number_where_none_holds(data, options, bands):
    assert np.isnan(needed(evaluate(*data, **options), bands=bands))


def test_no_number_at_thresholds_chosen_in_each_group():
    _, label, groups = EQUAL
    scores = np.random.default_rng(0).random(len(label))
    chosen = evaluate(scores, label, groups, threshold={"sensitivity": 0.77}, threshold_by="g")
    given = evaluate(scores, label, groups, threshold=chosen.metadata["threshold"], threshold_by="g")
    assert np.isnan(needed(chosen)) and needed(given) == pytest.approx(by_formula(0.77), rel=0.05)
