"""How `preds` and `target` are read. Rate metrics are checked both as rows and as counts."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from sklearn.metrics import roc_auc_score
from support import feed, scored

import torchfair
from torchfair import AUCGap, DisparateImpact, EqualizedOddsScore, FairnessWarning
from torchfair import functional as F

PREDS, TARGET, GROUP = scored(120)
LOGITS = torch.logit(PREDS)
rows_and_counts = pytest.mark.parametrize("declared", [{}, {"num_groups": 3}], ids=["rows", "counts"])


def odds_score(decisions, target=TARGET):
    rates = [[decisions[(g == GROUP) & (target == label)].float().mean() for g in range(3)] for label in (0, 1)]
    return pytest.approx(1 - float(np.ptp(rates, axis=1).mean()), abs=1e-6)


def auc_gap(scores, target=TARGET):
    return pytest.approx(np.ptp([roc_auc_score(target[g == GROUP], scores[g == GROUP]) for g in range(3)]), abs=1e-6)


SCORES = {
    "column": (PREDS[:, None], {}),
    "logits": (LOGITS, {}),
    "declared logits": (LOGITS, {"score_type": "logit"}),
    "declared probabilities": (PREDS, {"score_type": "probability"}),
    "probability matrix": (torch.stack([1 - PREDS, PREDS], 1), {}),
    "logit matrix": (torch.stack([3 * PREDS, 3 * PREDS + LOGITS], 1), {}),
    "log-softmax": (torch.stack([1 - PREDS, PREDS], 1).log(), {"score_type": "logit"}),
    "chosen column": (torch.stack([PREDS, (1 - PREDS) / 2, (1 - PREDS) / 2], 1), {"score_column": 0}),
    "list": (PREDS.tolist(), {}),
    "text": ([f" {value!r}" for value in PREDS.tolist()], {}),
    "nested list": (torch.stack([1 - PREDS, PREDS], 1).tolist(), {}),
    "big-endian array": (PREDS.numpy().astype(">f8"), {}),
    "with a graph": (PREDS.clone().requires_grad_(), {}),
}
YES_NO = ["yes" if label else "no" for label in TARGET]
TARGETS = {
    "bool": (TARGET.bool(), {}),
    "float column": (TARGET[:, None].float(), {}),
    "uint8": (TARGET.to(torch.uint8), {}),
    "one-hot": (torch.nn.functional.one_hot(TARGET), {}),
    "signs": (2 * TARGET - 1, {"pos_label": 1}),
    "zero is positive": (1 - TARGET, {"pos_label": 0}),
    "words": (YES_NO, {"pos_label": "yes"}),
    "words as typed": ([word.upper() + " " if i % 3 else word for i, word in enumerate(YES_NO)], {"pos_label": "Yes"}),
    "spelt booleans": ([str(bool(label)) for label in TARGET], {}),
}


@rows_and_counts
@pytest.mark.parametrize("form", SCORES)
def test_forms_of_preds(form, declared):
    preds, options = SCORES[form]
    metric = feed(EqualizedOddsScore(threshold=0.4, **options, **declared), preds, TARGET, GROUP, batch_size=7)
    assert metric.compute() == odds_score(PREDS > 0.4)
    assert F.auc_gap(preds, TARGET, GROUP, **options) == auc_gap(PREDS)


@rows_and_counts
@pytest.mark.parametrize("form", TARGETS)
def test_forms_of_target(form, declared):
    target, options = TARGETS[form]
    metric = feed(EqualizedOddsScore(threshold=0.4, **options, **declared), PREDS, target, GROUP, batch_size=7)
    assert metric.compute() == odds_score(PREDS > 0.4)


@pytest.mark.parametrize(
    ("preds", "target"),
    [
        (pd.Series(PREDS, dtype="Float64"), pd.Series(TARGET.bool(), dtype="boolean")),
        (pd.DataFrame({"no": 1 - PREDS, "yes": PREDS}), pd.get_dummies(pd.Series(YES_NO))),
        (pd.Series(list(torch.stack([1 - PREDS, PREDS], 1).numpy())), pd.Series(TARGET).astype("category")),
        (pl.Series(PREDS.numpy()), pl.Series(TARGET.bool().numpy())),
        (pl.DataFrame({"no": 1 - PREDS.numpy(), "yes": PREDS.numpy()}), pl.DataFrame({"y": TARGET.numpy()})),
        (list(PREDS), tuple(TARGET.numpy())),
        (PREDS.flip(0).numpy()[::-1], TARGET.numpy().astype(np.uint16)),
    ],
)
def test_containers(preds, target):
    assert F.auc_gap(preds, target, GROUP) == auc_gap(PREDS)


@rows_and_counts
@pytest.mark.parametrize("dtype", [torch.bool, torch.int64, torch.uint8, torch.float32])
@pytest.mark.parametrize("threshold", [0.0, 1.0, "best_f1"])
def test_decisions_are_used_as_they_are(dtype, threshold, declared):
    metric = feed(EqualizedOddsScore(threshold=threshold, **declared), (PREDS > 0.7).to(dtype), TARGET, GROUP)
    assert metric.compute() == odds_score(PREDS > 0.7)


@rows_and_counts
@pytest.mark.parametrize("positive", [0, 1, 2])
def test_predicted_classes_one_at_a_time(positive, declared):
    target, preds = torch.arange(120) % 3, (PREDS * 3).long()
    metric = feed(EqualizedOddsScore(pos_label=positive, threshold=0.5, **declared), preds, target, GROUP, batch_size=1)
    assert metric.compute() == odds_score(preds == positive, (target == positive).long())


def test_predicted_class_names_and_decisions_against_named_labels():
    names = ["yes" if score > 0.5 else "no" for score in PREDS]
    for preds in (names, (PREDS > 0.5).long(), PREDS > 0.5):
        assert F.equalized_odds_score(preds, YES_NO, GROUP, pos_label="yes") == odds_score(PREDS > 0.5)


@pytest.mark.parametrize("labels", [[0, 1, 2], [1, 2, 3], ["bird", "cat", "dog"]])
def test_columns_are_in_sorted_class_order_and_logits_rank_as_their_softmax(labels):
    logits = 3 * torch.randn(120, 3, generator=torch.Generator().manual_seed(1))
    classes = torch.arange(120).flip(0) % 3
    metric = feed(AUCGap(pos_label=labels[1]), logits, [labels[k] for k in classes], GROUP, batch_size=1)
    assert metric.compute() == auc_gap(logits.double().softmax(1)[:, 1], classes == 1)


@rows_and_counts
def test_logits_are_recognised_from_all_the_data(declared):
    logits, group = torch.tensor([0.0, 1.0, 0.25, -1.5, 0.25, 1.0]), torch.tensor([0, 0, 1, 1, 2, 2])
    metric = feed(DisparateImpact(**declared), logits, None, group, batch_size=1)
    assert metric.by_group() == {"0": 0.5, "1": 0.5, "2": 1.0}


@rows_and_counts
def test_one_negative_fraction_makes_a_matrix_logits(declared):
    matrix = torch.tensor([[0.35, 0.65], [0.35, 0.65], [-1.5, 2.0]])  # as logits, 0.65 is a probability of 0.574
    metric = feed(DisparateImpact(threshold=0.6, **declared), matrix, None, torch.arange(3), batch_size=1)
    assert metric.by_group() == {"0": 0, "1": 0, "2": 1}


@rows_and_counts
def test_rounding_past_one_does_not_turn_probabilities_into_logits(declared):
    metric = feed(DisparateImpact(**declared), torch.tensor([0.2, 0.7, 1.0000001]), None, torch.arange(3))
    assert metric.by_group() == {"0": 0, "1": 1, "2": 1}


def test_large_logits_and_close_doubles_keep_their_order():
    target, group = TARGET[:30], [0] * 15 + [1] * 15
    ranks = PREDS[:30].argsort().argsort()
    expected = roc_auc_score(target[:15], ranks[:15])
    for scores in (97 + ranks / 10, 0.5 + ranks.double() * 1e-15, -1e300 + ranks.double() * 1e290):
        assert feed(AUCGap(), scores, target, torch.tensor(group)).by_group()["0"] == pytest.approx(expected)


def test_negative_zero_ties_with_zero():
    assert feed(AUCGap(), [-0.0, 0.0, -1.0, 1.0], [1, 0, 0, 1], [0, 0, 1, 1]).by_group() == {"0": 0.5, "1": 1}


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@rows_and_counts
def test_half_precision_is_widened_before_it_is_compared(dtype, declared):
    preds = torch.tensor([0.3, 0.1, 0.9], dtype=dtype)
    assert float(preds[0]) > 0.3
    metric = feed(DisparateImpact(threshold=0.3, **declared), preds, None, torch.arange(3))
    assert metric.by_group() == {"0": 1, "1": 0, "2": 1}


@pytest.mark.parametrize(
    "preds",
    [
        PREDS,
        (PREDS * 5).round() / 5,
        LOGITS.double(),
        0.5 + PREDS.argsort().argsort() * 2.0**-24,  # neighbouring floats
        1 - TARGET * 1.0 + (PREDS > 0.9) * 0.5 * TARGET,  # the best cut calls everyone positive, also a score of 0
        torch.where(PREDS > 0.5, torch.inf, LOGITS),
    ],
)
@pytest.mark.filterwarnings("ignore:.*same decision")
def test_the_reported_threshold_gives_the_same_split(preds):
    report = torchfair.evaluate(preds, TARGET, GROUP)
    threshold, counts = report.metadata["threshold"], ["tp", "fp", "fn", "tn"]
    assert (
        torchfair.evaluate(preds, TARGET, GROUP, threshold=threshold).by_group[counts].equals(report.by_group[counts])
    )
    counted = feed(EqualizedOddsScore(num_groups=3, threshold=threshold), preds, TARGET, GROUP)
    assert counted.compute() == pytest.approx(report.summary["equalized_odds_score"].iloc[0])


def test_threshold_logit_survives_where_a_probability_rounds_to_one():
    report = torchfair.evaluate(LOGITS + 90, TARGET, GROUP, score_type="logit")
    assert report.metadata["threshold"] == 1
    again = torchfair.evaluate(
        LOGITS + 90, TARGET, GROUP, score_type="logit", threshold_logit=report.metadata["threshold_logit"]
    )
    assert again.overall["tp"] == report.overall["tp"] > 0


def test_the_lowest_of_equally_good_cuts_is_chosen():
    # Calling all four positive and calling only the last positive both give an F1 of 2/3.
    assert F.best_f1_threshold([0.2, 0.4, 0.6, 0.8], [1, 0, 0, 1]) < 0.2


@rows_and_counts
@pytest.mark.parametrize("ignored", [-100, -1, 255, float("nan")])
def test_ignore_index(ignored, declared):
    preds = torch.cat([PREDS, torch.tensor([torch.nan, 7.0])])  # neither a fault nor a sign of logits
    target, group = torch.cat([TARGET, torch.tensor([ignored] * 2)]), torch.cat([GROUP, torch.tensor([0, 1])])
    metric = feed(EqualizedOddsScore(threshold=0.4, ignore_index=ignored, **declared), preds, target, group)
    assert metric.compute() == odds_score(PREDS > 0.4)


@rows_and_counts
def test_everything_ignored_is_undefined(declared):
    metric = feed(EqualizedOddsScore(threshold=0.5, ignore_index=-1, **declared), PREDS, TARGET * 0 - 1, GROUP)
    with pytest.warns(FairnessWarning, match="no samples"):
        assert metric.compute().isnan()


def spoiled(column, value):
    column = column.to(torch.tensor(value).dtype if isinstance(value, float) else column.dtype).clone()
    column[[3, 40, 41]] = value
    return column


@rows_and_counts
@pytest.mark.parametrize(
    ("preds", "target", "options", "message"),
    [
        (spoiled(PREDS, torch.nan), TARGET, {}, "preds is NaN for 3 samples"),
        (spoiled(torch.stack([-LOGITS, LOGITS], 1), torch.nan), TARGET, {}, "preds is NaN for 3 samples"),
        (spoiled(PREDS, torch.inf), TARGET, {}, "preds is infinite for 3 samples"),
        (spoiled(PREDS, 1.5), TARGET, {"score_type": "probability"}, r"outside \[0, 1\] for 3 samples .found 1.5"),
        (PREDS, spoiled(TARGET, 2), {}, "target is not 0 or 1 for 3 samples .found 2.*pos_label"),
        (PREDS, spoiled(TARGET, 256), {}, "3 samples .found 256"),
        (PREDS, spoiled(TARGET, -100), {}, "3 samples .found -100.*ignore_index"),
        (PREDS, spoiled(TARGET, torch.nan), {}, "3 samples .found nan.*missing label"),
        (PREDS, spoiled(torch.nn.functional.one_hot(TARGET), 1), {}, "3 samples.*not one-hot"),
        (spoiled(TARGET, 2), TARGET, {}, "3 samples .found 2.*predicted classes, and need pos_label"),
        (TARGET, PREDS, {}, "120 samples.*look swapped"),
    ],
)
def test_wrong_values_fail_in_compute(preds, target, options, message, declared):
    metric = EqualizedOddsScore(threshold=0.5, **options, **declared)
    assert metric(preds, target, GROUP).isnan()
    with pytest.raises(ValueError, match=message):
        metric.compute()


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((PREDS, TARGET[1:], GROUP), ValueError, "preds has 120 samples but target has 119"),
        ((PREDS, TARGET, GROUP[1:]), ValueError, "has 119"),
        ((PREDS.view(2, 6, 10), TARGET, GROUP), ValueError, "Dice metric"),
        ((PREDS.view(40, 3), TARGET[:40], GROUP[:40]), ValueError, "num_classes=3.*num_labels=3.*pos_label"),
        ((PREDS, YES_NO, GROUP), TypeError, "'no'.*pos_label"),
        ((PREDS, None, GROUP), TypeError, "target is required"),
        ((PREDS, TARGET), TypeError, "groups is required"),
        (({"logits": PREDS}, TARGET, GROUP), TypeError, "preds must be.*dict"),
        ((PREDS.cfloat(), TARGET, GROUP), TypeError, "real numbers"),
        ((PREDS, TARGET, {"other": GROUP}), ValueError, "same arguments and attributes"),
        ((torch.stack([PREDS, PREDS], 1), TARGET, GROUP), ValueError, "same number of classes"),
    ],
)
@rows_and_counts
def test_wrong_shapes_and_types_fail_at_once_and_lose_nothing(arguments, error, message, declared):
    metric = feed(EqualizedOddsScore(threshold=0.4, **declared), PREDS, TARGET, GROUP, batch_size=120)
    for call in (metric.update, metric):
        with pytest.raises(error, match=message):
            call(*arguments)
    assert metric.update_count == 1
    assert metric.compute() == odds_score(PREDS > 0.4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"treshold": 0.5}, "Did you mean 'threshold'"),
        ({"threshold": 1.5}, "probability"),
        ({"threshold": float("nan")}, "probability"),
        ({"threshold": 0.5, "threshold_logit": 0.0}, "together"),
        ({"threshold": [0.5, 0.5], "num_labels": 3}, "2 values"),
        ({"score_type": "logits"}, "'logit'"),
        ({"favorable_outcome": 2}, "0, 1"),
        ({"undefined": "zero"}, "'nan', 'raise'"),
        ({"epsilon": 0}, "positive"),
        ({"num_labels": 2, "class_names": ["a"]}, "1 names"),
    ],
)
def test_wrong_options(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        DisparateImpact(**options)


def test_a_misspelt_pos_label_is_named():
    with pytest.raises(ValueError, match="'ye' never occurs in target, which holds 'no', 'yes'"):
        F.accuracy_gap(PREDS, YES_NO, GROUP, pos_label="ye", threshold=0.5)


def test_empty_and_squeezed_batches():
    metric = AUCGap()
    metric.update([], [], [])
    feed(metric, PREDS[:-1], TARGET[:-1], GROUP[:-1]).update(PREDS[-1], TARGET[-1], GROUP[-1])
    metric.update(PREDS[:0], TARGET[:0], GROUP[:0])
    assert metric.compute() == auc_gap(PREDS)


@rows_and_counts
@pytest.mark.parametrize("order", [[0, 1, 2], [2, 1, 0]])
def test_float32_and_float64_batches_meet_at_the_threshold(declared, order):
    batches = [
        (torch.tensor([0, 0.1, 0.2, 0.3, 0.9]), torch.tensor([0, 0, 0, 0, 1])),
        ([0.3, 0.3000001, 0.999999999], [0, 1, 1]),
        ([0.1, 0.1], [1, 2]),
    ]
    metric = DisparateImpact(threshold=0.3, **declared)
    for index in order:
        metric.update(batches[index][0], groups=batches[index][1])
    assert metric.by_group() == {"0": 0, "1": 0.75, "2": 0}


def test_the_spelling_of_pos_label_does_not_move_the_score_column():
    labels = ["Malignant" if label else "Normal" for label in TARGET]
    matrix = torch.stack([PREDS, 1 - PREDS], 1)
    assert F.auc_gap(matrix, labels, GROUP, pos_label="malignant") == auc_gap(PREDS)
    assert F.worst_group_auc(matrix, labels, GROUP, pos_label="malignant") > 0.5


def test_an_unclear_score_column_is_refused():
    matrix = torch.full((120, 3), 1 / 3)
    with pytest.raises(ValueError, match="Pass score_column"):  # "10" sorts first as text, and last as a number
        F.auc_gap(matrix, ["1", "2", "10"] * 40, GROUP, pos_label="2")
    with pytest.raises(ValueError, match="Pass score_column"):
        F.auc_gap(matrix, TARGET + 1, GROUP, pos_label=1)


@rows_and_counts
@pytest.mark.parametrize("dtype", [torch.int64, torch.float32])
def test_zeros_and_ones_that_could_be_classes_or_decisions(dtype, declared):
    metric = feed(EqualizedOddsScore(pos_label=0, threshold=0.5, **declared), (PREDS > 0.5).to(dtype), TARGET, GROUP)
    with pytest.warns(FairnessWarning, match="classes or decisions.*booleans"):
        value = metric.compute()
    assert value.isnan()
    assert F.equalized_odds_score(PREDS < 0.5, TARGET, GROUP, pos_label=0) == odds_score(PREDS < 0.5, 1 - TARGET)
    assert F.equalized_odds_score((PREDS > 0.5).to(dtype), TARGET + 1, GROUP, pos_label=2) == odds_score(PREDS > 0.5)


@pytest.mark.parametrize(
    ("preds", "target", "options"),
    [
        (torch.nn.functional.one_hot(TARGET), torch.stack([1 - PREDS, PREDS], 1), {}),
        (YES_NO, PREDS, {"pos_label": "yes"}),
    ],
)
def test_other_swapped_arguments(preds, target, options):
    with pytest.raises(ValueError, match="look swapped"):
        torchfair.evaluate(preds, target, GROUP, **options)


@rows_and_counts
def test_ignore_index_as_text(declared):
    metric = EqualizedOddsScore(pos_label="yes", ignore_index="?", threshold=0.4, **declared)
    metric.update([0.9, 0.9], ["?", " ?"], [0, 1])
    assert feed(metric, PREDS, YES_NO, GROUP).compute() == odds_score(PREDS > 0.4)


def test_a_threshold_that_only_its_logit_can_hold_says_so():
    logits, target = np.array([34, 34.02, 34.04, 34.06]), [0, 0, 1, 1]
    assert any(
        "threshold_logit" in note
        for note in torchfair.evaluate(logits, target, [0, 1, 0, 1], score_type="logit").warnings
    )
    with pytest.warns(FairnessWarning, match="threshold_logit"):
        F.best_f1_threshold(logits, target, score_type="logit")


@pytest.mark.parametrize("weight", [0.1, 2, 1e-9])
def test_equal_weights_change_nothing(weight):
    preds, target = [0.26, 0.56, 0.89, 0.31, 0.97, 0.5, 0.81, 0.87], [1, 1, 1, 0, 1, 0, 0, 0]  # two cuts tie for F1
    assert F.best_f1_threshold(preds, target, sample_weight=[weight] * 8) < 0.26
    plain = F.ece_gap(PREDS, TARGET, GROUP, binning="quantile")
    assert F.ece_gap(PREDS, TARGET, GROUP, binning="quantile", sample_weight=[weight] * 120) == pytest.approx(plain)


class TestSampleIds:
    def test_repeats_that_mean_the_same_count_once(self):
        metric = DisparateImpact()
        metric.update([1, 1, 0, 1], groups=["F", "M", "M", None], sample_ids=[1, 2, 2**70, 4])
        metric.update([1, 1, 1], groups=["f", "M", float("nan")], sample_ids=["1", 2**70 + 1, "4"])
        assert metric.by_group() == {"F": 1, "M": pytest.approx(2 / 3)}

    @pytest.mark.parametrize(
        ("ids", "message"),
        [([1, 1], "1 id whose rows differ in 'group'.*subject_ids"), (["a", None], "missing for 1 sample")],
    )
    def test_wrong_ids(self, ids, message):
        with pytest.raises(ValueError, match=message):
            F.disparate_impact([1, 0], groups=[0, 1], sample_ids=ids)


def test_logits_that_are_all_infinite():
    assert F.worst_group_auc(torch.logit(TARGET.float()), TARGET, GROUP) == 1
