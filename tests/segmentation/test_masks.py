"""Dice against MONAI, fairmedfm and counts done by hand."""

import sys

import fairmedfm
import numpy as np
import pytest
import torch
from monai.data import MetaTensor, decollate_batch
from monai.inferers import sliding_window_inference
from monai.metrics import compute_dice, compute_iou
from support import feed, label_maps, run_python
from torch.nn.functional import one_hot

import torchfair
from torchfair import DiceGap, FairnessWarning
from torchfair import functional as F

GROUPS = ["a", "b", "c", "a", "b", "c"]


def channels(labels, classes):
    return one_hot(labels.long(), classes).movedim(-1, 1)


def monai_dice(preds, target, classes, background=False):
    return compute_dice(channels(preds, classes), channels(target, classes), background).mean(1)


def assert_dice(expected, preds, target, **options):
    torch.testing.assert_close(
        F.dice_per_sample(preds, target, **options), torch.as_tensor(expected), atol=1e-6, rtol=0
    )


@pytest.fixture(params=[2**18, 100], ids=["whole", "in pieces"])
def pieces(request, monkeypatch):
    monkeypatch.setattr("torchfair._tasks.segmentation.masks.counting.voxels_per_pass", lambda mask: request.param)


@pytest.mark.usefixtures("pieces")
class TestAgainstMonai:
    @pytest.mark.parametrize("classes", [2, 4, 14, 15, 16, 130])
    @pytest.mark.parametrize("dtype", [torch.int64, torch.uint8, torch.float32, torch.float16, torch.uint16])
    def test_label_maps(self, classes, dtype):
        preds, target = label_maps(3, classes, (9, 16, 17))
        expected = monai_dice(preds, target, classes)
        preds, target = preds.to(dtype), target.to(dtype)
        assert_dice(expected, preds, target, num_classes=classes)
        assert_dice(expected, preds[:, None], target, num_classes=classes)

    def test_scores_and_one_hot(self):
        _, target = label_maps(classes=4)
        logits = torch.randn(6, 4, 6, 7, 8, generator=torch.Generator().manual_seed(0)) + channels(target, 4)
        preds = logits.argmax(1)
        expected = monai_dice(preds, target, 4)
        assert_dice(expected, logits, target)
        assert_dice(expected, logits.softmax(1), target[:, None].float())
        for truth in (channels(target, 4), channels(target, 4).float(), channels(target, 4).bool()):
            for guess in (logits, channels(preds, 4), preds):
                assert_dice(expected, guess, truth, num_classes=4)
        assert_dice(monai_dice(preds, target, 4, True), logits, target, include_background=True)
        assert_dice(monai_dice(preds == 2, target == 2, 2), logits, target, label=2)

    def test_binary_readings(self):
        preds, target = label_maps(classes=2)
        expected, noise = monai_dice(preds, target, 2), torch.rand(preds.shape) * 0.4
        for guess in (
            preds.bool(),
            preds.to(torch.uint8) * 255,
            preds * 255.0,
            preds * 0.5 + noise,
            (preds * 0.5 + noise)[:, None].bfloat16(),
            preds * (0.9 + 1e-6) + 0.1,
            (2 * preds - 1) * (0.01 + noise),
            preds[..., None],
            preds.numpy(),
            np.asfortranarray(preds.numpy()),
            list(preds),
        ):
            assert_dice(expected, guess, target)
        assert_dice(expected, preds * (1 + (noise > 0.2)).float(), target, label="any")
        assert_dice(expected, preds * 0.3 + 0.5, target * 7, mask_threshold=0.7)
        assert_dice(expected, preds * 0.3 + 0.7, target, mask_threshold=0.7, score_type="logit")
        assert_dice(expected, preds * 2.0 - 1 + noise * 4 * (1 - preds), target, mask_threshold=0.7)

    def test_overlapping_regions(self):
        generator = torch.Generator().manual_seed(0)
        logits, target = torch.randn(2, 4, 3, 8, 9, generator=generator)
        expected = compute_dice(logits >= 0, target > 0).mean(1)
        assert_dice(expected, logits, target > 0, multilabel=True, num_classes=3)
        assert_dice(expected, logits.sigmoid(), (target > 0).float(), multilabel=True)

    @pytest.mark.parametrize("void", [255, -1, -100])
    def test_ignored_voxels_count_nowhere(self, void):
        preds, target = label_maps(classes=3)
        voided = torch.cat([target, torch.full_like(target, void)], -1)
        wider, expected = torch.cat([preds, preds], -1), monai_dice(preds, target, 3)
        assert_dice(expected, wider, voided, num_classes=3, ignore_index=void)
        assert_dice(expected, channels(wider, 3).float(), voided, ignore_index=void)
        binary = monai_dice(preds > 0, target > 0, 2)
        assert_dice(binary, wider, voided, ignore_index=void, label="any")
        voided = torch.where(voided == void, void, voided > 0)
        assert_dice(binary, torch.where(voided == void, void, wider > 0).float(), voided, ignore_index=void)

    def test_monai_objects_work_as_they_are(self):
        _, target = label_maps(2, 3, (12, 12, 12))
        images = MetaTensor(channels(target, 3) + torch.randn(2, 3, 12, 12, 12))
        logits = sliding_window_inference(images, (8, 8, 8), 2, lambda window: window * 2, mode="gaussian")
        expected, labels = monai_dice(logits.as_tensor().argmax(1), target, 3), MetaTensor(target[:, None].float())
        assert_dice(expected, logits, labels)
        assert_dice(expected, decollate_batch(logits), decollate_batch(labels))
        metric = DiceGap()
        metric.update(logits, labels, MetaTensor([0, 1]))
        assert type(metric.compute()) is torch.Tensor


