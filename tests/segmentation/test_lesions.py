"""Matching lesions: by hand, by brute force, and against figures from picai_eval 1.4.13 and panoptica 2.1.7."""

import json
import math
import tracemalloc

import nibabel
import numpy as np
import pytest
import torch
from scipy import ndimage
from scipy.optimize import linear_sum_assignment
from support import ROOT

from torchfair import Disparity, SegmentationFairness, evaluate_segmentation

MEASURES = ["lesion_recall", "lesion_precision", "lesion_f1", "lesion_dice"]
MS = ROOT.parent / "shared" / "data" / "ms_lesions"


def measured(preds, target, **options):
    """(cases and classes, measures), from masks with no channel axis."""
    preds, target = np.asarray(preds)[:, None], np.asarray(target)[:, None]
    groups = ["F"] * len(preds)
    return evaluate_segmentation(preds, target, groups, measures=MEASURES, **options).cases[MEASURES].to_numpy()


def row(text):
    return np.array([[letter == "#" for letter in text]] * 2)


def by_brute_force(pred, true, overlap):
    (guesses, n_guesses), (truths, n_truths) = (ndimage.label(m, np.ones((3,) * m.ndim)) for m in (pred, true))
    both = np.zeros((n_truths + 1, n_guesses + 1))
    np.add.at(both, (truths, guesses), 1)
    iou = (both / np.maximum(both.sum(0) + both.sum(1)[:, None] - both, 1))[1:, 1:]
    allowed = (iou >= overlap) & (iou > 0)
    pairs = linear_sum_assignment((1 + iou) * allowed, maximize=True)
    matched = iou[pairs][allowed[pairs]]
    recall, precision = len(matched) / n_truths, len(matched) / n_guesses
    if not overlap:
        recall, precision = allowed.any(1).mean(), allowed.any(0).mean()
    dice = (2 * matched / (1 + matched)).sum() / (n_truths + n_guesses - len(matched))
    return [recall, precision, 2 * recall * precision / (recall + precision), dice]


@pytest.mark.parametrize(
    ("shape", "density"), [((14, 11, 17), 0.08), ((9, 1, 60), 0.3), ((40, 33), 0.3), ((300,), 0.7)]
)
@pytest.mark.parametrize("overlap", [0, 0.1, 0.5])
def test_agrees_with_brute_force(shape, density, overlap):
    generator = np.random.default_rng(0)
    target, noise = generator.choice(3, (2, 4, *shape), p=[1 - density, 0.7 * density, 0.3 * density])
    preds = np.where(generator.random(target.shape) < 0.4, noise, target)
    expected = [by_brute_force(p == k, t == k, overlap) for p, t in zip(preds, target, strict=True) for k in (1, 2)]
    found = measured(preds, target, num_classes=3, lesion_overlap=overlap)
    np.testing.assert_allclose(found, expected)
    np.testing.assert_array_equal(
        measured(preds, np.asfortranarray(target), num_classes=3, lesion_overlap=overlap), found
    )


@pytest.mark.parametrize(
    ("pred", "true", "options", "expected"),
    [
        ("#######.....", "###.###...##", {}, [1 / 3, 1, 1 / 2, 0.6 / 3]),  # one prediction finds only one lesion
        ("#######.....", "###.###...##", {"lesion_overlap": 0}, [2 / 3, 1, 0.8, 0.6 / 3]),
        ("##.##.......", "#####.......", {}, [1, 1 / 2, 2 / 3, 4 / 7 / 2]),
        ("#.#########.", "########.##.", {}, [1, 1, 1, (2 / 9 + 4 / 11) / 2]),  # the best pair first would make one
        ("#...........", "##########..", {}, [1, 1, 1, 2 / 11]),  # an IoU of exactly 0.1
        ("#...........", "###########.", {}, [0, 0, 0, 0]),
        ("####....#...", "####..#.....", {}, [1 / 2, 1 / 2, 1 / 2, 1 / 3]),
        ("####....#...", "####..#.....", {"min_lesion_size": 3}, [1, 1, 1, 1]),
        ("####....#...", "####..#.....", {"min_lesion_size": 3, "spacing": (1, 1.5)}, [1 / 2, 1 / 2, 1 / 2, 1 / 3]),
        ("#...........", "###.........", {"min_lesion_size": 3}, [0, 0, 0, 0]),
        ("###.........", "#...........", {"min_lesion_size": 3}, [math.nan, 0, 0, 0]),
        ("#...........", "#...........", {"min_lesion_size": 3}, [math.nan] * 4),
    ],
)
def test_by_hand(pred, true, options, expected):
    np.testing.assert_allclose(measured([row(pred)], [row(true)], **options), [expected])


