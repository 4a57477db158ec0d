"""`measures=` and `spacing=`, through the public API."""

import math
import warnings

import nibabel
import numpy as np
import pandas as pd
import pytest
import torch
from monai.data import MetaTensor
from monai.metrics import (
    compute_average_surface_distance,
    compute_confusion_matrix_metric,
    compute_dice,
    compute_hausdorff_distance,
    compute_iou,
    compute_surface_dice,
    get_confusion_matrix,
)
from scipy import ndimage
from torch.nn.functional import avg_pool2d, avg_pool3d, one_hot
from torchmetrics import MetricCollection

from torchfair import (
    DiceGap,
    Disparity,
    FairnessReport,
    HD95Gap,
    NSDGap,
    SegmentationFairness,
    Statistic,
    evaluate_segmentation,
    functional,
)

ALL = [
    *("dice", "iou", "sensitivity", "precision", "volume_error"),
    *("nsd", "hd95", "assd", "lesion_recall", "lesion_precision"),
]
SEX = ["F", "M", "F", "M"]
CT = (0.8, 1.1, 2.5)


def blobs(size, classes=3):
    """Logits and a label map, both smooth, in which every class occurs."""
    generator = torch.Generator().manual_seed(1)
    pool = {2: avg_pool2d, 3: avg_pool3d}[len(size)]
    scores, noise = (
        pool(torch.randn(4, classes, *(length + 2 for length in size), generator=generator), 3, 1) for _ in range(2)
    )
    return 10 * (scores + noise / 2), scores.argmax(1)


def boxes(*corners):
    """A 12 x 16 mask with a 3 x 3 box at each corner."""
    mask = torch.zeros(12, 16)
    for row, column in corners:
        mask[row : row + 3, column : column + 3] = 1
    return mask


SHIFTED = torch.stack([boxes((2, 2 + shift)) for shift in range(4)])
BOXES = torch.stack([boxes((2, 2))] * 4)


def cases(*data, **options):
    return evaluate_segmentation(*data, **options).cases


def share_overlapped(mask, other):
    lesions, count = ndimage.label(mask, np.ones((3,) * mask.ndim))
    return len(set(lesions[other].tolist()) - {0}) / count


def from_peers(guess, truth, spacing, tolerances):
    """Of (B, K, *spatial) booleans."""
    pair, options = (guess.float(), truth.float(), True), {"spacing": spacing}
    confusion = get_confusion_matrix(*pair)
    masks = list(zip(guess.flatten(0, 1).numpy(), truth.flatten(0, 1).numpy(), strict=True))
    with warnings.catch_warnings(action="ignore"):
        return {
            "dice": compute_dice(*pair),
            "iou": compute_iou(*pair),
            "sensitivity": compute_confusion_matrix_metric("sensitivity", confusion),
            "precision": compute_confusion_matrix_metric("precision", confusion),
            "volume_error": [ours.sum() / true.sum() - 1 for ours, true in masks],
            "nsd": compute_surface_dice(*pair[:2], tolerances, True, **options),
            "hd95": compute_hausdorff_distance(*pair, percentile=95, **options),
            "assd": compute_average_surface_distance(*pair, symmetric=True, **options),
            "lesion_recall": [share_overlapped(true, ours) for ours, true in masks],
            "lesion_precision": [share_overlapped(ours, true) for ours, true in masks],
        }


def assert_as_peers(found, *arguments):
    for name, expected in from_peers(*arguments).items():
        np.testing.assert_allclose(found[name], np.asarray(expected).ravel(), rtol=1e-5, atol=1e-5, err_msg=name)


@pytest.mark.parametrize("size", [(20, 24), (10, 12, 9)])
def test_every_measure_agrees_with_monai_and_scipy(size):
    logits, target = blobs(size)
    spacing = [[length * (1 + case / 4) for length in CT[: len(size)]] for case in range(4)]
    report = evaluate_segmentation(
        logits, target, SEX, measures=ALL, nsd_tolerance=[1.0, 2.0], spacing=spacing, lesion_overlap=0
    )
    guess, truth = (one_hot(labels).movedim(-1, 1)[:, 1:].bool() for labels in (logits.argmax(1), target))
    assert_as_peers(report.cases, guess, truth, spacing, [1.0, 2.0])
    volumes = truth.flatten(2).sum(2).numpy() * np.prod(spacing, 1, keepdims=True)
    np.testing.assert_allclose(report.cases["true_volume"], volumes.ravel())
    for name in ALL:
        means = report.cases.groupby("group")[name].mean()
        assert report.by_group[f"mean_{name}"].tolist() == pytest.approx(means.tolist())
        assert report.summary.loc["group", f"{name}_gap"] == pytest.approx(means.max() - means.min())
    assert report.summary.loc["group", "worst_group_hd95"] == report.by_group["mean_hd95"].max()
    assert report.summary.loc["group", "worst_group_nsd"] == report.by_group["mean_nsd"].min()
    assert report.intervals().loc["group", "low"].notna().all()


