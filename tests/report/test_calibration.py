"""`FairnessReport.calibration`, against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from support import real_data

from torchfair import ClassificationFairness, FairnessReport, evaluate, evaluate_regression

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def sigmoid(logits):
    return 1 / (1 + np.exp(-logits))


def drawn(n=800, seed=0, intercept=0.4, slope=0.7):
    random = np.random.default_rng(seed)
    logits = random.normal(-1, 1.5, n)
    return logits, (random.random(n) < sigmoid(intercept + slope * logits)).astype(int), np.arange(n) % 2


LOGITS, TARGET, GROUP = drawn()
FIRST = GROUP == 0


def models(logits, target, **options):
    design = np.ones((len(logits), 1))
    return {
        "intercept": sm.GLM(target, design, sm.families.Binomial(), offset=logits, **options),
        "slope": sm.GLM(target, np.column_stack([design, logits]), sm.families.Binomial(), **options),
    }


def of(report, group="0"):
    return report.calibration().xs(group, level="group").droplevel("attribute")


@pytest.mark.parametrize("preds", [LOGITS, sigmoid(LOGITS)], ids=["logits", "probabilities"])
def test_values_and_intervals(preds):
    table = of(evaluate(preds, TARGET, GROUP))
    assert table.loc["observed_expected", "value"] == pytest.approx(TARGET[FIRST].sum() / sigmoid(LOGITS[FIRST]).sum())
    for name, model in models(LOGITS[FIRST], TARGET[FIRST]).items():
        wider = max((model.fit(cov_type=kind, tol=1e-12) for kind in ("nonrobust", "HC0")), key=lambda fit: fit.bse[-1])
        expected = [wider.params[-1], *wider.conf_int()[-1]]
        assert table.loc[name, ["value", "low", "high"]].tolist() == pytest.approx(expected, abs=1e-5)


def test_weights_count_only_by_their_ratios():
    weights = np.arange(800) // 2 % 4
    table = of(evaluate(LOGITS, TARGET, GROUP, sample_weight=weights))
    for name, model in models(LOGITS[FIRST], TARGET[FIRST], freq_weights=weights[FIRST]).items():
        assert table.loc[name, "value"] == pytest.approx(model.fit().params[-1])
    pd.testing.assert_frame_equal(of(evaluate(LOGITS, TARGET, GROUP, sample_weight=weights * 1000)), table)


def test_patients_are_clusters():
    logits, target, group, ids = (column.repeat(3) for column in (LOGITS, TARGET, GROUP, np.arange(800)))
    table, rows = of(evaluate(logits, target, group, subject_ids=ids)), group == 0
    for name, model in models(logits[rows], target[rows]).items():
        low, high = model.fit(cov_type="cluster", cov_kwds={"groups": ids[rows]}).conf_int()[-1]
        assert table.loc[name, "high"] - table.loc[name, "low"] == pytest.approx(high - low, rel=0.01)


def test_any_order_gives_the_same_bits():
    columns = LOGITS.round(1), TARGET, GROUP, np.arange(800) // 6, 1 + np.arange(800) % 3

    def table(rows):
        *data, ids, weights = (column[rows] for column in columns)
        return evaluate(*data, subject_ids=ids, sample_weight=weights).calibration()

    assert table(np.arange(800)).equals(table(np.random.default_rng(0).permutation(800)))


def test_each_label_and_a_reloaded_report():
    preds, target = np.column_stack([LOGITS, LOGITS / 2]), np.column_stack([TARGET, TARGET])
    report = evaluate(preds, target, GROUP, num_labels=2, class_names=["a", "b"], metrics=["auc_gap"])
    with pytest.raises(ValueError, match="need the samples"):
        FairnessReport.from_json(report.to_json(intervals=False)).calibration()
    slopes = of(report).xs("slope", level="statistic")["value"]
    assert slopes["b"] == pytest.approx(2 * slopes["a"])
    assert FairnessReport.from_json(report.to_json()).calibration().equals(report.calibration())


def test_binned_scores_count_as_often_as_they_occurred():
    preds = ((sigmoid(LOGITS) * 8).astype(int) + 0.5) / 8
    metric = ClassificationFairness(num_groups=2, score_bins=4096, score_type="probability")
    metric.update(preds, TARGET, GROUP)
    binned, exact = (of(each)[["value", "low", "high"]] for each in (metric.report(), evaluate(preds, TARGET, GROUP)))
    assert binned.to_numpy() == pytest.approx(exact.to_numpy(), abs=0.01)


def test_probabilities_of_exactly_0_or_1():
    preds, target = np.append(sigmoid(LOGITS), [0, 0, 1, 1]), np.append(TARGET, [0, 1, 1, 1])
    table = of(evaluate(preds, target, np.zeros(804, int)))
    nearly = np.append(LOGITS, [-25, -25, 25, 25])
    assert table.loc["intercept", "value"] == pytest.approx(
        models(nearly, target)["intercept"].fit().params[0], abs=1e-4
    )
    assert table.loc["slope", "value"] == pytest.approx(models(LOGITS, TARGET)["slope"].fit().params[1])
    assert "1 sample whose probability of 0 or 1 was wrong" in table.loc["slope", "reason"]


@pytest.mark.parametrize(
    ("preds", "target", "statistic", "has_value", "reason"),
    [
        ([0.1, 0.4, 0.4, 0.9], [0, 0, 1, 1], "slope", False, "separate the labels"),
        ([0.9, 0.8, 0.2, 0.1], [0, 0, 1, 1], "slope", False, "separate the labels"),
        ([0.3] * 4, [0, 1, 0, 1], "slope", False, "is the same"),
        ([0.1, 0.2, 0.3], [0, 0, 0], "intercept", False, "one label only"),
        ([0, 0, 1, 1], [0, 1, 1, 1], "intercept", False, "exactly 0 or 1"),
        ([0.1, 0.6, 0.4, 0.9], [0, 0, 1, 1], "slope", True, "5 independent samples"),
    ],
)
def test_what_a_group_cannot_give(preds, target, statistic, has_value, reason):
    groups = [*GROUP, *["odd"] * len(preds)]
    row = of(evaluate([*sigmoid(LOGITS), *preds], [*TARGET, *target], list(map(str, groups))), "odd").loc[statistic]
    assert np.isfinite(row["value"]) == has_value and np.isnan(row["low"]) and reason in row["reason"]


def test_a_group_under_min_group_size_is_withheld():
    table = of(evaluate(LOGITS, TARGET, np.arange(800) // 390, min_group_size=30), "2")
    assert (
        table[["value", "low", "high"]].isna().all(axis=None) and table["reason"].str.contains("min_group_size").all()
    )


def test_it_needs_probabilities_and_labels():
    for report, reason in [
        (evaluate(LOGITS, groups=GROUP), "no target"),
        (evaluate(LOGITS > 0, TARGET, GROUP), "holds decisions"),
        (evaluate(LOGITS, TARGET, GROUP, score_type="raw"), "probabilities"),
        (evaluate_regression(LOGITS, TARGET, GROUP), "regression report"),
        (ClassificationFairness().report(), "no samples"),
    ]:
        with pytest.raises(ValueError, match=reason):
            report.calibration()


def test_compas():
    data = real_data("compas.csv")
    table = evaluate(data["decile_score"] / 10, data["two_year_recid"], data[["sex"]]).calibration()
    assert table.xs("observed_expected", level="statistic")["value"].tolist() == pytest.approx(
        [0.85567, 1.03062], abs=1e-5
    )


@pytest.mark.parametrize("visits", [1, 4])
def test_coverage(visits):
    logits, target, _ = drawn(200 * 120, intercept=0, slope=1)  # 200 groups with about 40 cases each
    patient = np.arange(200 * 120).repeat(visits)
    report = evaluate(
        logits[patient], target[patient], patient % 200, num_groups=200, subject_ids=patient, metrics=["auc_gap"]
    )
    for name, truth in {"observed_expected": 1, "intercept": 0, "slope": 1}.items():
        rows = report.calibration().xs(name, level="statistic")
        assert ((rows["low"] <= truth) & (truth <= rows["high"])).mean() >= 0.92
