"""Intervals against outside figures, and on samples that are tiny, weighted, repeated or reordered."""

import random
import tracemalloc
import zlib
from collections import namedtuple

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats
from sklearn.metrics import average_precision_score, balanced_accuracy_score, f1_score, roc_auc_score
from support import real_data

import torchfair as tf
from benchmarks.simulation import references
from torchfair._stats.intervals.group_rows import group_rows
from torchfair._stats.results import IntervalOptions
from torchfair._tasks.catalog import DEFINITIONS, STATISTICS
from torchfair._tasks.segmentation.catalog import SEGMENTATION

pytestmark = pytest.mark.filterwarnings("ignore::torchfair.FairnessWarning", "error::RuntimeWarning")

NUMBERS = ("value", "low", "high", "p_value", "chance", "size_low", "size_high")
NAMED = [
    kind
    for kind in (getattr(tf, name) for name in tf.__all__)
    if isinstance(kind, type) and getattr(kind, "definition", None) in DEFINITIONS.values()
]
NAMED = [kind for kind in NAMED if kind not in (tf.NSDGap, tf.HD95Gap)]
OF_MASKS = [name for name, statistic in STATISTICS.items() if {*statistic.columns} <= SEGMENTATION.columns]
NEED_MASKS = set(OF_MASKS) - {"mean_dice"}
GroupIntervals = namedtuple("GroupIntervals", "low high reasons")


def fed(metric, **data):
    metric.update(**data)
    return metric


def numbers(interval):
    return np.array([getattr(interval, name) for name in NUMBERS])


def by_group(metric):
    analysis = metric._all_samples()
    statistic = metric.definition.statistics[0]
    rows = pd.DataFrame(group_rows(analysis, [statistic], IntervalOptions(), analysis.cohort.attributes))
    return GroupIntervals(
        rows["low"].to_numpy(), rows["high"].to_numpy(), [None if pd.isna(each) else each for each in rows["reason"]]
    )


def decisions(*counts):
    """A group for each (hits, size)."""
    preds = np.concatenate([np.arange(size) < hits for hits, size in counts])
    return {"preds": preds, "groups": np.repeat(np.arange(len(counts)), [size for _, size in counts])}


def scores(size, groups=3, seed=0, prevalence=0.3):
    rng = np.random.default_rng(seed)
    target = rng.random(size) < prevalence
    preds = 1 / (1 + np.exp(0.6 - rng.normal(size=size) - 1.2 * target))
    return {"preds": preds.astype(np.float32), "target": target, "groups": rng.integers(groups, size=size)}


def data_for(metric, size, groups=3, seed=0):
    data = scores(size, groups, seed)
    for column in metric.definition.columns & {"dice", "values"}:
        return {column: data["preds"], "groups": data["groups"]}
    if "risk" in metric.definition.columns:
        time = np.random.default_rng(seed).exponential(1 / data["preds"]).round(1)
        return {"risk": data["preds"], "time": time, "event": data["target"], "groups": data["groups"]}
    return data


def absolute_error(preds, target):
    return (preds - target).abs().mean()


@pytest.mark.parametrize("counts", [(81, 263), (15, 148), (0, 20), (1, 29), (0, 5), (5, 5), (0, 1), (7000, 10000)])
def test_a_rate_gets_the_clopper_pearson_interval(counts):
    found = by_group(fed(tf.StatisticalParityDifference(), **decisions(counts, (3, 9))))
    exact = stats.binomtest(*counts).proportion_ci(method="exact")
    assert (found.low[0], found.high[0]) == pytest.approx(exact, abs=1e-12)


def test_the_references_give_outside_figures():
    assert references.wilson(81 / 263, 263) == pytest.approx(stats.binomtest(81, 263).proportion_ci(method="wilson"))
    # Wilson: 56/70 is 0.6918 to 0.8770, 48/80 is 0.4905 to 0.7004.
    # So the limits are 0.2 - hypot(0.1082, 0.1004) and 0.2 + hypot(0.0770, 0.1095).
    first, second = references.Group(0.8, np.nan, 70), references.Group(0.6, np.nan, 80)
    assert references.newcombe(first, second) == pytest.approx((0.0524, 0.3339), abs=1e-4)
    # Placements: positives 1/2, 1, 1 (variance 1/12); negatives 1, 2/3 (variance 1/18). 1/36 + 1/36.
    found = references.delong(np.array([1.0, 2, 3, 4, 5]), np.array([0, 1, 0, 1, 1], bool), np.arange(5))
    assert found[:2] == pytest.approx((5 / 6, 1 / 18))


