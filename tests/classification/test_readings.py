"""Input that leaves two readings gives no number that depends on the choice, and names what settles it."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score, roc_auc_score
from support import feed, real_data, scored

import torchfair
from torchfair import DisparateImpact, EqualOpportunityDifference, FairnessWarning, evaluate
from torchfair import functional as F

PREDS, TARGET, GROUP = (column.numpy() for column in scored(600))
rows_and_counts = pytest.mark.parametrize("declared", [{}, {"num_groups": 3}], ids=["rows", "counts"])


def changed(values, rows, value):
    values = values.copy()
    values[rows] = value
    return values


def impact(decisions):
    rates = [decisions[code == GROUP].mean() for code in range(3)]
    return pytest.approx(min(rates) / max(rates), abs=1e-6)


def tpr_gap(decisions, labels):
    return pytest.approx(np.ptp([recall_score(labels[k == GROUP], decisions[k == GROUP]) for k in range(3)]), abs=1e-6)


def computed(metric, preds, target=None):
    return feed(metric, torch.as_tensor(preds), target, torch.as_tensor(GROUP), batch_size=7).compute()


@pytest.fixture(scope="module")
def compas():
    frame = real_data("compas.csv")
    return frame[frame.race.isin(["African-American", "Caucasian"])].reset_index(drop=True)


DECILES = np.ceil(PREDS * 10)
UNCLEAR = {
    "one not scored": changed(PREDS, 0, -1),
    "a third not scored": changed(PREDS, slice(200), -1),
    "a third with another code": changed(PREDS, slice(200), -5),
    "percentages": 100 * PREDS,
    "percentages, some not scored": changed(100 * PREDS, slice(100), -999),
    "percentages with another code": changed(100 * PREDS, slice(100), -2),
    "deciles with two codes": changed(changed(DECILES, slice(100), -1), slice(50), -9),
    "percentages with two codes": changed(changed(100 * PREDS, slice(30), -9), slice(30, 60), -888),
    "signs": np.sign(PREDS - 0.5),
    "logits that are all positive": 5 * PREDS + 0.1,
    "just past the range": changed(PREDS, 0, 1.06),
    "deciles": DECILES,
    "deciles, some not scored": changed(DECILES, slice(100), -1),
}


@rows_and_counts
@pytest.mark.parametrize("case", UNCLEAR)
def test_scores_that_are_neither_probabilities_nor_logits_are_named(case, declared):
    with pytest.warns(FairnessWarning, match="score_type"):
        assert computed(DisparateImpact(**declared), UNCLEAR[case]).isnan()


@pytest.mark.parametrize("case", UNCLEAR)
def test_what_needs_no_reading_is_still_given(case):
    scores = UNCLEAR[case]
    aucs = [roc_auc_score(TARGET[code == GROUP], scores[code == GROUP]) for code in range(3)]
    assert F.auc_gap(scores, TARGET, GROUP) == pytest.approx(np.ptp(aucs), abs=1e-6)
    report = evaluate(scores, TARGET, GROUP)
    assert report.metadata["score_type"] == "unclear"
    assert report.summary.loc["group", "equal_opportunity_difference"] == tpr_gap(
        scores > report.metadata["threshold"], TARGET
    )
    assert report.by_group[["bce", "ece", "observed_expected"]].isna().all(axis=None)
    for needs_a_reading in (F.ece_gap, F.disparate_impact, lambda *data: F.best_f1_threshold(*data[:2])):
        with pytest.raises(ValueError, match="score_type"):
            needs_a_reading(scores, TARGET, GROUP)


NOISE = np.random.default_rng(0).normal(size=600).astype(np.float32)
LOGITS = {
    "wide": 5 * NOISE,
    "narrow": NOISE / 20,
    "mostly within 0 and 1": 0.3 + NOISE / 4,
    "all negative": NOISE - 6,
    "all a little negative": -PREDS / 3,
    "in half precision": torch.tensor(9 * NOISE).bfloat16().float().numpy(),
    "one negative": changed(np.abs(NOISE) + 2, 0, -0.06),
    "one negative behind codes": changed(changed(changed(np.abs(NOISE), 0, -3.5), 1, -2), 2, -1),
    "one far behind a code": changed(changed(np.abs(NOISE), 0, -150.5), 1, -99),
    "to one decimal": NOISE.round(1),
    "few negative": NOISE + 1.5,
}


@rows_and_counts
@pytest.mark.parametrize("case", LOGITS)
def test_ordinary_logits_need_no_keyword(case, declared):
    cut = float(np.quantile(LOGITS[case], 0.3)) + 1e-6
    metric = DisparateImpact(threshold=1 / (1 + np.exp(-cut)), **declared)
    assert computed(metric, LOGITS[case]) == impact(LOGITS[case] > cut)


@rows_and_counts
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_probabilities_may_overshoot_by_a_twentieth(dtype, declared):
    scores = changed(changed(PREDS.astype(dtype), slice(200), -0.05), 200, 1.05)
    assert computed(DisparateImpact(**declared), scores) == impact(scores > 0.5)


@pytest.mark.parametrize("prevalence", [0.02, 0.9, 0.97])
def test_a_trained_classifier_s_logits_at_any_prevalence(prevalence):
    for seed in range(20):
        random = np.random.default_rng(seed)
        labels = random.random(600) < prevalence
        features = random.normal(1.5 * labels)[:, None]
        logits = LogisticRegression().fit(features, labels).decision_function(features)
        rates = DisparateImpact(num_groups=3)
        rates.update(logits, groups=GROUP)
        if logits.min() < -0.05:
            assert list(rates.by_group().values()) == pytest.approx([(logits[k == GROUP] > 0).mean() for k in range(3)])
        else:
            with pytest.warns(FairnessWarning, match="score_type"):
                assert rates.by_group()["0"].isnan()


@pytest.mark.filterwarnings("ignore::torchfair.FairnessWarning")
@pytest.mark.parametrize(("width", "options"), [(1, {}), (2, {}), (4, {"num_classes": 4}), (4, {"num_labels": 4})])
@rows_and_counts
def test_no_untrained_network_is_refused(width, options, declared):
    for seed in range(24):
        torch.manual_seed(seed)
        network = torch.nn.Sequential(torch.nn.Linear(5, 8), torch.nn.ReLU(), torch.nn.Linear(8, width))
        outputs = network(torch.randn(12, 5) * 10.0 ** (seed % 4 - 2)) * 10 ** (seed % 3) + seed % 2
        target = torch.randint(2, (12, 4)) if "num_labels" in options else torch.arange(12) % max(width, 2)
        metric = EqualOpportunityDifference(threshold=0.5, **options, **declared)
        metric.update(outputs, target, torch.arange(12) // 4)
        assert metric.compute().shape == ()


def test_labels_that_are_mostly_ignored_do_not_hide_that_scores_are_logits():
    labels = np.stack([changed(TARGET, slice(10, None), -1)] * 2, 1)
    report = evaluate(np.stack([5 * NOISE] * 2, 1), labels, GROUP, num_labels=2, ignore_index=-1)
    assert report.metadata["score_type"] == "logit"
    assert "Left out 1,180 labels marked as ignore_index." in report.warnings


@rows_and_counts
def test_declared_probabilities_may_overshoot_but_not_hold_a_code(declared):
    scores = changed(changed(PREDS, 0, 1.01), 1, -0.01)
    assert computed(DisparateImpact(score_type="probability", **declared), scores) == impact(scores > 0.5)
    with pytest.raises(ValueError, match=r"outside \[0, 1\] for 1 sample \(found -1\)"):
        computed(DisparateImpact(score_type="probability", **declared), changed(PREDS, 0, -1))


@rows_and_counts
@pytest.mark.parametrize(("row", "as_logits"), [([0.5, 0.9], False), ([-0.001, 1.001], False), ([-3.5, 2], True)])
def test_a_matrix_is_read_by_all_its_values(row, as_logits, declared):
    matrix = changed(np.stack([1 - PREDS, PREDS], 1), 0, row)
    scores = torch.tensor(matrix).softmax(1).numpy() if as_logits else matrix
    assert computed(DisparateImpact(threshold=0.6, **declared), matrix) == impact(scores[:, 1] > 0.6)


@rows_and_counts
def test_a_matrix_with_a_code_or_of_percentages_is_named(declared):
    matrix = 100 * np.stack([1 - PREDS, PREDS], 1)
    for unclear in (matrix, changed(matrix / 100, 0, -1)):
        with pytest.warns(FairnessWarning, match="score_type"):
            assert computed(DisparateImpact(**declared), unclear).isnan()
    assert computed(DisparateImpact(score_type="raw", threshold=70, **declared), matrix) == impact(PREDS > 0.7)


def test_compas_with_one_score_missing_passes_no_check(compas):
    scores = changed((compas.decile_score / 10).to_numpy(), 0, -1)
    report = evaluate(scores, groups=compas.race)
    assert np.isnan(report.summary.loc["race", "disparate_impact"])
    assert set(report.verdicts().verdict) == {"undefined"}
    assert F.disparate_impact(compas.decile_score / 10, groups=compas.race) == pytest.approx(0.510, abs=5e-4)


@pytest.mark.parametrize("dtype", [int, float])
@pytest.mark.parametrize("declared", [{}, {"group_names": ["African-American", "Caucasian"]}])
def test_raw_scores_give_propublica_s_table(compas, dtype, declared):
    data, options = (compas.decile_score.astype(dtype), compas.two_year_recid, compas.race), {"score_type": "raw"}
    report = evaluate(*data, threshold=4.5, **options, **declared)
    assert report.by_group[["tn", "fp", "fn", "tp"]].values.tolist() == [[990, 805, 532, 1369], [1139, 349, 461, 505]]
    assert report.summary.loc["race", "auc_gap"] == pytest.approx(0.0013118931)
    assert report.by_group[["bce", "ece", "observed_expected"]].isna().all(axis=None)
    assert report.metadata["threshold"] == 4.5 and "above a score of 4.5" in str(report)
    metric = EqualOpportunityDifference(threshold=4.5, **options, **declared)
    assert metric(*data) == metric.compute() == pytest.approx(1369 / 1901 - 505 / 966)
    assert evaluate(*data, **options).metadata["threshold"] == 2.5  # the best F1 comes from deciles of 3 or more


def test_raw_scores_have_no_default_of_a_half():
    with pytest.raises(ValueError, match="no threshold was given"):
        F.disparate_impact(DECILES, groups=GROUP, score_type="raw")
    with pytest.raises(ValueError, match="score_type='raw'"):
        DisparateImpact(threshold=4.5)
    with pytest.raises(ValueError, match="score_type='raw'"):
        F.auc_gap(DECILES.astype(int), TARGET, GROUP)


@rows_and_counts
@pytest.mark.parametrize("dtype", [np.int64, np.float32, np.float64])
@pytest.mark.parametrize(("classes", "positive"), [((1, 2), 1), ((1, 2), 2), ((-1, 1), 1), ((3, 7), 3)])
def test_predicted_classes_mean_the_same_in_any_dtype(classes, positive, dtype, declared):
    predicted, target = np.take(classes, PREDS > 0.5), np.take(classes, TARGET)
    metric = EqualOpportunityDifference(pos_label=positive, threshold=0.5, **declared)
    value = computed(metric, predicted.astype(dtype), torch.as_tensor(target.astype(dtype)))
    assert value == tpr_gap(predicted == positive, target == positive)


@pytest.mark.parametrize("dtype", [int, float])
def test_deciles_beside_pos_label_are_not_taken_for_classes(dtype):
    data = DECILES.astype(dtype), TARGET + 1, GROUP
    with pytest.raises(ValueError, match="score_type"):
        F.equal_opportunity_difference(*data, pos_label=2, threshold=0.5)
    expected = F.auc_gap(DECILES / 10, TARGET, GROUP)
    assert F.auc_gap(*data, pos_label=2, score_type="raw") == expected
    assert F.auc_gap(data[0], np.where(TARGET, "ill", "well"), GROUP, pos_label="ill") == expected


def test_a_predicted_class_that_the_target_lacks():
    words, predicted = np.array(["nevus", "melanoma", "keratosis"]), changed((PREDS > 0.5).astype(int), 0, 2)
    value = F.equal_opportunity_difference(words[predicted], words[TARGET], GROUP, pos_label="melanoma")
    assert value == tpr_gap(predicted == 1, TARGET)
    for preds, target, positive in (
        (predicted, TARGET, 1),
        (np.where(PREDS > 0.5, "mel", "nevus"), words[TARGET], "melanoma"),
    ):
        with pytest.raises(ValueError, match="which target lacks.*booleans"):
            F.equal_opportunity_difference(preds, target, GROUP, pos_label=positive)


@rows_and_counts
@pytest.mark.parametrize(
    ("classes", "markers"),
    [
        (("no", "yes"), ["Unknown"]),
        (("no", "yes"), ["Uncertain", "Unknown/NA"]),
        (("no", "yes"), ["NA", "?"]),
        (("no", "yes"), [-1]),
        ((0, 1), [-1]),
        ((1, 2), [255]),
    ],
)
def test_a_missing_label_beside_two_classes_is_not_negative(classes, markers, declared):
    target = [*(markers * 30)[:30], *(classes[label] for label in TARGET[30:])]
    options = {"pos_label": classes[1], "threshold": 0.5, **declared}
    with pytest.raises(ValueError, match="may mark a missing label.*ignore_index"):
        computed(torchfair.FalsePositiveRateDifference(**options), PREDS, target)
    rates = [(PREDS[30:] > 0.5)[(GROUP[30:] == code) & (TARGET[30:] == 0)].mean() for code in range(3)]
    metric = torchfair.FalsePositiveRateDifference(ignore_index=markers, **options)
    assert computed(metric, PREDS, target) == pytest.approx(np.ptp(rates), abs=1e-6)


@rows_and_counts
@pytest.mark.parametrize("positive", [-1, -2])
def test_negative_labels_are_classes_beside_a_negative_pos_label(positive, declared):
    target = np.where(TARGET, positive, np.take([-3 - positive, 0], np.arange(600) % 2))
    metric = EqualOpportunityDifference(pos_label=positive, threshold=0.5, **declared)
    assert computed(metric, PREDS, torch.as_tensor(target)) == tpr_gap(PREDS > 0.5, TARGET)


def test_decisions_get_no_auc_and_no_calibration():
    decisions = PREDS > 0.5
    for metric in (F.auc_gap, F.ece_gap, F.bce_gap):
        with pytest.raises(ValueError, match="decisions, not scores"):
            metric(decisions, TARGET, GROUP)
    statistics = F.classification_statistics(decisions, TARGET)
    assert statistics["auc"].isnan() and statistics["tpr"] == pytest.approx(recall_score(TARGET, decisions))
    aucs = [roc_auc_score(TARGET[code == GROUP], decisions[code == GROUP]) for code in range(3)]
    assert F.auc_gap(decisions * 1.0, TARGET, GROUP, score_type="probability") == pytest.approx(np.ptp(aucs), abs=1e-6)


def test_with_privileged_all_odds_metrics_compare_the_same_two_sides():
    frame = real_data("compas.csv")
    decisions, labels, white = frame.decile_score >= 5, frame.two_year_recid == 1, frame.race == "Caucasian"
    gaps = [abs(decisions[each & white].mean() - decisions[each & ~white].mean()) for each in (labels, ~labels)]
    assert gaps == pytest.approx([0.147, 0.142], abs=5e-4)
    data = decisions, labels, frame.race
    assert F.equalized_odds_difference(*data, privileged="Caucasian") == pytest.approx(max(gaps))
    assert F.equalized_odds_score(*data, privileged="Caucasian") == pytest.approx(1 - np.mean(gaps))
    summary = evaluate(*data, privileged="Caucasian").summary
    assert summary.loc["race", "equalized_odds_difference"] == pytest.approx(max(gaps))


def test_one_class_against_several_real_ones_needs_no_keyword():
    target = np.where(TARGET, "melanoma", np.take(["nevus", "keratosis"], np.arange(600) % 2))
    value = F.equal_opportunity_difference(PREDS, target, GROUP, pos_label="melanoma", threshold=0.5)
    assert value == tpr_gap(PREDS > 0.5, TARGET)


def test_ids_of_patients_or_of_several_models_are_no_sample_ids():
    labels, groups = np.tile(TARGET[:120], 5), np.tile(GROUP[:120], 5)
    with pytest.raises(ValueError, match="more than a sampler's padding explains.*subject_ids"):
        F.auc_gap(PREDS, labels, groups, sample_ids=np.tile(np.arange(120), 5))
    with pytest.raises(ValueError, match="subject_ids"):
        F.dice_gap(dice=[0.9, 0.8, 0.7, 0.75] * 2, groups=[0] * 4 + [1] * 4, sample_ids=[0, 0, 1, 1, 2, 2, 3, 3])


def test_padding_with_dropout_and_exact_copies_count_once_and_are_reported():
    rows = np.r_[:21, :3]
    report = evaluate(PREDS[:24], TARGET[rows], GROUP[rows], sample_ids=rows)
    assert report.overall["n"] == 21 and any("Left out 3 repeats" in note for note in report.warnings)
    rows = np.tile(np.arange(600), 4)
    assert F.auc_gap(PREDS[rows], TARGET[rows], GROUP[rows], sample_ids=rows) == F.auc_gap(PREDS, TARGET, GROUP)


def test_numbers_as_other_keyboards_type_them():
    typed = ["\uff10\uff0e\uff15", "\u22122.5", "1.5\u200b", "-0.5"]
    assert F.disparate_impact(typed, groups=[0, 0, 1, 1], threshold=0.7, score_type="logit") == 0
