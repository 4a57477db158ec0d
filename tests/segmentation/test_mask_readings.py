"""One reading for a whole data set, or an error that names the doubt. Expected Dice comes from NumPy."""

import io
import warnings

import numpy as np
import pytest
import torch
from monai.data import MetaTensor
from monai.networks.nets import UNet
from monai.transforms import Orientation
from PIL import Image
from scipy.ndimage import zoom
from support import feed, state_bytes
from torch.nn.functional import interpolate, one_hot

import torchfair
from torchfair import DiceGap, FairnessWarning
from torchfair import functional as F
from torchfair._tasks.segmentation import inputs

ROWS, COLUMNS = np.mgrid[:32, :32]


def disc(row=15, column=14, radius=8):
    return torch.from_numpy((ROWS - row) ** 2 + (COLUMNS - column) ** 2 < radius**2)


TRUE = disc().expand(4, 32, 32)
GUESS = torch.stack([disc(15, 14 + shift) for shift in range(4)])
SCORES = torch.where(GUESS, 0.9, 0.05)
NOISE = torch.rand(4, 32, 32, generator=torch.Generator().manual_seed(0))
ORGANS = TRUE * (1 + disc(radius=3))
GROUPS = ["F", "F", "M", "M"]


def numpy_dice(preds, target):
    preds, target = (np.asarray(mask).reshape(len(mask), -1) != 0 for mask in (preds, target))
    return 2 * (preds & target).sum(1) / (preds.sum(1) + target.sum(1))


EXPECTED = numpy_dice(GUESS, TRUE)


def assert_dice(expected, preds, target, **options):
    """At once, and one sample at a time with a group for each."""
    assert F.dice_per_sample(preds, target, **options).tolist() == pytest.approx(list(expected))
    metric = feed(DiceGap(**options), preds, target, torch.arange(len(preds)), batch_size=1)
    assert list(metric.by_group().values()) == pytest.approx(list(expected))


def assert_named(message, preds, target, **options):
    metric = feed(DiceGap(**options), preds, target, GROUPS, batch_size=1)
    with pytest.raises(ValueError, match=message):
        metric.compute()


def assert_undecided(message, preds, target, **options):
    metric = feed(DiceGap(**options), preds, target, GROUPS, batch_size=1)
    with pytest.warns(FairnessWarning, match=message):
        assert metric.compute().isnan()
    with pytest.warns(FairnessWarning, match=message):
        assert F.dice_per_sample(preds, target, **options).isnan().all()


def with_voxel(masks, value):
    masks = masks.clone()
    masks[0, 15, 14] = value
    return masks


def channels(labels):
    return one_hot(labels.long()).movedim(-1, 1)


@pytest.mark.parametrize("score_type", ["auto", "probability"])
class TestOvershoot:
    @pytest.mark.parametrize("stray", [1.01, -0.01, 1.3, -0.3])
    def test_one_voxel(self, stray, score_type):
        scores = with_voxel(SCORES, stray)
        assert_dice(numpy_dice(scores >= 0.5, TRUE), scores, TRUE, score_type=score_type)

    @pytest.mark.parametrize("small", [SCORES, GUESS.float()])
    def test_cubic_upsampling(self, small, score_type):
        target = TRUE.repeat_interleave(2, 1).repeat_interleave(2, 2)
        for scores in (interpolate(small[:, None], 64, mode="bicubic")[:, 0], torch.tensor(zoom(small, (1, 2, 2)))):
            assert scores.min() < 0
            assert_dice(numpy_dice(scores >= 0.5, target), scores, target, score_type=score_type)


@pytest.mark.parametrize(
    "logits",
    [
        SCORES.logit(),
        (GUESS * 1 - 0.5) * (0.01 + NOISE / 2),
        torch.where(GUESS, 0.49, -0.19),
        torch.where(GUESS, 10, NOISE * -20 - 0.1).clamp(-10, 10),
        torch.where(GUESS, 0.25, -12 - NOISE).bfloat16(),
        GUESS * (3 + NOISE) + torch.where(GUESS, 0, -0.1),
        torch.where(GUESS, torch.inf, -torch.inf),
        GUESS.to(torch.int8) * 2 - 1,
    ],
)
def test_logits_need_no_keyword(logits):
    assert_dice(EXPECTED, logits, TRUE)
    assert torchfair.evaluate_segmentation(logits, TRUE, GROUPS).metadata["mask_reading"] == "logits"