def test_group_metrics_match_fairmedfm():
    preds, target = label_maps(classes=2)
    theirs = fairmedfm.evaluate_segmentation(GROUPS, pred_masks=preds.numpy(), true_masks=target.numpy()).summary.iloc[
        0
    ]
    summary = torchfair.evaluate_segmentation(preds, target, GROUPS).summary.iloc[0]
    assert summary[["mean_dice", "best_group_dice"]].tolist() == pytest.approx(
        theirs[["mean_dice", "max_dice"]].tolist()
    )
    for metric_class, column in {
        DiceGap: "delta_dice",
        torchfair.WorstGroupDice: "min_dice",
        torchfair.DiceStd: "std_dice",
        torchfair.DiceSkewness: "skewness_dice",
        torchfair.EquityScaledDice: "es_dice",
    }.items():
        name, expected = metric_class.definition.name, pytest.approx(theirs[column], abs=1e-6)
        assert feed(metric_class(), preds, target, GROUPS, batch_size=4).compute() == expected
        assert getattr(F, name)(preds, target, GROUPS) == expected
        assert summary[name] == expected


def test_fairseg_variant_and_a_perfect_group():
    data = {"dice": [1.0, 1.0, 0.7], "groups": ["a", "a", "b"]}
    assert F.equity_scaled_dice(**data, variant="fairseg") == pytest.approx(0.9 / (1 + 0.1 + 0.2))
    with pytest.raises(ValueError, match="best group's mean Dice is 1"):
        F.dice_skewness(**data)


def test_iou_and_each_organ():
    preds, target = label_maps(classes=3)
    pair = channels(preds, 3), channels(target, 3)
    iou = compute_iou(*pair, False).mean(1).view(2, 3).mean(0)
    assert torchfair.Disparity("iou", "worst", num_classes=3)(preds, target, GROUPS) == pytest.approx(float(iou.min()))
    report = torchfair.evaluate_segmentation(preds, target, GROUPS, num_classes=3, class_names=["liver", "spleen"])
    expected = compute_dice(*pair, False).view(2, 3, 2).mean(0)
    assert report.by_class.loc["group", "mean_dice"].unstack()[["liver", "spleen"]].to_numpy() == pytest.approx(
        expected.numpy()
    )
    assert report.class_summary.loc[("group", "spleen"), "dice_gap"] == pytest.approx(
        np.ptp(expected[:, 1].numpy()), abs=1e-6
    )


