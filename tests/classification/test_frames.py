"""Column names pair `preds` with `target`, and name the classes."""

from itertools import permutations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightning.pytorch import LightningModule, Trainer
from sklearn.metrics import recall_score, roc_auc_score
from support import real_data
from torch.utils.data import DataLoader

from torchfair import (
    AccuracyGap,
    AUCGap,
    ClassificationFairness,
    EqualOpportunityDifference,
    FairnessCallback,
    evaluate,
)
from torchfair import functional as F

RANDOM = np.random.default_rng(0)
NAMES, GROUP = ["mass", "effusion", "nodule"], np.arange(200) % 2
LABELS = pd.DataFrame(RANDOM.random((200, 3)) < 0.4, columns=NAMES).astype(int)
SCORES = (LABELS * [0.1, 0.3, 0.5] + RANDOM.random((200, 3))) / 1.5
rows_and_counts = pytest.mark.parametrize("declared", [{}, {"num_groups": 2}], ids=["rows", "counts"])


def tpr_gap(labels, scores):
    return np.ptp([recall_score(labels[code == GROUP], scores[code == GROUP] > 0.5) for code in range(2)])


GAPS = [tpr_gap(LABELS[name], SCORES[name]) for name in NAMES]
FORMS = {
    "another order": (SCORES, LABELS[NAMES[::-1]], {}),
    "as typed": (SCORES, LABELS[NAMES[::-1]].rename(columns=lambda name: f" {name.upper()}"), {}),
    "polars": (pl.DataFrame(SCORES.to_dict("list")), pl.DataFrame(LABELS[NAMES[::-1]].to_dict("list")), {}),
    "prefixes": (SCORES.add_prefix("prob_"), LABELS[NAMES[::-1]].add_suffix(" (true)"), {}),
    "class_names sets the order": (SCORES[NAMES[::-1]], LABELS[sorted(NAMES)], {"num_labels": 3, "class_names": NAMES}),
    "camel case": (SCORES.rename(columns=str.title).add_prefix("prob"), LABELS[NAMES[::-1]], {}),
    "no shared name": (SCORES, LABELS.set_axis(["a", "b", "c"], axis=1), {"num_labels": 3}),
    "yes and no": (SCORES, LABELS.replace({1: "YES", 0: "NO"}), {}),
    "yes and no, named": (
        SCORES,
        LABELS.replace({1: "YES", 0: "NO"}).to_numpy(),
        {"num_labels": 3, "pos_label": "YES"},
    ),
    "other words": (SCORES, LABELS.replace({1: "seen", 0: "absent"}), {"num_labels": 3, "pos_label": "seen"}),
    "other numbers": (SCORES, LABELS + 1, {"num_labels": 3, "pos_label": 2}),
    "decisions in words": ((SCORES > 0.5).replace({True: "Yes", False: "No"}), LABELS, {}),
}


@rows_and_counts
@pytest.mark.parametrize("form", FORMS)
def test_labels_are_paired_by_name(form, declared):
    preds, target, options = FORMS[form]
    metric = EqualOpportunityDifference(threshold=0.5, average=None, **options, **declared)
    for rows in (slice(70), slice(70, None)):
        assert metric(preds[rows], target[rows], GROUP[rows]).shape == (3,)
    assert metric.compute().tolist() == pytest.approx(GAPS, abs=1e-6)


def as_polars(frame):
    return pl.DataFrame(frame.to_dict("list"))


@rows_and_counts
@pytest.mark.parametrize("library", [pd.DataFrame, as_polars])
@pytest.mark.parametrize("options", [{}, {"num_labels": 3}, {"num_labels": 3, "class_names": ["a", "b", "c"]}])
def test_later_batches_take_the_order_of_the_first(options, library, declared):
    metric = EqualOpportunityDifference(threshold=[0.5] * 3, average=None, **options, **declared)
    for start, order in zip(range(0, 200, 50), permutations(NAMES), strict=False):
        rows = slice(start, start + 50)
        value = metric(library(SCORES[list(order)][rows]), library(LABELS[list(order)[::-1]][rows]), GROUP[rows])
        alone = F.equal_opportunity_difference(SCORES[rows], LABELS[rows], GROUP[rows], threshold=0.5, average=None)
        assert value.tolist() == alone.tolist()
    assert metric.compute().tolist() == pytest.approx(GAPS, abs=1e-6)


@pytest.mark.parametrize("target", [LABELS.idxmax(axis=1), pd.get_dummies(LABELS.idxmax(axis=1))])
def test_later_batches_of_several_classes_take_that_order_too(target):
    metric = AccuracyGap(num_classes=3)
    metric.update(SCORES[:90], target[:90], GROUP[:90])
    metric.update(SCORES[NAMES[::-1]][90:], target[90:], GROUP[90:])
    right = (SCORES.idxmax(axis=1) == LABELS.idxmax(axis=1)).groupby(GROUP).mean()
    assert list(metric.by_group().values()) == pytest.approx(right.tolist())