@pytest.mark.parametrize("inside", [0.3, 2.0])
def test_a_patch_with_only_positive_logits_is_read_as_the_others_are(inside):
    logits = torch.cat([SCORES.logit()[:3], inside + NOISE[:1] / 10])
    assert_dice(numpy_dice(logits >= 0, TRUE), logits, TRUE)


@pytest.mark.parametrize(
    "preds",
    [
        with_voxel(SCORES, -1),
        with_voxel(SCORES, 7),
        with_voxel(GUESS * NOISE, 2),
        torch.cat([SCORES[:3], torch.full((1, 32, 32), -1.0)]),
        GUESS * 1 - torch.tensor(ROWS < 5) * 1,
        with_voxel(NOISE - 0.04, -1),
        (SCORES + NOISE / 20) * 100,
        2 + NOISE,
    ],
)
def test_codes_percentages_and_positive_logits_give_no_number(preds):
    assert_undecided("is undefined: score_type is needed", preds, TRUE)
    report = torchfair.evaluate_segmentation(preds, TRUE, GROUPS, measures=["dice", "hd95"], failure_below=0.5)
    assert report.by_group[["mean_dice", "mean_hd95", "failure_rate"]].isna().all(axis=None)
    assert "score_type" in report.explain() and report.cases["dice"].isna().all()


def test_whole_percentages_are_named():
    assert_named("score_type", (SCORES * 100).round(), TRUE)


@pytest.mark.parametrize("score_type", ["logit", "probability"])
def test_a_declared_reading_is_the_only_one_counted(score_type):
    metric = feed(DiceGap(score_type=score_type), SCORES, TRUE, GROUPS)
    assert state_bytes(metric) < state_bytes(feed(DiceGap(), SCORES, TRUE, GROUPS))


@pytest.mark.parametrize("seed", range(20))
def test_hard_masks_resampled_by_splines_are_probabilities(seed):
    generator = np.random.default_rng(seed)
    hard = generator.random((6, 6, 6)) < generator.uniform(0.05, 0.6)
    preds = np.clip(zoom(hard.astype(np.float32), 2, order=3), -0.8, 1.8)[None]
    target = zoom(hard, 2, order=0)[None]
    assert preds.min() < -0.05
    assert_dice(numpy_dice(preds >= 0.5, target), torch.tensor(preds), torch.tensor(target))


@pytest.mark.parametrize("seed", range(10))
def test_an_untrained_batch_norm_unet_stops_nothing(seed):
    torch.manual_seed(seed)
    network = UNet(2, 1, 1, (4, 8, 16), (2, 2), norm="batch", num_res_units=seed % 2).eval()
    logits = network(TRUE[:, None] + NOISE[:, None]).detach()
    low, high = logits.min(), logits.max()
    are_probabilities = (low >= -0.05 and high <= 1.05) or (low >= -0.8 and 0.8 <= high <= 1.8)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        dice = F.dice_per_sample(logits, TRUE)
    if are_probabilities or low < -0.05:
        assert dice.tolist() == pytest.approx(numpy_dice(logits >= 0.5 * are_probabilities, TRUE))
    else:
        assert dice.isnan().all() and "score_type" in str(caught[0].message)


@pytest.mark.parametrize(
    ("preds", "score_type"), [(SCORES.logit(), "probability"), (SCORES * 100, "probability"), (GUESS * 1, "logit")]
)
def test_a_declaration_that_cannot_be_true_is_named(preds, score_type):
    assert_named("preds is declared", preds, TRUE, score_type=score_type)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int64, torch.float32])