def test_regions_labels_channels_and_ignored_voxels():
    logits, target = blobs((10, 12, 9), 4)
    labels, options = logits.argmax(1), {"measures": ALL, "spacing": CT, "lesion_overlap": 0}
    guess, truth = (torch.stack([side > 0, side == 2], 1) for side in (labels, target))
    regions = {"regions": {"whole": [1, 2, 3], "core": [2]}, "nsd_tolerance": {"core": 2.0, "whole": 1.0}}
    for preds, more in ((logits, {}), (labels, {}), (guess * 8.0 - 4, {"multilabel": True})):
        assert_as_peers(cases(preds, target, SEX, **options, **regions, **more), guess, truth, CT, [1.0, 2.0])

    options["nsd_tolerance"] = 2.0
    for preds in (logits, labels, guess[:, 1] * 0.8 + 0.1):
        assert_as_peers(cases(preds, target, SEX, label=2, **options), guess[:, 1:], truth[:, 1:], CT, [2.0])

    target[:, :3] = 255
    kept = (target != 255)[:, None]
    guess, truth = (torch.stack([side == label for label in range(4)], 1) & kept for side in (labels, target))
    found = cases(logits, target, SEX, ignore_index=255, include_background=True, **options)
    assert_as_peers(found, guess, truth, CT, [2.0] * 4)
    binary = truth[:, 1].long().masked_fill(target == 255, 255)
    found = cases((labels == 1) * 8.0 - 4, binary, SEX, ignore_index=255, **options)
    assert_as_peers(found, guess[:, 1:2], truth[:, 1:2], CT, [2.0])


def test_distances_follow_the_reading_of_all_the_data():
    # The first case could be probabilities. The others show that it is logits, by which its box is twice as wide.
    logits = SHIFTED * 8 - 4.5
    logits[0] = BOXES[0] + boxes((2, 5)) * 0.3 - 0.1
    masks = logits > 0
    expected = evaluate_segmentation(masks, BOXES, SEX, measures=["dice", "hd95"]).by_group
    for order in ([0, 1, 2, 3], [3, 1, 0, 2]):
        metric = SegmentationFairness(measures=["dice", "hd95"])
        for case in order:
            metric.update(logits[case, None], BOXES[case, None], [SEX[case]])
        assert metric.report().by_group.equals(expected)
    assert cases(masks, BOXES, SEX, measures="hd95")["hd95"].tolist() == [3, 1, 2, 3]

    logits[0] = torch.linspace(0.01, 0.4, 12 * 16).view(12, 16)  # as from an untrained network: all foreground
    assert cases(logits, BOXES, SEX, measures="hd95").equals(cases(logits > 0, BOXES, SEX, measures="hd95"))
    logits[0] = BOXES[0]
    report = evaluate_segmentation(logits, BOXES, SEX, measures="hd95")
    assert report.by_group["mean_hd95"].isna().all() and "on another scale in 1 sample" in report.explain()


def test_a_missed_structure_is_the_worst_case():
    box, nothing = boxes((2, 2)), boxes()
    preds, target = torch.stack([box, nothing, box, box, nothing]), torch.stack([box, box, box, nothing, nothing])
    options = {"measures": ALL, "nsd_tolerance": 1.0, "spacing": (1.0, 2.0)}
    report = evaluate_segmentation(preds, target, ["F", "F", "M", "M", "M"], **options)
    far, nan = math.hypot(12, 32), math.nan
    expected = [
        [0, 0, 0, 0, -1, 0, far, far, 0, 0],
        [1, 1, 1, 1, 0, 1, 0, 0, 1, 1],
        [0, 0, nan, 0, nan, 0, far, far, nan, 0],
        [1, 1, nan, nan, nan, nan, nan, nan, nan, nan],
    ]
    np.testing.assert_allclose(report.cases[ALL][1:], expected)
    assert report.by_group[["n", "n_missed", "n_empty"]].to_numpy().tolist() == [[2, 1, 0], [3, 1, 2]]
    assert report.summary.loc["group", "worst_group_volume_error"] == 0.5
    assert any("'lesion_recall' for an empty true mask: 2 of 3 in 'M'" in each for each in report.warnings)
    assert any("'hd95'" in each and "1 of 3 in 'M'" in each for each in report.warnings)

    as_in_brats = cases(preds, target, ["F", "F", "M", "M", "M"], score_empty_classes=True, **options)
    np.testing.assert_allclose(as_in_brats[ALL].iloc[4], [1, 1, nan, 1, nan, 1, 0, 0, nan, 1])


