"""`Disparity` of a function, `ScoreGap` and `PerGroup`."""

import pickle

import numpy as np
import pytest
import torch
import torchmetrics
from sklearn.metrics import accuracy_score, matthews_corrcoef
from support import feed, label_maps, scored
from torchmetrics.classification import BinaryAccuracy, BinaryAUROC, MulticlassRecall
from torchmetrics.segmentation import DiceScore
from torchmetrics.text import WordErrorRate

from torchfair import Disparity, FairnessWarning, PerGroup, ScoreGap

DATA = PREDS, TARGET, GROUP = scored(90)


def matthews(preds, target):
    return matthews_corrcoef(target, preds > 0.5)


def test_disparity_of_a_function():
    values = [matthews(PREDS[g == GROUP], TARGET[g == GROUP]) for g in range(3)]
    assert feed(Disparity(matthews), *DATA).compute() == pytest.approx(np.ptp(values))
    worst = pickle.loads(pickle.dumps(feed(Disparity(matthews, "worst", higher_is_better=True), *DATA)))
    assert worst.compute() == pytest.approx(min(values))
    assert worst.higher_is_better is True


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Disparity(matthews, "worst"), "higher_is_better"),
        (lambda: ScoreGap("worst"), "higher_is_better"),
        (lambda: Disparity("mcc"), "'precision'"),
        (lambda: Disparity("auc", "spread"), "'gap'"),
        (lambda: Disparity(matthews)(*DATA, sample_weight=PREDS), "cannot use sample_weight"),
        (lambda: Disparity("iou")(dice=PREDS, groups=GROUP), "IoU needs masks"),
        (lambda: PerGroup(BinaryAUROC), "instance"),
        (lambda: PerGroup(BinaryAUROC()).update(PREDS, TARGET, GROUP[1:]), "has 89"),
    ],
)
def test_mistakes(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


def test_score_gap():
    data = [2.0, 4.0, float("nan"), 12.0, -1.0], ["a", "a", "b", "b", None]
    with pytest.warns(FairnessWarning, match="1 of 2 in 'b'"):
        assert feed(ScoreGap(), *data, batch_size=2).by_group() == {"a": 3, "b": 12}
    assert ScoreGap()(*data) == 9
    assert ScoreGap()(*data, sample_weight=[3, 1, 1, 1, 1]) == 9.5
    assert ScoreGap("ratio")(*data) == 0.25
    assert ScoreGap("worst", higher_is_better=False)(*data) == 12
    with pytest.raises(ValueError, match="infinite for 1 sample"):
        feed(ScoreGap(), [1.0, float("inf")], [0, 1]).compute()


@pytest.mark.parametrize("batch_size", [1, 7, 90])
def test_per_group_is_free_of_the_wrapped_metric_s_batch_effects(batch_size):
    logits = torch.logit(PREDS)  # torchmetrics takes a batch of logits that fall in [0, 1] for probabilities
    expected = {str(g): accuracy_score(TARGET[g == GROUP], logits[g == GROUP] > 0) for g in range(3)}
    metric = feed(PerGroup(BinaryAccuracy()), logits, TARGET, GROUP, batch_size=batch_size)
    assert metric.compute() == metric.by_group() == pytest.approx(expected)
    gap = feed(PerGroup(BinaryAccuracy(), "gap"), logits, TARGET, groups=GROUP, batch_size=batch_size)
    assert gap.compute() == pytest.approx(np.ptp(list(expected.values())))


MASKS = label_maps(12, 3, (4, 5))
WORDS = ["the cat sat", "a dog", "one two three", "hello"] * 3, ["the cat sat down", "a dog", "one three", "yellow"] * 3


@pytest.mark.parametrize(
    ("metric", "data"),
    [
        (DiceScore(3, input_format="index", average="macro"), MASKS),
        (MulticlassRecall(3, average=None), MASKS),
        (BinaryAUROC(), (torch.rand(12, 4, 5), MASKS[1] % 2)),
        (torchmetrics.PeakSignalNoiseRatio(2.0), (MASKS[0].float(), MASKS[1].float())),
        (torchmetrics.PearsonCorrCoef(), (PREDS[:12], PREDS[12:24])),
        (WordErrorRate(), WORDS),
    ],
)
def test_per_group_matches_the_metric_on_each_group_alone(metric, data):
    groups = torch.arange(12) // 4
    found = feed(pickle.loads(pickle.dumps(PerGroup(metric))), *data, groups, batch_size=5).compute()
    for group in range(3):
        alone = feed(metric.clone(), *data, rows=torch.arange(4) + 4 * group).compute()
        torch.testing.assert_close(found[str(group)], alone)
    assert not metric.update_called


def test_per_group_keeps_its_keys_for_an_empty_group():
    metric = PerGroup(
        torchmetrics.ClasswiseWrapper(MulticlassRecall(2, average=None), prefix="c"), group_names=["F", "M"]
    )
    metric.update(torch.tensor([0, 0]), torch.tensor([0, 1]), ["F", "F"])
    with pytest.warns(FairnessWarning, match="'M'"):
        result = metric.compute()
    assert {key: float(value.nan_to_num(-1)) for key, value in result.items()} == {
        "F/c0": 1,
        "F/c1": 0,
        "M/c0": -1,
        "M/c1": -1,
    }


def test_per_group_metrics_share_state_only_with_equal_ones():
    collection = torchmetrics.MetricCollection(
        {name: PerGroup(BinaryAccuracy(t), "gap") for name, t in zip("abc", (0.3, 0.3, 0.7), strict=True)}
    )
    feed(collection, PREDS, TARGET, groups=GROUP)
    assert sorted(collection.compute_groups.values()) == [["a", "b"], ["c"]]


@pytest.mark.parametrize("huge", [3e38, 1e308])
def test_one_huge_score_leaves_the_other_groups_exact(huge):
    assert feed(ScoreGap(), [1.0, 2.0, 3.0, huge], list("aabb")).by_group()["a"] == 1.5