class TestEveryDtypeAlike:
    def test_classes_are_not_merged(self, dtype):
        preds, target = torch.cat([TRUE[:2] * 1, ORGANS[2:]]).to(dtype), ORGANS.to(dtype)
        assert_named("several labels.*num_classes.*label='any'", preds, target)
        assert_named("preds holds several labels", target, TRUE)
        for merged in ("any", [1, 2]):
            assert_dice([1] * 4, preds, target, label=merged)
            assert_dice([1] * 4, preds, target, label=merged, num_classes=3)
            assert_dice([1] * 4, channels(preds).to(dtype), target, label=merged)
        kidney = numpy_dice(preds == 1, target == 1)
        for names in (["kidney", "tumour"], ["background", "kidney", "tumour"], {1: "kidney", 2: "tumour"}):
            assert_dice((kidney + np.array([0, 0, 1, 1])) / 2, preds, target, class_names=names)

    def test_one_class_in_each_sample(self, dtype):
        labels = (TRUE * torch.tensor([1, 1, 2, 2]).view(4, 1, 1)).to(dtype)
        assert_named("labels 1, 2, in different samples", TRUE, labels)
        assert_named("labels 1, 2, in different samples", labels, TRUE)
        assert_named("another label", (TRUE * 2).to(dtype), TRUE.to(dtype))

    def test_a_void_label_is_not_foreground(self, dtype):
        target = (TRUE * 1).masked_fill(torch.tensor(ROWS < 3), 255).to(dtype)
        assert_named("up to 255.*ignore_index", GUESS, target)
        assert_dice(EXPECTED, GUESS, target, ignore_index=255)

    def test_white_on_black(self, dtype):
        for ones, whites in ((1, 255), (255, 1), (255, 255), (1, 2)):
            assert_dice(EXPECTED, (GUESS * ones).to(dtype), (TRUE * whites).to(dtype))

    @pytest.mark.parametrize("quality", [50, 95])
    def test_a_decoded_jpeg(self, dtype, quality):
        file = io.BytesIO()
        Image.fromarray(disc().numpy().astype(np.uint8) * 255).save(file, "JPEG", quality=quality)
        decoded = torch.tensor(np.asarray(Image.open(file))).expand(4, 32, 32)
        assert_dice(EXPECTED, GUESS, decoded.to(dtype))

    def test_classes_as_shades_are_no_soft_edges(self, dtype):
        assert_named("several labels", GUESS, torch.tensor([0, 85, 170, 255])[ORGANS + disc(radius=6)].to(dtype))
        assert_named("several labels", GUESS, ((NOISE * 16).floor() * 17).to(dtype))

    def test_probabilities_from_0_to_255(self, dtype):
        shades = (SCORES * 255).round().to(dtype)
        assert_named("score_type='probability'", shades, TRUE)
        assert_named("score_type='probability'", shades, ORGANS, label=2)
        assert_dice(EXPECTED, shades, TRUE, score_type="probability")
        assert_dice(EXPECTED, shades.int() * 257, TRUE, score_type="probability")
        dark = torch.cat([shades[:3], GUESS[3:].to(dtype)])
        assert_dice([*EXPECTED[:3], 0], dark, TRUE, score_type="probability")
        assert_named("one scale", torch.cat([shades[:2], SCORES[2:]]), TRUE, score_type="probability")

    def test_zeros_and_ones_with_another_label(self, dtype):
        tumour = (ORGANS == 2).to(dtype)
        assert_undecided("score_type='probability'.*num_classes", tumour, ORGANS, label=2)
        assert_dice([1] * 4, tumour, ORGANS, label=2, score_type="probability")

    def test_black_on_white(self, dtype):
        for white in (1, 255):
            preds, target = (~GUESS * white).to(dtype), (~TRUE * white).to(dtype)
            assert_named("black on white.*label=0", preds, target)
            assert_dice(EXPECTED, preds, target, label=0)
            assert_dice(numpy_dice(~GUESS, ~TRUE), preds, target, label="any")


def test_black_on_white_as_booleans_and_full_masks():
    assert_named("black on white", ~GUESS, ~TRUE)
    assert_dice(EXPECTED, ~GUESS, ~TRUE, label=0)
    full = torch.ones_like(TRUE)
    assert_dice(numpy_dice(GUESS, full), GUESS, full)