def test_forms_of_spacing():
    def hd95(spacing, preds=SHIFTED):
        return cases(preds, BOXES, SEX, measures="hd95", spacing=spacing)["hd95"].tolist()

    rows = torch.tensor([[1, 1], [1, 2], [1, 3], [1, 4]])
    for one in (2, (5, 2), np.array([5.0, 2.0]), torch.tensor([[5, 2]])):
        assert hd95(one) == [0, 2, 4, 6]
    for each in (rows, rows.numpy(), rows.tolist(), list(rows.T), pd.DataFrame(rows.numpy())):
        assert hd95(each) == hd95(each, list(SHIFTED)) == [0, 2, 6, 12]
    assert hd95(list(rows), list(SHIFTED)) == [0, 2, 6, 12]
    for wrong in ((1, 1, 1), rows[:3], list(rows), "fine"):
        with pytest.raises((ValueError, TypeError), match="spacing"):
            hd95(wrong)
    assert HD95Gap()(SHIFTED[:2], BOXES[:2], SEX[:2], spacing=list(rows[:2].T)) == 2  # as many samples as axes
    with pytest.raises(ValueError, match="samples or axes"):
        HD95Gap().update(list(SHIFTED[:2]), list(BOXES[:2]), SEX[:2], spacing=list(rows[:2]))
    for wrong in ((1, 0), (-1, 1), (1, math.nan)):
        metric = HD95Gap()
        metric.update(SHIFTED, BOXES, SEX, spacing=wrong)
        with pytest.raises(ValueError, match="spacing is not a positive number"):
            metric.compute()


def test_voxels_are_named_and_never_mixed_with_millimetres():
    report = evaluate_segmentation(SHIFTED, BOXES, SEX, measures="hd95")
    assert "in voxels" in str(report) and "in voxels" in report.methods()
    assert "in voxels" not in str(evaluate_segmentation(SHIFTED, BOXES, SEX, measures="hd95", spacing=1))

    of_distances, of_dice = HD95Gap(), DiceGap()
    for metric in (of_distances, of_dice):
        metric.update(SHIFTED, BOXES, SEX)
        metric.update(SHIFTED, BOXES, SEX, spacing=2)
    of_dice.compute()
    with pytest.raises(ValueError, match="spacing of 4 of 8 samples is unknown"):
        of_distances.compute()


def test_spacing_from_headers(tmp_path):
    logits, target = blobs((10, 12, 9))
    preds, affine = logits.argmax(1), np.diag([*CT, 1])
    options = {"measures": ["hd95", "nsd"], "nsd_tolerance": 1.0, "num_classes": 3}
    columns = ["hd95", "nsd", "true_volume"]
    expected = cases(preds, target, SEX, spacing=CT, **options)[columns]
    tensors = [[MetaTensor(mask[None], torch.from_numpy(affine)) for mask in side] for side in (preds, target)]
    np.testing.assert_allclose(cases(*tensors, SEX, **options)[columns], expected, rtol=1e-6)

    names = ["d", "b", "a", "c"]
    folders = tmp_path / "preds", tmp_path / "labels"
    for folder, masks in zip(folders, (preds, target), strict=True):
        folder.mkdir()
        for name, mask in zip(names, masks, strict=True):
            nibabel.save(nibabel.Nifti1Image(mask.byte().numpy(), affine), folder / f"{name}.nii")
    table = pd.DataFrame({"sex": SEX}, names)
    found = cases(*folders, table, **options)
    assert found["case"][::2].tolist() == names
    np.testing.assert_allclose(found[columns], expected, rtol=1e-6)
    assert cases(*(sorted(folder.iterdir()) for folder in folders), SEX, **options)["case"][::2].tolist() == [*"abcd"]

    in_voxels = cases(preds, target, SEX, **options)[columns]
    for given in ((1, 1, 1), pd.DataFrame(np.ones((4, 3)), sorted(names))):
        report = evaluate_segmentation(*folders, table, spacing=given, **options)
        np.testing.assert_allclose(report.cases[columns], in_voxels)
        assert any("in place of that in the masks' headers" in each for each in report.warnings)