@pytest.mark.parametrize("target", [LABELS.to_numpy(), LABELS.set_axis(["a", "b", "c"], axis=1)])
def test_columns_that_are_paired_by_position_must_keep_their_order(target):
    metric = AUCGap(num_labels=3, class_names=["x", "y", "z"])
    metric.update(SCORES, target, GROUP)
    with pytest.raises(ValueError, match="select them in one order"):
        metric.update(SCORES[NAMES[::-1]], target, GROUP)


def test_names_reach_the_report_and_survive_a_checkpoint():
    metric, loaded = (ClassificationFairness(threshold=[0.5] * 3) for _ in range(2))
    metric.update(SCORES, LABELS[NAMES[::-1]], GROUP)
    metric.persistent(True)
    loaded.load_state_dict(metric.state_dict())
    gaps = loaded.report().class_summary.loc["group", "equal_opportunity_difference"]
    assert gaps.to_dict() == pytest.approx(dict(zip(NAMES, GAPS, strict=True)))


def test_names_that_cannot_be_paired_are_refused_and_lose_nothing():
    metric = EqualOpportunityDifference(threshold=0.5)
    metric.update(SCORES, LABELS, GROUP)
    with pytest.raises(ValueError, match="only one of them has 'nodule', 'oedema'"):
        metric.update(SCORES, LABELS.rename(columns={"nodule": "oedema"}), GROUP)
    with pytest.raises(ValueError, match="same column names"):
        metric.update(SCORES.rename(columns={"nodule": "oedema"}), LABELS.rename(columns={"nodule": "oedema"}), GROUP)
    with pytest.raises(ValueError, match="only one of them has 'nodule', 'nodules'"):
        metric.update(SCORES.add_prefix("p_"), LABELS.rename(columns={"nodule": "nodules"}).add_prefix("y_"), GROUP)
    with pytest.raises(ValueError, match="its own name"):
        metric.update(SCORES.set_axis(["a", "A", "b"], axis=1), LABELS, GROUP)
    assert metric.compute() == pytest.approx(np.mean(GAPS), abs=1e-6)


@pytest.mark.parametrize("prefix", ["", "p_"])
@pytest.mark.parametrize("one_hot", [False, True])
def test_pos_label_picks_its_column_by_name(prefix, one_hot):
    frame = pd.DataFrame({"mel": SCORES.nodule, "benign": 1 - SCORES.nodule}).add_prefix(prefix)
    target = LABELS.nodule.map({1: "mel", 0: "benign"})
    target = pd.get_dummies(target) if one_hot else target
    metric = AUCGap(pos_label="mel")
    metric.update(frame[:50], target[:50], GROUP[:50])
    metric.update(frame.iloc[50:, ::-1], target[50:], GROUP[50:])
    expected = [roc_auc_score(LABELS.nodule[code == GROUP], SCORES.nodule[code == GROUP]) for code in range(2)]
    assert list(metric.by_group().values()) == pytest.approx(expected)


def test_a_matrix_with_no_names_follows_the_target_s_columns():
    target = pd.get_dummies(LABELS.nodule.map({1: "mel", 0: "benign"}))
    expected = min(roc_auc_score(LABELS.nodule[code == GROUP], SCORES.nodule[code == GROUP]) for code in range(2))
    for preds in (np.column_stack([1 - SCORES.nodule, SCORES.nodule]), SCORES.nodule):
        assert F.worst_group_auc(preds, target, GROUP, pos_label="mel") == pytest.approx(expected)


def test_the_columns_of_several_classes_name_the_labels():
    target = LABELS.idxmax(axis=1)
    right = (SCORES.idxmax(axis=1) == target).groupby(GROUP).mean()
    assert F.worst_group_accuracy(SCORES, target, GROUP, num_classes=3) == pytest.approx(right.min())
    numbered = SCORES.set_axis(range(3), axis=1)[[2, 0, 1]]
    codes = target.map(NAMES.index)
    assert F.worst_group_accuracy(numbered, codes, GROUP, num_classes=3) == pytest.approx(right.min())


def test_validation_s_thresholds_follow_their_labels_names(tmp_path):
    class Model(LightningModule):
        def validation_step(self, batch, index):
            return {"preds": SCORES, "target": LABELS, "groups": GROUP}

        def test_step(self, batch, index):
            return {"preds": SCORES[NAMES[::-1]][:60], "target": LABELS[:60], "groups": GROUP[:60]}

    callback, loader = FairnessCallback(), DataLoader([0])
    trainer = Trainer(callbacks=callback, default_root_dir=tmp_path, logger=False, accelerator="cpu")
    trainer.validate(Model(), loader, verbose=False)
    chosen = callback.report.metadata["threshold"]
    trainer.test(Model(), loader, verbose=False)
    assert callback.report.metadata["threshold"] == pytest.approx(chosen[::-1])


def test_the_ecg_table_as_it_is_saved():
    frame = real_data("ecg.csv")
    preds, target = frame.filter(like="prob_"), frame.filter(like="y_").iloc[:, ::-1]
    report = evaluate(preds, target, ["all"] * len(frame), threshold=[0.124, 0.07, 0.05, 0.278, 0.39, 0.174])
    published = {"1dAVb": 0.897, "RBBB": 0.944, "LBBB": 1.0, "SB": 0.882, "AF": 0.87, "ST": 0.96}
    assert report.by_class.loc[("group", "all"), "f1"].round(3).to_dict() == published