def test_masks_of_different_sizes():
    assert_dice(
        [2 / 3, 1.0], [torch.tensor([[1, 1]]), np.ones((5, 6, 7))], [torch.tensor([[1, 0]]), np.ones((5, 6, 7))]
    )


def test_only_classes_that_occur_are_averaged():
    preds, target = torch.tensor([[[1, 1, 0, 0]], [[1, 0, 0, 0]]]), torch.tensor([[[1, 1, 0, 0]], [[1, 0, 3, 0]]])
    assert_dice([1.0, 0.5], preds, target, num_classes=5)


def test_a_rare_class_that_is_missed_scores_zero():
    target = torch.ones(1000, 5, 5, dtype=torch.int64)
    preds = target.clone()
    target[0, 0, 0] = 2
    report = torchfair.evaluate_segmentation(preds, target, torch.arange(1000) % 2, num_classes=3)
    assert report.by_class.loc[("group", "0", "2"), ["n", "mean_dice"]].tolist() == [1, 0]


def test_one_label_of_float_label_maps():
    target = torch.tensor([[[1.0, 2.0]], [[1.0, 2.0]]])
    assert_dice([1.0, 0.0], torch.tensor([[[1.0, 2.0]], [[0.0, 1.0]]]), target, label=2)  # class 1 is not class 2
    assert_dice([1.0, 1.0], torch.tensor([[[0.2, 0.9]], [[0.0, 1.0]]]), target, label=2)
    assert_dice([1.0, 2 / 3], torch.tensor([[[-3.0, 3.0]], [[2.5, 4.0]]]), target, label=2)


def test_empty_masks():
    preds, target = (
        torch.tensor([[[0, 0]], [[1, 0]], [[1, 1]], [[1, 1]]]),
        torch.tensor([[[0, 0]], [[0, 0]], [[1, 1]], [[9, 9]]]),
    )
    assert_dice([1.0, 0.0, 1.0, 1.0], preds, target, label="any")
    dice = F.dice_per_sample(preds, target, empty_score=float("nan"), ignore_index=9)
    assert dice.nan_to_num(-1).tolist() == [-1, 0, 1, -1]
    with pytest.warns(FairnessWarning, match="Every mask is empty"):
        assert F.dice_gap(preds * 0, target * 0, [0, 0, 1, 1]) == 0


def test_a_report_says_when_empty_truths_explain_a_gap():
    preds, target = torch.tensor([[[0, 0]], [[1, 0]], [[1, 0]]]), torch.tensor([[[0, 0]], [[1, 1]], [[1, 1]]])
    report = torchfair.evaluate_segmentation(preds, target, ["a", "a", "b"])
    assert report.by_group["n_empty"].tolist() == [1, 0]
    assert report.warnings == [
        "group: empty true masks explain part of the Dice gap: it is 0.167 with them and 0.000 without."
    ]


def test_scores_computed_elsewhere():
    report = torchfair.evaluate_segmentation(dice=[0.9, None, float("nan"), 0.5], groups=["a", "a", "b", "b"])
    assert report.summary.loc["group", ["n", "dice_gap"]].tolist() == pytest.approx([2, 0.4])
    assert report.warnings == ["Left out 2 samples whose score is NaN."]
    with pytest.raises(ValueError, match=r"outside \[0, 1\] for 1 sample .found 85"):
        F.dice_gap(dice=[85, 0.5], groups=[0, 1])