def test_a_volume_of_one_slice_is_a_picture():
    flat = cases(SHIFTED, BOXES, SEX, measures="assd", spacing=(1, 2))
    thin = cases(SHIFTED[:, None, ..., None], BOXES[:, None, ..., None], SEX, measures="assd", spacing=(1, 2, 5))
    assert thin["assd"].equals(flat["assd"])


def test_pieces_give_only_the_measures_that_add_up():
    logits, target = blobs((10, 12, 9))
    slices = logits.movedim(2, 1).flatten(0, 1), target.flatten(0, 1), np.repeat(SEX, 10)
    ids = np.repeat(["a", "b", "c", "d"], 10)
    found = cases(*slices, volume_ids=ids, measures=ALL[:5]).sort_values(["volume_id", "class"])
    np.testing.assert_array_equal(found[ALL[:5]], cases(logits, target, SEX, measures=ALL[:5])[ALL[:5]])
    with pytest.raises(ValueError, match="'hd95', 'lesion_recall' cannot be added up"):
        evaluate_segmentation(*slices, volume_ids=ids, measures=["dice", "hd95", "lesion_recall"])


class FarOff(Statistic):
    name, columns, higher_is_better, range = "far_off", ("hd95",), False, (0, 1)

    def value(self, grouped):
        return grouped.mean(grouped["hd95"] > 2)


def test_single_metrics_and_chosen_columns():
    data = SHIFTED, BOXES, SEX  # HD95 is 0 and 2 for women, and 1 and 3 for men
    assert HD95Gap()(*data, spacing=(1, 2)) == functional.hd95_gap(*data, spacing=(1, 2)) == 2
    assert Disparity("hd95", "worst")(*data) == 2
    assert Disparity(FarOff())(*data) == 0.5
    # Of 16 boundary pixels, 16, 16, 10 and 6 are within 1 of the other boundary.
    assert NSDGap(nsd_tolerance=1)(*data) == functional.nsd_gap(*data, nsd_tolerance=1) == (26 - 22) / 32

    report = evaluate_segmentation(*data, metrics=["hd95_gap", Disparity(FarOff()), "dice_gap"])
    assert report.summary.loc["group", ["hd95_gap", "far_off_gap"]].tolist() == [1, 0.5]
    chosen = [NSDGap(nsd_tolerance=1)]
    assert evaluate_segmentation(*data, metrics=chosen, nsd_tolerance=1).summary.loc["group", "nsd_gap"] == 4 / 32
    with pytest.raises(ValueError, match="applies its own options"):
        evaluate_segmentation(*data, metrics=chosen, nsd_tolerance=2)


def test_metrics_share_a_state_only_if_it_holds_the_same():
    lesions = {"f": Disparity("lesion_f1"), "g": Disparity("lesion_f1", lesion_overlap=0)}
    metrics = {"a": DiceGap(), "b": HD95Gap(), "c": Disparity("assd"), "e": Disparity("hd95", "worst")}
    collection = MetricCollection(metrics | lesions)
    for _ in range(2):
        collection.update(SHIFTED, BOXES, SEX, spacing=(1, 1))
    assert list(collection.compute_groups.values()) == [["a"], ["b", "e"], ["c"], ["f"], ["g"]]
    assert (collection.compute()["b"], collection.compute()["e"]) == (1, 2)


def test_a_saved_report_keeps_its_measures():
    report = evaluate_segmentation(*blobs((20, 24)), SEX, measures=ALL, nsd_tolerance=1, failure_below=0.75)
    words = report.explain()
    assert FairnessReport.from_json(report.to_json()).explain() == words
    assert "Median HD95 (voxels)" in report.table().columns


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"measures": ["hausdorff"]}, "measures must be any of"),
        ({"measures": []}, "measures must be any of"),
        ({"measures": ["nsd"]}, "NSD needs nsd_tolerance"),
        ({"metrics": ["nsd_gap"]}, "NSD needs nsd_tolerance"),
        ({"measures": ["nsd"], "nsd_tolerance": -1}, "a distance of 0 or more"),
        ({"measures": ["nsd"], "nsd_tolerance": [1, 2]}, "one for each class that is scored"),
        ({"measures": ["nsd"], "nsd_tolerance": {"liver": 1}}, "one for each class that is scored"),
        ({"metrics": ["failure_rate_gap"]}, "needs failure_below"),
        ({"failure_below": 50}, "a Dice from 0 to 1"),
        ({"average": "micro"}, "average must be one of"),
    ],
)
def test_wrong_options(options, message):
    with pytest.raises(ValueError, match=message):
        evaluate_segmentation(SHIFTED, BOXES, SEX, **options)