def test_corners_connect_and_only_a_shared_voxel_finds_a_lesion():
    pred, true = np.zeros((2, 1, 6, 6, 6), bool)
    true[0, 0, 0, 0] = true[0, 1, 1, 1] = true[0, 4, 4, 4] = True
    true[0, 2, 3, 5] = true[0, 2, 4, 0] = True  # side by side in memory only
    pred[0, 1, 1, 1] = pred[0, 4, 4, 3] = True
    assert measured(pred, true, lesion_overlap=0)[0, :2].tolist() == [1 / 4, 1 / 2]


def test_speckle_needs_little_memory():
    true = np.arange(4 * 10_000) % 4 < 3  # each lesion overlaps two of the other mask, in one chain
    measured([true[:99]], [true[2:101]])  # imports
    tracemalloc.start()
    found = measured([np.append([False] * 2, true)], [np.append(true, [False] * 2)])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(found, [[1, 1, 1, 1 / 3]])
    assert peak < 20e6


@pytest.mark.skipif(not MS.is_dir(), reason="the MS lesion masks are not distributed with the source")
@pytest.mark.parametrize(
    ("patient", "matched", "lesions", "panoptic_quality"),
    [(1, 224, 251, 0.46640807313123805), (29, 17, 19, 0.4141965886253691), (30, 16, 17, 0.43992276103371847)],
)
def test_ms_lesions(patient, matched, lesions, panoptic_quality):
    true = np.asarray(nibabel.load(MS / f"patient{patient:02}.nii.gz").dataobj) > 0
    dice = panoptic_quality * lesions / (2 * lesions - matched)  # which halves the missed and the false
    np.testing.assert_allclose(measured([np.roll(true, 1, 0)], [true]), [[matched / lesions] * 3 + [dice]])
    if patient == 30:
        assert not measured([true | True], [true]).any()


def test_the_report_states_its_rule_and_counts_small_lesions():
    data = np.array([[row("####.#.#....")]] * 2), np.array([[row("####.......#")]] * 2), ["F", "M"]
    report = evaluate_segmentation(*data, measures=["lesion_f1", "hd95"], min_lesion_size=3, lesion_overlap=0.25)
    assert any("2 true lesions and 4 predicted lesions under min_lesion_size=3" in note for note in report.warnings)
    for words in ("faces, edges or corners", "IoU was at least 0.25", "under 3 voxels", "directed 95th percentiles"):
        assert words in report.methods()

    assert "changed nothing" not in report.explain()
    assert "min_lesion_size changed nothing" in evaluate_segmentation(*data, min_lesion_size=3).explain()
    none_left = evaluate_segmentation(*data, measures=["lesion_recall"], min_lesion_size=9)
    assert "no true lesion of min_lesion_size or more" in none_left.explain()

    metric = Disparity("lesion_f1", min_lesion_size=3)
    metric.update(*data)
    metric.update(*data, spacing=2)
    with pytest.raises(ValueError, match="mixed with millimetres"):
        metric.compute()
    for wrong in ({"lesion_overlap": 10}, {"min_lesion_size": -1}, {"lesion_sizes": [100, 10]}):
        with pytest.raises(ValueError, match=f"{next(iter(wrong))} must be"):
            evaluate_segmentation(*data, **wrong)