def test_fractions_are_never_a_label_map():
    scores = with_voxel(SCORES, 1.01)
    assert_dice(EXPECTED, scores, TRUE * 2, label=2)
    assert_undecided("score_type", with_voxel(GUESS * NOISE, 2), TRUE * 2, label=2)


def test_a_target_that_is_nearly_whole():
    nearly = torch.where(NOISE < 0.5, 1, 0.99999997).double()
    assert_dice(EXPECTED, GUESS, TRUE * nearly + 1e-9)
    assert_dice([1] * 4, ORGANS, ORGANS * nearly, num_classes=3)
    assert_dice([1] * 4, ORGANS * nearly, ORGANS * nearly, label=2)
    assert_dice([1] * 4, ORGANS, channels(ORGANS) * nearly[:, None], num_classes=3)


@pytest.mark.parametrize("threshold", [0.3, 0.8])
def test_the_threshold_of_two_channels(threshold):
    logits = torch.stack([NOISE * 3, (GUESS * 3 + NOISE.flip(1) * 3 - 1.5)], 1)
    expected = numpy_dice(logits.softmax(1)[:, 1] >= threshold, TRUE)
    for preds in (logits, logits.softmax(1), logits.log_softmax(1)):
        assert_dice(expected, preds, TRUE, mask_threshold=threshold)
    assert_dice(expected, logits + 2, TRUE, mask_threshold=threshold, score_type="logit")
    assert_undecided("score_type", logits + 2, TRUE, mask_threshold=threshold)
    with pytest.raises(ValueError, match="mask_threshold has no meaning"):
        F.dice_per_sample(channels(ORGANS).float(), ORGANS, mask_threshold=threshold)


def test_empty_predictions_are_no_evidence():
    with pytest.warns(FairnessWarning, match="not evidence of fairness.*0.00392"):
        F.dice_gap(GUESS / 255, TRUE, GROUPS)
    assert "not evidence of fairness" in torchfair.evaluate_segmentation(GUESS / 255, TRUE, GROUPS).explain()


@pytest.mark.parametrize(
    ("size", "options"),
    [
        ((6, 32, 32), {}),
        ((21, 32, 32), {}),
        ((6, 12, 20), {}),
        ((32, 32, 6), {}),
        ((6, 32, 32), {"num_classes": 2}),
        ((6, 32, 32), {"num_classes": 7}),  # channels without their background
        ((32, 32, 6), {"num_classes": 6}),
        ((6, 32, 32), {"label": 1}),
        ((6, 12, 300), {}),
        ((6, 565, 584), {}),
        ((6, 32, 32), {"num_classes": 3, "regions": dict(zip("abcdef", [1] * 6, strict=True))}),
    ],
)
def test_an_axis_that_could_be_channels_is_refused_in_update(size, options):
    masks = torch.zeros(4, *size)
    with pytest.raises(ValueError, match="multilabel=True.*spatial_dims=3"):
        DiceGap(**options).update(masks, masks, GROUPS)
    assert F.dice_per_sample(masks + 1, masks + 1, spatial_dims=3, **options).tolist() == [1] * 4


@pytest.mark.parametrize(
    ("size", "options"),
    [
        ((3, 40), {}),
        ((1, 6, 32, 32), {}),
        ((1, 32, 32), {}),
        ((32, 32, 1), {}),
        ((16, 16, 16), {}),
        ((24, 24, 15), {}),
        ((16, 19, 22), {}),
        ((6, 32, 32), {"num_classes": 3}),
    ],
)
def test_other_shapes_need_no_keyword(size, options):
    masks = torch.ones(4, *size)
    assert_dice([1] * 4, masks, masks, **options)


def test_six_regions_are_scored_each():
    small = [disc(row, column, 2) for row, column in ((10, 10), (10, 20), (20, 10), (20, 20), (15, 15))]
    target = torch.stack([disc(radius=13), *small]).expand(4, -1, -1, -1)
    assert_dice([5 / 6] * 4, target * (torch.arange(6) < 5).view(6, 1, 1), target, multilabel=True)