def test_pieces_of_a_volume_add_up():
    preds, target = label_maps(classes=3)
    dice = monai_dice(preds, target, 3).view(2, 3).mean(0)
    slices = [mask.flatten(0, 1) for mask in (preds, target)]
    volume = torch.arange(6).repeat_interleave(6)
    metric, groups = DiceGap(num_classes=3), [GROUPS[index] for index in volume]
    feed(
        metric, *slices, groups, volume_ids=[f"case {index}" for index in volume], batch_size=5, rows=torch.randperm(36)
    )
    assert list(metric.by_group().values()) == pytest.approx(dice.tolist())
    with pytest.raises(ValueError, match="volume_ids has 6 ids whose rows differ in 'group'"):
        F.dice_gap(*slices, torch.arange(36) % 2, volume_ids=volume, num_classes=3)


@pytest.mark.parametrize(
    ("preds", "target", "options", "message"),
    [
        ((2, 7, 5, 5, 5), (2, 7, 5, 5, 5), {}, "num_classes=7"),
        ((2, 3, 5, 5), (2, 3, 5, 5), {}, "num_classes=3.*spatial_dims=3"),
        ((2, 7, 5, 5), (2, 7, 5, 5), {"spatial_dims": 2}, "num_classes=7"),
        ((2, 3, 5, 5, 5), (2, 3, 5, 5, 5), {"num_classes": 4}, "num_classes is 4"),
        ((2, 3, 5, 5), (2, 5, 5), {"num_classes": 4}, "num_classes is 4"),
        ((2, 5, 5), (2, 3, 5, 5), {}, "Only target has channels"),
        ((2, 5, 5), (2, 5, 6), {}, r"\(2, 5, 5\).*\(2, 5, 6\)"),
        ((2, 5, 6, 3), (2, 5, 6), {}, "same B and spatial size"),
        ((2, 3, 5, 5), (2, 5, 5), {"multilabel": True}, "both masks"),
        ((5, 5), (5, 5), {}, "batch axis"),
        ((2,), (2,), {}, "spatial"),
    ],
)
def test_unclear_shapes_fail_at_once(preds, target, options, message):
    with pytest.raises(ValueError, match=message):
        DiceGap(**options).update(torch.zeros(preds), torch.zeros(target), [0, 1])


def test_thin_volumes_when_declared():
    preds, target = label_maps(classes=2, shape=(3, 5, 5))
    assert_dice(monai_dice(preds, target, 2), preds, target, spatial_dims=3)


def with_voxel(mask, value):
    mask = mask.to(torch.tensor(value).dtype).clone()
    mask.flatten(1)[:2, 5] = value
    return mask


PREDS, TARGET = label_maps(classes=3)


@pytest.mark.parametrize(
    ("preds", "target", "options", "message"),
    [
        (PREDS, with_voxel(TARGET, 255), {"num_classes": 3}, "target.*0 to 2 for 2 samples .found 255.*ignore_index"),
        (PREDS, with_voxel(TARGET, 257), {"num_classes": 3}, "found 257"),
        (with_voxel(PREDS, -1), TARGET, {"num_classes": 3}, "preds.*found -1"),
        (with_voxel(PREDS, 0.5), TARGET, {"num_classes": 3}, "found 0.5"),
        (with_voxel(PREDS, torch.nan), TARGET, {}, "preds.*2 samples .found nan"),
        (with_voxel(channels(PREDS, 3).contiguous(), torch.nan), TARGET, {}, "preds.*2 samples .found nan"),
        (with_voxel(PREDS, 1.5), TARGET > 0, {"score_type": "probability"}, "preds.*6 samples .found 2"),
        (PREDS, with_voxel(TARGET, 0.25), {"label": "any"}, "target.*found 0.25"),
        (PREDS > 0, with_voxel(TARGET > 0, 0.25), {}, "target has a value between 0 and 1.*2 samples"),
        (PREDS, with_voxel(TARGET, -1), {}, "target.*found -1"),
        (
            channels(PREDS, 3),
            channels(TARGET, 3) | channels(PREDS, 3),
            {"num_classes": 3},
            "not one-hot.*multilabel=True",
        ),
    ],
)
def test_wrong_values_fail_in_compute(preds, target, options, message):
    metric = DiceGap(**options)
    assert metric(preds, target, GROUPS).isnan()
    with pytest.raises(ValueError, match=message):
        metric.compute()


