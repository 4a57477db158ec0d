"""A result depends on the samples alone: the same bytes for any batching, order, sharding or precision."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import feed, label_maps, scored

import torchfair
from torchfair import ClassificationFairness, Disparity, SegmentationFairness

N = 57
PREDS, TARGET, GROUP = scored(N, ties=True)
GENERATOR = torch.Generator().manual_seed(0)
AGE = torch.randint(18, 90, (N,), generator=GENERATOR)
SITE = [["North", "north ", "South", "", "East", None][code] for code in torch.randint(6, (N,), generator=GENERATOR)]
MATRIX = torch.randn(N, 3, generator=GENERATOR).round(decimals=1)
LABELS = torch.randint(-1, 2, (N, 3), generator=GENERATOR)
WEIGHT = torch.rand(N, generator=GENERATOR)
MASKS = label_maps(N, 3, (5, 6))
RATES = ["disparate_impact", "equalized_odds_score", "theil_index"]


def first_positive_score(preds, target):
    return preds[target == 1][:1].sum()


CASES = {
    "attributes": (
        lambda: ClassificationFairness(bins={"age": 3}, intersectional=True, binning="quantile"),
        {"preds": PREDS, "target": TARGET, "groups": {"code": GROUP, "site": SITE, "age": AGE}},
    ),
    "logits": (ClassificationFairness, {"preds": MATRIX[:, 0].double() * 1.1, "target": TARGET, "groups": GROUP}),
    "weights": (ClassificationFairness, {"preds": PREDS, "target": TARGET, "groups": SITE, "sample_weight": WEIGHT}),
    "counts": (
        lambda: ClassificationFairness(metrics=RATES, num_groups={"code": 3}, bins={"age": [50]}, threshold=0.4),
        {"preds": MATRIX[:, :2], "target": TARGET, "groups": {"code": GROUP, "age": AGE}},
    ),
    "binned": (
        lambda: ClassificationFairness(num_groups=3, score_bins=16, num_classes=3),
        {"preds": MATRIX, "target": AGE % 3, "groups": GROUP},
    ),
    "classes": (
        lambda: ClassificationFairness(num_classes=3),
        {"preds": MATRIX.double(), "target": AGE % 3, "groups": GROUP},
    ),
    "labels": (
        lambda: ClassificationFairness(num_labels=3, ignore_index=-1),
        {"preds": MATRIX, "target": LABELS, "groups": GROUP},
    ),
    "function": (
        lambda: ClassificationFairness(metrics=[Disparity(first_positive_score), Disparity("average_precision")]),
        {"preds": PREDS, "target": TARGET, "groups": GROUP},
    ),
    "ids": (
        ClassificationFairness,
        {
            "preds": PREDS[AGE % 40] * (1 - WEIGHT / 1000),  # repeats differ by rounding
            "target": TARGET[AGE % 40],
            "groups": GROUP[AGE % 40],
            "sample_ids": [f"s{i}" for i in AGE % 40],
        },
    ),
    "masks": (lambda: SegmentationFairness(num_classes=3), {"preds": MASKS[0], "target": MASKS[1], "groups": SITE}),
    "surfaces": (
        lambda: SegmentationFairness(num_classes=3, measures=["hd95", "lesion_f1"]),
        {"preds": MASKS[0], "target": MASKS[1], "groups": GROUP},
    ),
    "volumes": (
        SegmentationFairness,
        {
            "preds": MASKS[0] > 0,
            "target": MASKS[1] > 0,
            "groups": AGE % 3,
            "volume_ids": AGE % 12,
            "subject_ids": AGE % 6,
        },
    ),
    "survival": (
        lambda: torchfair.SurvivalFairness(horizon=50),
        {"risk": PREDS, "time": AGE, "event": TARGET, "groups": {"code": GROUP, "site": SITE}, "sample_weight": WEIGHT},
    ),
    "dice": (SegmentationFairness, {"dice": WEIGHT.double() ** 9, "groups": GROUP}),
}


@pytest.mark.parametrize("case", CASES)
@given(order=st.permutations(range(N)), batch_size=st.integers(1, N), cuts=st.lists(st.integers(0, N), max_size=3))
def test_batching_order_and_sharding_do_not_matter(case, order, batch_size, cuts):
    make, data = CASES[case]
    expected = feed(make(), batch_size=N, **data).report().to_json(intervals=False)
    merged = make()
    for shard in torch.tensor(order).tensor_split(sorted(cuts)):
        merged.merge_state(feed(make(), rows=shard, batch_size=batch_size, **data) if len(shard) else make())
    assert merged.report().to_json(intervals=False) == expected


@pytest.mark.parametrize("case", CASES)
def test_nor_do_they_matter_to_any_interval_or_test(case):
    make, data = CASES[case]
    merged = make()
    for shard in torch.randperm(N, generator=torch.Generator().manual_seed(0)).tensor_split([5, 21]):
        merged.merge_state(feed(make(), rows=shard, batch_size=3, **data))
    assert merged.report().to_json() == feed(make(), batch_size=N, **data).report().to_json()


@pytest.mark.parametrize(
    "evaluate",
    [
        lambda values, labels, groups: torchfair.evaluate(values, labels, groups, covariates={"x": values}),
        lambda values, labels, groups: torchfair.evaluate_regression(values, labels, groups, subject_ids=labels),
        lambda values, labels, groups: torchfair.evaluate_survival(values, values, labels, groups),
        lambda values, labels, groups: torchfair.evaluate_segmentation(dice=values, groups=groups),
        lambda values, labels, groups: torchfair.evaluate_scores(values, groups, sample_weight=values),
    ],
)
def test_a_report_does_not_change_when_the_caller_reuses_its_arrays(evaluate):
    """As a permutation test does, which shuffles the groups in place."""
    arrays = [PREDS.double(), TARGET.long().clone(), GROUP.long().clone()]
    expected, report = evaluate(*arrays).to_json(), evaluate(*arrays)
    for array in arrays:
        array.copy_(array.flip(0))
    assert report.to_json() == expected


@given(
    scores=st.lists(st.sampled_from([-2.0, -0.5, 0.0, 1e-30, 0.1, 0.3, 0.5, 0.7, 1.0, 4.0]), min_size=4, max_size=12),
    threshold=st.sampled_from([0.0, 0.3, 0.5, 0.7, 1.0]),
    dtype=st.sampled_from([torch.float32, torch.float64, torch.bfloat16]),
    score_type=st.sampled_from(["auto", "logit"]),
)
def test_counts_give_what_rows_give(scores, threshold, dtype, score_type):
    positions = torch.arange(len(scores))
    data = torch.tensor(scores, dtype=dtype), positions // 2 % 2, positions % 2
    options = {"metrics": RATES, "threshold": threshold, "score_type": score_type}
    counts, rows = (feed(ClassificationFairness(**options, **more), *data).report() for more in ({"num_groups": 2}, {}))
    assert counts.by_group.equals(rows.by_group)
    assert counts.summary.equals(rows.summary)
    assert counts.warnings == rows.warnings


@pytest.mark.parametrize("case", CASES)
def test_precision_settings_do_not_matter(case):
    make, data = CASES[case]
    expected = feed(make(), **data).report().to_json()
    metric = feed(make(), rows=torch.arange(20), **data)
    metric = torch.nn.Sequential(metric).to(torch.bfloat16).half()[0].set_dtype(torch.float16)
    torch.set_default_dtype(torch.bfloat16)
    torch.use_deterministic_algorithms(True)
    try:
        with torch.autocast("cpu", torch.bfloat16):
            assert feed(metric, rows=torch.arange(20, N), **data).report().to_json() == expected
    finally:
        torch.set_default_dtype(torch.float32)
        torch.use_deterministic_algorithms(False)


def test_counts_stay_exact_past_what_half_precision_holds():
    metric = torchfair.DisparateImpact(num_groups=2).to(torch.bfloat16)
    for step in range(301):
        metric.update(torch.tensor([1.0, step == 0], dtype=torch.bfloat16), groups=torch.tensor([0, 1]))
    assert metric.compute() == torch.tensor(1 / 301)