def test_only_all_the_labels_show_candidates_for_one_mask():
    candidates = torch.stack([disc(radius=radius) * 16 - 8 + NOISE for radius in (6, 8, 9)], 1)
    for preds in (candidates, candidates.sigmoid()):
        with pytest.warns(FairnessWarning, match="SAM.*num_classes=3"):
            F.dice_gap(preds, TRUE, GROUPS)
    lacks_class_2 = (one_hot(GUESS.long(), 3).movedim(-1, 1) * 6.0).softmax(1)
    assert_dice(EXPECTED, lacks_class_2, TRUE, num_classes=3)
    metric = DiceGap()
    assert metric(lacks_class_2, TRUE, GROUPS) == pytest.approx(EXPECTED[:2].mean() - EXPECTED[2:].mean())
    metric.update(channels(ORGANS).float(), ORGANS, GROUPS)
    assert metric.compute() == pytest.approx((EXPECTED[:2].mean() - EXPECTED[2:].mean()) / 2)


class TestBackgroundByName:
    GUESS = ORGANS.roll(2, 1)
    RIM, CUP = numpy_dice(GUESS == 1, ORGANS == 1), numpy_dice(GUESS == 2, ORGANS == 2)

    def test_class_names(self):
        shades, names = torch.tensor([255, 128, 0]), {0: "cup", 128: "rim", 255: "background"}
        for dtype in (torch.uint8, torch.int64, torch.float32):
            preds, target = shades[self.GUESS].to(dtype), shades[ORGANS].to(dtype)
            assert_dice((self.RIM + self.CUP) / 2, preds, target, class_names=names)
            assert_dice(numpy_dice(self.GUESS, ORGANS), preds, target, class_names=names, label="any")
        assert_dice((self.RIM + self.CUP) / 2, channels(2 - self.GUESS).float(), target, class_names=names)
        assert_dice((self.RIM + self.CUP) / 2, 2 - self.GUESS, 2 - ORGANS, class_names=["cup", "rim", "Background"])
        assert_dice(EXPECTED, ~GUESS, ~TRUE, class_names={0: "lesion", 1: "background"})
        report = torchfair.evaluate_segmentation(preds, target, GROUPS, class_names=names, include_background=True)
        assert report.metadata["classes"] == ["cup", "rim", "background"]

    def test_channels(self):
        names = ["rim", "background", "cup"]
        preds, target = (channels(labels)[:, [1, 0, 2]] for labels in (self.GUESS, ORGANS))
        assert_dice((self.RIM + self.CUP) / 2, preds, target, class_names=names, multilabel=True)

    def test_the_labels_of_nnunet_as_regions(self):
        labels = {"background": 0, "disc": [1, 2], "cup": 2, "ignore": 3}
        expected = (numpy_dice(self.GUESS, ORGANS) + self.CUP) / 2
        target = ORGANS.masked_fill(torch.tensor(ROWS < 2), 3)
        assert_dice(expected, self.GUESS, target, regions=labels, ignore_index=3)
        logits = torch.stack([self.GUESS > 0, self.GUESS == 2], 1) * 5 - 2.5
        assert_dice(expected, logits, target, regions=labels, ignore_index=3, multilabel=True)


def test_channels_of_integers():
    void = ORGANS.masked_fill(torch.tensor(ROWS < 3), 255)
    for preds in (channels(ORGANS), channels(ORGANS).bool(), (channels(ORGANS) * 200 + 20).byte()):
        assert_dice([1] * 4, preds, void, ignore_index=255)
    assert_named("preds is not one-hot", channels(ORGANS) | TRUE[:, None], ORGANS)