def two_organs():
    labels = torch.zeros(4, 16, 16, dtype=torch.int64)
    labels[:, :3, :3], labels[2:, 8:11, 8:11] = 1, 2
    return labels


VOIDED = channels(two_organs(), 6).clone()
VOIDED[:, :, 5:9], VOIDED[0, :, 0, 0] = 255, 0


@pytest.mark.parametrize(
    ("masks", "options"),
    [
        (one_hot(two_organs(), 3), {}),
        (one_hot(two_organs(), 3).float(), {"num_classes": 3}),
        (one_hot(two_organs()[:, None].expand(-1, 8, -1, -1), 3), {"spatial_dims": None, "num_classes": 3}),
        (channels(two_organs(), 3), {"num_classes": 2}),
        (channels(two_organs().flatten(1), 3), {"num_classes": 3}),
        (VOIDED, {"ignore_index": 255}),
        (channels(two_organs(), 6) * 255, {}),
        (channels(two_organs(), 6) * torch.tensor([0, 1, 1, 1]).view(4, 1, 1, 1), {}),
    ],
)
def test_one_hot_channels_are_never_pooled(masks, options):
    with pytest.raises(ValueError, match="num_classes"):
        F.dice_per_sample(masks, masks, **options)


def test_flat_slabs_and_signals_are_not_refused():
    slab = torch.zeros(2, 8, 8, 8)
    slab[0, ..., 0] = slab[1, ..., 3] = 1
    assert_dice([1.0, 0.0], slab[:1].expand(2, -1, -1, -1), slab)
    signals = channels(two_organs().flatten(1), 3)
    assert_dice([1.0, 1.0, 0.5, 0.5], signals[:1].expand(4, -1, -1), signals, num_classes=3, spatial_dims=1)


@pytest.mark.parametrize(
    ("masks", "options"),
    [
        ((torch.arange(8) == 0).view(8, 1, 1).expand(2, 8, 8, 8), {"num_classes": 3}),
        (torch.eye(8).expand(2, 8, 8, 8), {}),
    ],
)
def test_plain_shapes_are_not_taken_for_channels(masks, options):
    assert_dice([1.0, 1.0], masks, masks, **options)


def test_one_tensor_passed_twice_does_not_swap_later_batches():
    metric, codes = DiceGap(), torch.tensor([0.0, 1.0])
    metric.update(dice=codes, groups=codes)
    metric.update(dice=torch.tensor([0.5, 0.5]), groups=codes)
    assert metric.by_group() == {"0": 0.25, "1": 0.75}


def test_an_empty_batch():
    metric = DiceGap()
    metric.update(torch.zeros(0, 1, 8, 8), torch.zeros(0, 1, 8, 8), [])
    metric.update([], [], [])
    assert metric.by_group() == {}


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int64])
def test_a_large_volume_is_counted_exactly_and_left_unchanged(dtype):
    preds, target = (mask.to(dtype) for mask in label_maps(1, 4, (70, 90, 101)))
    before = preds.clone()
    assert_dice(monai_dice(preds, target, 4), preds, target, num_classes=4)
    assert torch.equal(preds, before)


@pytest.mark.skipif(sys.platform != "linux", reason="RLIMIT_DATA is enforced on Linux")
@pytest.mark.parametrize("preds", ["labels", "torch.zeros(1, 96, 96, 96, 105).movedim(-1, 1)"])
def test_a_hundred_classes_need_little_memory(preds):
    program = f"""
import re, resource, torch, torchfair.functional as F
labels = torch.ones(1, 96, 96, 96, dtype=torch.uint8)  # 93 MB as one-hot bytes
preds = {preds}
used = 1024 * int(re.search(r"VmData:\\s*(\\d+)", open("/proc/self/status").read())[1])
resource.setrlimit(resource.RLIMIT_DATA, (used + 60_000_000,) * 2)
print(F.dice_per_sample(preds, labels, num_classes=105).item())
"""
    assert float(run_python("-c", program)) == (preds == "labels")