def test_a_signed_difference_is_near_newcombes_score_interval():
    found = fed(tf.StatisticalParityDifference(privileged=1), **decisions((56, 70), (48, 80))).interval()
    assert (found.low, found.high) == pytest.approx((0.0524, 0.3339), abs=0.005)
    assert (found.size_low, found.size_high) == (found.low, found.high)


def test_a_large_ratio_gets_the_log_interval():
    found = fed(tf.DisparateImpact(), **decisions((1500, 5000), (2000, 5000))).interval()
    expected = stats.contingency.relative_risk(1500, 5000, 2000, 5000).confidence_interval()
    assert (found.low, found.high) == pytest.approx(expected, abs=1e-3)


def test_the_p_value_of_two_rates_is_the_g_tests():
    found = fed(tf.StatisticalParityDifference(), **decisions((300, 1000), (335, 1000))).interval(resamples=20_000)
    expected = stats.chi2_contingency([[300, 700], [335, 665]], correction=False, lambda_="log-likelihood").pvalue
    assert found.p_value == pytest.approx(expected, abs=0.006)
    # The mean absolute value of a normal is its deviation times sqrt(2 / pi).
    assert found.chance == pytest.approx(np.sqrt(2 * 0.3175 * 0.6825 / 1000 * 2 / np.pi), rel=0.02)


@pytest.mark.parametrize("decimals", [1, 7])
def test_large_groups_get_delongs_interval(decimals):
    data = scores(20_000, 2)
    data["preds"] = data["preds"].round(decimals)
    found = fed(tf.AUCGap(), **data)
    for group, (low, high) in enumerate(zip(*by_group(found)[:2], strict=True)):
        rows = data["groups"] == group
        auc, variance, *_ = references.delong(data["preds"][rows], data["target"][rows], np.arange(rows.sum()))
        assert auc == pytest.approx(roc_auc_score(data["target"][rows], data["preds"][rows]))
        assert (low, high) == pytest.approx(stats.norm.interval(0.95, auc, variance**0.5), abs=4e-4)


def theil(target, preds):
    share = ((preds > 0.5) - target.astype(float) + 1) / ((preds > 0.5) - target.astype(float) + 1).mean()
    return np.mean(share * np.log(np.where(share > 0, share, 1)))


@pytest.mark.parametrize(
    ("name", "oracle"),
    [
        ("average_precision", average_precision_score),
        ("f1", lambda target, preds: f1_score(target, preds > 0.5)),
        ("balanced_accuracy", lambda target, preds: balanced_accuracy_score(target, preds > 0.5)),
        ("brier", lambda target, preds: np.mean((preds - target) ** 2)),
        ("theil_index", theil),
    ],
)
def test_widths_match_a_plain_bootstrap(name, oracle):
    data, rng = scores(3000, 1), np.random.default_rng(0)
    options = {"threshold": 0.5} if "decision" in STATISTICS[name].columns else {}
    found = by_group(fed(tf.Disparity(name, **options), **data))
    values = [oracle(data["target"][rows], data["preds"][rows]) for rows in rng.integers(3000, size=(400, 3000))]
    assert found.high[0] - found.low[0] == pytest.approx(2 * 1.96 * np.std(values), rel=0.12)


def test_large_means_get_welchs_interval():
    rng = np.random.default_rng(0)
    first, second = rng.normal(-5, 1, 5000), rng.normal(-5.2, 3, 8000)
    found = fed(tf.ScoreGap(), values=np.r_[first, second], groups=np.repeat([0, 1], [5000, 8000])).interval()
    expected = stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    assert (found.low, found.high) == pytest.approx(expected, abs=3e-3)


def test_chance_is_what_fair_models_show():
    sets = [scores(500, 8, seed, prevalence=0.2) for seed in range(150)]
    found = [fed(tf.AUCGap(), **data).interval(resamples=100) for data in sets]
    assert np.mean([each.chance for each in found]) == pytest.approx(np.mean([each.value for each in found]), rel=0.1)
    assert np.mean([each.chance for each in found]) == pytest.approx(0.20, abs=0.03)


def every_metric():
    for kind in NAMED:
        yield kind()
        if kind.definition.signed is not None:
            yield kind(privileged=0)
    names = [name for name in STATISTICS if name not in {*NEED_MASKS, "bias"}]  # a bias has no ratio and no worst
    for comparison in ("gap", "ratio", "worst", "std"):
        yield from (tf.Disparity(name, comparison) for name in names)
        yield tf.ScoreGap(comparison, higher_is_better=False)
    yield tf.EquityScaledDice(variant="fairseg")