class TestRegions:
    TRUE = torch.tensor([0, 2, 1, 4])[ORGANS + disc(radius=6)]
    GUESS = TRUE.roll(2, 1)
    REGIONS = {"whole": [1, 2, 4], "core": [1, 4], "enhancing": 4}  # noqa: RUF012
    NAMES = {1: "necrosis", 2: "oedema", 4: "enhancing"}  # noqa: RUF012

    def masks(self, labels):
        return torch.stack([torch.isin(labels, torch.tensor(region)) for region in self.REGIONS.values()], 1)

    def by_class(self, preds, target, **options):
        table = torchfair.evaluate_segmentation(preds, target, GROUPS, **options).by_class
        return table.loc[("group", "F"), "mean_dice"].to_dict()

    def test_from_labels_classes_or_channels(self):
        guess, true = self.masks(self.GUESS), self.masks(self.TRUE)
        expected = pytest.approx(dict(zip(self.REGIONS, numpy_dice(guess[0], true[0]), strict=True)))
        four = channels(self.GUESS)[:, [0, 1, 2, 4]].float()
        for preds, target, options in (
            (self.GUESS, self.TRUE.float(), {}),
            (channels(self.GUESS).float(), self.TRUE, {}),
            (channels(self.GUESS), channels(self.TRUE), {"num_classes": 5}),
            (four, self.TRUE, {"class_names": self.NAMES}),
            (guess * 1 - 0.7, self.TRUE, {}),
            ((guess * 2 - 1) * (0.01 + 3 * NOISE[:, None]), self.TRUE, {}),
            (guess * 0.8 + 0.1, self.TRUE, {"multilabel": True}),
            (guess, true, {"multilabel": True}),
        ):
            assert self.by_class(preds, target, regions=self.REGIONS, **options) == expected
        with pytest.raises(ValueError, match="class_names"):
            self.by_class(four, self.TRUE, regions=self.REGIONS)

    def test_labels_with_gaps(self):
        expected = {name: numpy_dice(k == self.GUESS, k == self.TRUE)[0] for k, name in self.NAMES.items()}
        as_nnunet = {"background": 0} | {name: label for label, name in self.NAMES.items()}
        for preds in (self.GUESS, channels(self.GUESS).float(), channels(self.GUESS)[:, [0, 1, 2, 4]].float()):
            for names in (self.NAMES, as_nnunet):
                assert self.by_class(preds, self.TRUE, class_names=names) == pytest.approx(expected)
        assert_named("label 3, which class_names does not have", self.GUESS.clamp(max=3), self.TRUE, class_names=names)

    def test_a_label_in_no_region_is_named(self):
        of_2023 = self.TRUE.clamp(max=3)
        for preds, options in (
            (of_2023, {}),
            (of_2023, {"num_classes": 5}),
            (of_2023, {"class_names": self.NAMES}),
            (self.masks(of_2023), {"multilabel": True}),
        ):
            assert_named("no class or region.*found 3.*class_names", preds, of_2023, regions=self.REGIONS, **options)
        for options in ({"ignore_index": 3}, {"class_names": {3: "cavity"} | self.NAMES}):
            assert_dice([1] * 4, of_2023, of_2023, regions=self.REGIONS, **options)

    def test_several_ignored_labels(self):
        target = torch.cat([ORGANS, torch.full_like(ORGANS, 255), torch.full_like(ORGANS, -1)], 2)
        preds = ORGANS.repeat(1, 1, 3)
        for options in ({"num_classes": 3}, {"label": "any"}, {"regions": {"a": [1, 2], "b": 2}}):
            assert_dice([1] * 4, preds, target, ignore_index=[255, -1], **options)

    def test_region_logits_against_a_label_map(self):
        logits = self.masks(self.GUESS) * 1 - 0.5
        assert_named("regions=", logits, self.TRUE)
        with pytest.raises(ValueError, match="regions="):
            F.dice_per_sample(logits, self.TRUE, multilabel=True)


@pytest.mark.parametrize(
    "options",
    [
        {"label": "all"},
        {"label": []},
        {"label": [1, 3], "num_classes": 3},
        {"label": 1, "regions": {"a": 1}},
        {"regions": [[1, 2]]},
        {"regions": {"a": [1.5]}},
        {"class_names": {"whole": [1, 2]}},
        {"class_names": {1: "a", 2: "a"}},
        {"class_names": {1: "a", 4: "b"}, "num_classes": 4},
        {"ignore_index": [255, "void"]},
    ],
)
def test_wrong_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        DiceGap(**options)