def test_scores_cannot_give_other_measures():
    with pytest.raises(TypeError, match="HD95 needs masks"):
        evaluate_segmentation(dice=[0.5, 0.6], groups=["F", "M"], measures=["dice", "hd95"])


@pytest.mark.parametrize(
    ("of_affine", "zooms", "distance", "unit"),
    [((1, 1, 1), (3, 1, 1), 3, "spacing"), ((3, 1, 1), (1, 1, 1), 3, "spacing"), ((3, 1, 1), (2, 1, 1), 1, "voxels")],
)
def test_a_header_whose_two_spacings_differ(tmp_path, of_affine, zooms, distance, unit):
    for name, position in (("preds", 1), ("target", 2)):
        mask = np.zeros((4, 3, 3), np.uint8)
        mask[position, 1, 1] = 1
        image = nibabel.Nifti1Image(mask, np.diag([*of_affine, 1.0]))
        image.header.set_zooms(zooms)
        nibabel.save(image, tmp_path / f"{name}.nii")
    files = [[tmp_path / f"{name}.nii"] * 2 for name in ("preds", "target")]
    report = evaluate_segmentation(*files, ["F", "M"], measures=["hd95"])
    assert (report.overall["mean_hd95"], report.metadata["unit"]) == (distance, unit)
    assert "diagonal" in report.methods() and ("is mm." in report.methods()) == (unit == "spacing")
    assert f"Median HD95 ({'mm' if unit == 'spacing' else 'voxels'})" in report.table()
    given = evaluate_segmentation(*files, ["F", "M"], measures=["hd95"], spacing=2)
    assert "Median HD95 (spacing units)" in given.table() and " mm" not in given.explain()


def test_tables_of_dice_nsd_and_hd95():
    names = list("abcd")
    dice = pd.DataFrame({"liver": [0.9, 0.7, 0.8, 0.6], "tumour": [0.2, None, 0.8, 0.4]}, names)
    hd95 = pd.DataFrame({"tumour": [30, None, 4, 10], "liver": [2, 4, 3, 9], "background": 0}, names)[::-1]
    data = {"dice": dice, "nsd": dice / 2, "hd95": hd95, "groups": pd.Series(SEX, names, name="sex")}
    report = evaluate_segmentation(**data)
    found = report.by_class[["mean_dice", "mean_nsd", "mean_hd95"]]
    assert sorted(found["mean_hd95"]) == [2.5, 6.5, 10, 17]
    np.testing.assert_allclose(found["mean_nsd"], found["mean_dice"] / 2)
    assert report.by_group["mean_hd95"].tolist() == [(16 + 3.5) / 2, (4 + 9.5) / 2]
    assert report.cases.set_index(["case", "class"])["hd95"]["a", "tumour"] == 30
    assert "boundary voxels" not in report.methods() and "HD95" in report.table().to_string()
    assert FairnessReport.from_json(report.to_json()).explain() == report.explain()

    assert HD95Gap()(hd95=hd95, groups=data["groups"]) == functional.hd95_gap(**data) == 3
    assert NSDGap()(nsd=[0.5, 1, 0.5, 1], groups=SEX) == 0.5
    fairness = SegmentationFairness()
    fairness.update(**data)
    assert fairness.compute()["sex/hd95_gap"] == 3
    assert evaluate_segmentation(hd95=hd95, groups=data["groups"]).explain()

    missed = evaluate_segmentation(**data | {"hd95": hd95.replace(30, np.nan)})
    assert any("1 NaN of hd95" in warning for warning in missed.warnings)
    for wrong, cause in (
        ({"hd95": hd95.replace(30, np.inf)}, "finite worst distance"),
        ({"nsd": dice * 100}, "nsd is outside"),
        ({"nsd": dice["liver"]}, "same classes"),
    ):
        with pytest.raises(ValueError, match=cause):
            evaluate_segmentation(**data | wrong)
    with pytest.raises(TypeError, match="Dice needs masks, or its scores as dice="):
        evaluate_segmentation(hd95=hd95, groups=SEX, failure_below=0.5)