@pytest.mark.parametrize("size", [2, 5, 11, 300])
@pytest.mark.parametrize("extra", ["", "subject_ids", "sample_weight"])
def test_every_metric_has_an_interval_around_its_value_or_a_reason(size, extra):
    rng = np.random.default_rng(size)
    extras = {"subject_ids": rng.integers(size // 3 + 1, size=size), "sample_weight": rng.exponential(size=size) ** 3}
    for metric in every_metric():
        seed = zlib.crc32(repr(metric).encode())  # so that a new statistic leaves the others' data alone
        data = data_for(metric, size, seed=seed) | ({extra: extras[extra]} if extra else {})
        if 0 not in data["groups"]:
            continue
        found, name = fed(metric, **data).interval(resamples=50), metric.definition.name
        assert np.isnan(numbers(found)).any() == (found.reason is not None), (name, found)
        assert np.isnan(found.low) or (found.low <= found.value <= found.high and found.low < found.high), (name, found)
        assert size < 300 or "ece" in name or name == "net_benefit_ratio" or not np.isnan(found.low), (name, found)
        each = by_group(metric)
        assert [reason is None for reason in each.reasons] == list(each.low < each.high), (name, each)


@pytest.mark.parametrize("confidence", [0.9, 0.95, 0.97, 0.99])
def test_groups_that_one_heavy_sample_dominates_have_limits(confidence):
    """They have one degree of freedom, and so tails that nearly underflow."""
    for seed in range(40):
        rng = np.random.default_rng(seed)
        data = {"values": rng.random(12), "groups": np.arange(12) % 3, "sample_weight": rng.exponential(size=12) ** 3}
        found = fed(tf.ScoreGap("worst", higher_is_better=False), **data).interval(confidence, resamples=20)
        assert found.reason is not None or found.low <= found.value <= found.high, (seed, found)


@pytest.mark.parametrize("size", [2, 5, 11, 300])
def test_every_measure_of_masks_has_an_interval_around_its_value_or_a_reason(size):
    rng = np.random.default_rng(size)
    preds, target = np.arange(12) < rng.integers(8, size=(2, size, 1, 1))  # some are empty
    measures = [name.removeprefix("mean_") for name in OF_MASKS if name.startswith("mean_")]
    report = tf.evaluate_segmentation(
        preds, target, np.arange(size) % 2, measures=measures, nsd_tolerance=1, failure_below=0.5
    )
    for table in (report.intervals(), report.group_intervals()):
        assert (table["low"].notna() | table["reason"].notna()).all()
        assert size < 300 or table["low"].notna().all()
        assert len(table.query("low <= value <= high")) == table["low"].count()
        assert all(name.startswith("median") for *_, name in table.query("low == high").index)  # of tied values


@pytest.mark.parametrize(
    ("metric", "data", "least"),
    [
        (
            tf.AUCGap(),
            {"preds": [0.1, 0.2, 0.8, 0.9] * 2, "target": [0, 0, 1, 1] * 2, "groups": [0] * 4 + [1] * 4},
            0.6,
        ),
        (tf.StatisticalParityDifference(), decisions((0, 5), (0, 5)), 0.5),
        (tf.StatisticalParityDifference(), decisions((1, 1), (1, 1)), 0.9),
        (tf.DiceGap(), {"dice": [0.9] * 10, "groups": [0, 1] * 5}, 0.25),
        (tf.DiceGap(), {"dice": [0.9, 0.8], "groups": [0, 1]}, 0.7),
        (tf.DiceGap(), {"dice": [0.9, 0.8] * 500, "groups": [0, 1] * 500, "subject_ids": [0, 1] * 500}, 0.7),
    ],
)
def test_tiny_or_separated_groups_give_a_wide_interval(metric, data, least):
    found = fed(metric, **data).interval()
    assert found.low == 0 and found.high > least and found.p_value > 0.2


@pytest.mark.parametrize(
    ("metric", "data", "words"),
    [
        (tf.ECEGap(), scores(300), "biased"),
        (tf.AUCGap(), scores(300, groups=1), "fewer than two groups"),
        (tf.ScoreGap(), {"values": [2.0] * 8, "groups": [0, 1] * 4}, "same value"),
        (tf.Disparity(absolute_error), scores(20), "fewer than 10"),
        (tf.Disparity(lambda preds, target: 1.0), scores(100), "same value on every resample"),
    ],
)
def test_no_valid_interval_gives_nan_and_the_reason(metric, data, words):
    found = fed(metric, **data).interval(resamples=50)
    assert np.isnan(numbers(found)[1:]).all() and words in found.reason and words in repr(found)


def test_f1_in_a_tiny_group_has_an_interval_but_no_test():
    found = fed(tf.Disparity("f1"), **scores(30)).interval()
    assert found.low < found.high and np.isnan(found.p_value) and "biased" in found.reason


def test_opposite_signed_differences_do_not_cancel():
    target, groups = np.tile([0, 1], 400), np.repeat([0, 1], 400)
    preds = np.where(groups == 0, target, 1 - target)  # the TPR differs by -1, the FPR by +1
    found = fed(tf.AverageOddsDifference(privileged=0), preds=preds, target=target, groups=groups).interval()
    assert found.low < 0 == found.value < found.high and found.size_low > 0.9 and found.p_value < 0.01


def test_a_privileged_rate_of_zero_has_no_upper_limit():
    found = fed(tf.DisparateImpact(privileged=0, epsilon=0.01), **decisions((0, 20), (10, 20))).interval()
    assert 1 < found.low < found.value and found.high == np.inf


def test_classes_are_judged_together_or_one_by_one():
    fair, unfair = scores(4000, 2, seed=1), scores(4000, 2, seed=2)
    groups = fair["groups"]
    unfair["preds"] = np.where(groups == 1, 1 - unfair["preds"], unfair["preds"])
    data = {name: np.column_stack([fair[name], unfair[name], np.zeros(4000)]) for name in ("preds", "target")}
    each, macro, worst = (
        fed(tf.AUCGap(num_labels=3, average=average), **data, groups=groups).interval()
        for average in (None, "macro", "worst")
    )
    alone = fed(tf.AUCGap(), **unfair | {"groups": groups}).interval()
    assert (each.low[1], each.high[1]) == (alone.low, alone.high)
    assert np.isnan(each.low[2]) and "class '2'" in each.reason
    truth = 2 * stats.norm.cdf(1.2 / 2**0.5) - 1
    assert 0.5 < worst.low < truth < worst.high and 0.25 < macro.low < truth / 2 < macro.high
    assert macro.p_value == worst.p_value == 1 / 1001


def test_a_function_gets_about_the_interval_of_the_same_built_in_statistic():
    data = scores(2000, 2) | {"subject_ids": np.arange(2000) // 2}
    own, built_in = (
        by_group(fed(tf.Disparity(statistic), **data))
        for statistic in (lambda preds, target: (preds - target).square().mean(), "brier")
    )
    assert np.array(own[:2]) == pytest.approx(np.array(built_in[:2]), abs=1.5e-3)


@pytest.mark.parametrize("extra", [(), ("subject_ids",), ("sample_weight",), ("subject_ids", "sample_weight")])
def test_order_and_batching_change_no_bit(extra):
    rng = np.random.default_rng(0)
    extras = {"subject_ids": rng.integers(150, size=400), "sample_weight": rng.exponential(size=400)}
    metrics = [kind() for kind in NAMED] + [tf.Disparity("average_precision"), tf.ScoreGap("std")]
    for metric in metrics + ([] if "sample_weight" in extra else [tf.Disparity(absolute_error)]):
        data = data_for(metric, 400) | {name: extras[name] for name in extra}
        expected = fed(metric, **data).interval(resamples=50)
        metric.reset()
        for rows in np.array_split(rng.permutation(400), 3):
            metric.update(**{name: column[rows] for name, column in data.items()})
        np.testing.assert_array_equal(numbers(metric.interval(resamples=50)), numbers(expected))


@pytest.mark.parametrize(
    "kind", [tf.EqualizedOddsScore, tf.DisparateImpact, tf.EqualOpportunityDifference, tf.TheilIndex]
)
@pytest.mark.parametrize("favorable_outcome", [0, 1])
def test_counts_give_the_same_bits_as_rows(kind, favorable_outcome):
    options = {"threshold": 0.5, "favorable_outcome": favorable_outcome}
    counts, rows = (fed(kind(**options, **more), **scores(999)) for more in ({"num_groups": 3}, {}))
    assert counts._all_samples().cohort.whole.count is not None
    np.testing.assert_array_equal(numbers(counts.interval()), numbers(rows.interval()))


def test_the_unfavourable_outcome_is_the_mirror_image():
    data = scores(500)
    flipped = fed(tf.Disparity("tpr", "worst", threshold=0.5, favorable_outcome=0), **data).interval()
    plain = fed(tf.Disparity("tnr", "worst", threshold=0.5), **data).interval()
    assert numbers(flipped) == pytest.approx(numbers(plain))


def test_score_bins_give_about_the_exact_interval():
    binned, exact = (
        fed(tf.WorstGroupAUC(num_groups=3, **more), **scores(5000)).interval() for more in ({"score_bins": 1024}, {})
    )
    assert (binned.low, binned.high) == pytest.approx((exact.low, exact.high), abs=1e-3)


@pytest.mark.parametrize("kind", [tf.WorstGroupAUC, tf.AccuracyGap, tf.WorstGroupDice])
def test_only_relative_weights_matter(kind):
    data, weight = data_for(kind(), 900), np.random.default_rng(0).exponential(size=900)
    plain, equal, unequal, scaled = (
        fed(kind(), **data, sample_weight=weights).interval()
        for weights in (None, np.full(900, 7.3), weight, weight * 1e6)
    )
    assert numbers(equal) == pytest.approx(numbers(plain), abs=1e-6)
    assert numbers(scaled) == pytest.approx(numbers(unequal), abs=1e-6)
    assert unequal.high - unequal.low > plain.high - plain.low


@pytest.mark.parametrize("kind", [tf.AUCGap, tf.DisparateImpact, tf.DiceGap])
def test_copies_of_a_patients_image_add_nothing(kind):
    data = data_for(kind(), 300)
    copies = {name: column.repeat(10) for name, column in data.items()}
    once, repeated = fed(kind(), **data).interval(), fed(kind(), **copies, subject_ids=np.arange(3000) // 10).interval()
    assert (repeated.low, repeated.high) == pytest.approx((once.low, once.high))
    assert repeated.chance == pytest.approx(once.chance, rel=0.1)


@pytest.mark.parametrize("correlation", [0.9, -0.9])
def test_patients_in_both_groups_get_the_paired_interval(correlation):
    pairs = np.random.default_rng(0).multivariate_normal([0.1, 0], [[1, correlation], [correlation, 1]], 20_000)
    ids = np.arange(40_000)
    found = fed(tf.ScoreGap(), values=pairs.ravel(), groups=ids % 2, subject_ids=ids // 2).interval()
    expected = stats.ttest_rel(*pairs.T).confidence_interval()
    assert (found.low, found.high) == pytest.approx(expected, abs=5e-4)
    assert found.chance == pytest.approx(np.sqrt((2 - 2 * correlation) / 20_000 * 2 / np.pi), rel=0.1)


def test_the_seed_is_the_only_source_of_randomness():
    def states():
        return random.getstate(), np.random.get_state()[1].tobytes(), torch.get_rng_state().tolist()

    for metric in (tf.AUCGap(), tf.Disparity(absolute_error)):
        metric.update(**scores(300))
        before = states()
        first, again, other = (metric.interval(resamples=50, seed=seed) for seed in (1, 1, 2))
        assert first == again != other and states() == before


def test_confidence_sets_the_width():
    metric = fed(tf.WorstGroupAUC(), **scores(600))
    narrow, wide = metric.interval(confidence=0.8), metric.interval(confidence=0.999)
    assert wide.low < narrow.low < narrow.high < wide.high


@pytest.mark.parametrize(
    "wrong", [{"confidence": 95}, {"confidence": "0.9"}, {"resamples": 0}, {"seed": -1}, {"seed": None}]
)
def test_a_wrong_argument_is_named(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        fed(tf.AUCGap(), **scores(50)).interval(**wrong)


def test_thousands_of_groups_stay_within_memory():
    data = scores(100_000, 2000)
    data["preds"][data["groups"] == 7] = 1
    metric = fed(tf.StatisticalParityDifference(num_groups=2000), **data)
    tracemalloc.start()
    found = metric.interval()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.low > 0 and found.p_value < 0.01 and peak < 300e6
    refused = metric.interval(resamples=100_000)
    assert refused.low == found.low and np.isnan(refused.chance) and "lower resamples" in refused.reason


def test_chest_xrays_get_a_patient_level_interval():
    table = real_data("chest_xray_dice.csv.gz")
    data = {"dice": table["rca_dice"], "groups": table["sex"]}
    images, patients = (
        fed(tf.DiceGap(), **data, **more).interval() for more in ({}, {"subject_ids": table["patient_id"]})
    )
    sexes = [
        references.mean(rows["rca_dice"].to_numpy(), rows["patient_id"].to_numpy()) for _, rows in table.groupby("sex")
    ]
    expected = stats.norm.interval(0.95, 0.936975 - 0.932648, np.sqrt(sum(sex.variance for sex in sexes)))
    assert patients.low < expected[0] and expected[1] < patients.high < patients.low + 1.25 * np.ptp(expected)
    assert patients.low < images.low < images.high < patients.high and patients.p_value < 0.01