def test_names_that_may_include_the_background_are_pointed_out():
    with pytest.warns(FairnessWarning, match="If 'tissue' is label 0, pass num_classes=3"):
        F.dice_gap(ORGANS, ORGANS, GROUPS, class_names=["tissue", "kidney", "tumour"])


def test_one_channel_of_logits_with_two_classes():
    assert_named("one channel of logits.*leave num_classes out", SCORES.logit()[:, None], TRUE, num_classes=2)


@pytest.mark.parametrize("size", [2, 3, 4])
def test_a_deep_supervision_list(size):
    outputs = [torch.zeros(size, 3, side, side) for side in (32, 16, 8)]
    for target in (TRUE[:size], [output[:, :1] for output in outputs]):
        with pytest.raises(ValueError, match=r"deep supervision.*preds\[0\]"):
            DiceGap().update(outputs, target, GROUPS[:size])
    with pytest.raises(ValueError, match=r"deep supervision.*preds\[:, 0\]"):
        DiceGap().update(torch.stack([outputs[0]] * 2, 1), TRUE[:size, None], GROUPS[:size])


class TestMetaTensors:
    VOLUME = (torch.rand(1, 6, 6, 6, generator=torch.Generator().manual_seed(1)) < 0.3).float()
    AFFINE = torch.tensor([[0.8, 0, 0, -9], [0, 0.9, 0, 5], [0, 0, 2.5, 7], [0, 0, 0, 1]])

    @pytest.mark.parametrize("codes", ["LPS", "SAR", "PIL"])
    def test_orientations_are_aligned(self, codes):
        for affine in (self.AFFINE, torch.eye(4)):
            target = MetaTensor(self.VOLUME, affine)
            preds = Orientation(codes, labels=None)(target)
            assert F.dice_per_sample([preds, target], [target, target]).tolist() == [1, 1]
            assert F.dice_per_sample(preds[None], target[None]).tolist() == [1]

    def test_an_unknown_place_is_paired_by_index_or_named(self):
        flipped = Orientation("LPS", labels=None)
        target = flipped(MetaTensor(self.VOLUME, self.AFFINE))
        assert F.dice_per_sample([MetaTensor(target.as_tensor())], [target]).tolist() == [1]
        for preds in (MetaTensor(self.VOLUME), MetaTensor(self.VOLUME, self.AFFINE * torch.tensor([2, 2, 2, 1]))):
            with pytest.raises(ValueError, match="different orientations.*as_tensor"):
                F.dice_per_sample([preds], [flipped(MetaTensor(self.VOLUME))])

    def test_spacing_reaches_the_count(self, monkeypatch):
        seen, column = [], inputs.spacing_column
        monkeypatch.setattr(inputs, "spacing_column", lambda *given: seen.append(column(*given)[0]) or column(*given))
        target = MetaTensor(self.VOLUME, self.AFFINE)
        F.dice_per_sample(self.VOLUME[None], target[None])
        F.dice_per_sample([Orientation("SAR", labels=None)(target)] * 2, [target] * 2)
        F.dice_per_sample(self.VOLUME[None], MetaTensor(self.VOLUME[None]))
        assert seen[0].numpy() == pytest.approx(np.array([[0.8, 0.9, 2.5]]))
        assert seen[1].numpy() == pytest.approx(np.array([[0.8, 0.9, 2.5]] * 2))
        assert seen[2] is None


def round_masks(*radii):
    """(4, radii, 32, 32) discs around one centre."""
    distance = (torch.arange(32.0) - 15.5).square()
    return torch.stack([distance + distance[:, None] < radius**2 for radius in radii]).expand(4, -1, -1, -1)


def test_resampled_shades_are_not_taken_for_logits():
    shades = torch.nn.functional.interpolate(255.0 * round_masks(9), scale_factor=2, mode="bicubic")
    assert_undecided("score_type='probability'", shades, shades > 127.5)
    assert F.dice_per_sample(shades, shades > 127.5, score_type="probability").min() > 0.999