def test_a_state_of_version_2_keeps_its_rule():
    """Version 0.2 wrote the file from these masks. Never regenerate it."""
    preds = np.array([row("#######....."), row("............"), row("##.......#..")])[:, None]
    target = np.array([row("###.###...##"), row("##.........."), row("##..........")])[:, None]
    expected = [[2 / 3, 1], [0, 0], [1, 1 / 2]]
    stored = json.loads((ROOT / "tests" / "formats" / "state_2_lesions.json").read_text())
    state = {  # as bytes, which keep the sign of a NaN for the checksum
        key: torch.frombuffer(bytearray.fromhex(content), dtype=getattr(torch, dtype)).view(shape)
        for key, (dtype, shape, content) in stored.items()
    }
    by_default, by_touch = (SegmentationFairness(measures=MEASURES[:2], **rule) for rule in ({}, {"lesion_overlap": 0}))

    by_default.load_state_dict(state)
    with pytest.raises(ValueError, match="any touch.*lesion_overlap=0"):
        by_default.update(preds, target, ["F", "M", "M"])
    report = by_default.report()
    np.testing.assert_allclose(report.cases[MEASURES[:2]], expected)
    assert any("any touch" in warning for warning in report.warnings) and "shared any voxel" in report.methods()

    by_touch.load_state_dict(state)
    by_touch.update(preds, target, ["F", "M", "M"])
    np.testing.assert_allclose(by_touch.report().cases[MEASURES[:2]], expected * 2)


def test_detection_by_size():
    target = np.array([row("#.#.####....")] * 3 + [row("####.####.#.")])[:, None]
    preds = np.array([row("#...####...."), row("....####...."), row("#.#........."), row("####......#.")])[:, None]
    data, options = (preds, target, {"sex": list("FFMM")}), {"measures": "lesion_recall", "lesion_sizes": [8, 100]}
    table = evaluate_segmentation(*data, **options).lesions_by_size()
    assert table.loc["sex"].index.tolist() == [(sex, "foreground", size) for sex in "FM" for size in ("<8", "8-100")]
    expected = [[2, 4, 1, 1 / 4], [2, 2, 2, 1], [2, 3, 3, 1], [2, 3, 1, 1 / 3], [4, 7, 4, 4 / 7], [4, 5, 3, 3 / 5]]
    np.testing.assert_allclose(table[["n_cases", "n_lesions", "n_found", "detection_rate"]], expected)
    assert ((table["low"] <= table["detection_rate"]) & (table["detection_rate"] <= table["high"])).all()

    in_millimetres = evaluate_segmentation(*data, spacing=(1, 20), min_lesion_size=50, **options).lesions_by_size()
    assert in_millimetres["n_lesions"].droplevel([0, 2]).to_dict() == {
        (g, ">=100"): n for g, n in (("F", 2), ("M", 3), ("All", 5))
    }
    by_patient = evaluate_segmentation(*data, subject_ids=list("abcd"), weighting="subject", **options)
    assert by_patient.lesions_by_size()["detection_rate"].iloc[3] == pytest.approx((0 + 1 / 2) / 2)
    hidden = evaluate_segmentation(*data, min_group_size=3, **options).lesions_by_size()
    assert hidden.loc["sex", "n_lesions":].isna().all(axis=None)
    with pytest.raises(ValueError, match="with a lesion measure"):
        evaluate_segmentation(*data).lesions_by_size()
    undecided = evaluate_segmentation(np.linspace(0.5, 7, preds.size).reshape(preds.shape), *data[1:], **options)
    with pytest.raises(ValueError, match="undefined: score_type"):
        undecided.lesions_by_size()
    assert not any("empty true mask" in warning for warning in undecided.warnings)


def test_detection_rates_hold_their_level_where_a_patient_s_lesions_go_together():
    generator, groups, patients = np.random.default_rng(0), 300, 20
    ease = generator.beta(1.4, 0.6, (groups * patients, 1))  # its mean is 0.7
    target = np.zeros((groups * patients, 1, 60), bool)
    target[:, 0, ::2] = np.arange(30) < generator.integers(1, 31, ease.shape)
    preds = target & (generator.random(target.shape) < ease[..., None])
    site = np.repeat(np.arange(groups), patients)
    report = evaluate_segmentation(preds, target, site, measures="lesion_recall", num_groups=groups)
    table = report.lesions_by_size().loc["group"]
    assert ((table["low"] <= 0.7) & (table["high"] >= 0.7)).mean() >= 0.93
    assert (table["high"] - table["low"]).mean() < 0.4
