"""HD95, ASSD and NSD of one case, against MONAI and by hand."""

import tracemalloc
from itertools import combinations

import numpy as np
import pytest
import torch
from monai.metrics import compute_average_surface_distance, compute_hausdorff_distance, compute_surface_dice
from scipy import ndimage

from torchfair._tasks.segmentation.measures import edges
from torchfair._tasks.segmentation.measures.surfaces import SURFACE_MEASURES, surface_measures

SPACINGS = [(1, 1, 1), (0.8, 0.8, 2.5), (5, 0.7, 0.31), (0.1, 0.1, 0.1), (0.02, 1, 40)]


def blobs(shape, classes, seed, smoothness=2):
    generator = np.random.default_rng(seed)
    fields = ndimage.gaussian_filter(generator.normal(size=(classes, *shape)), (0, *[smoothness] * len(shape)))
    return fields.argmax(0)


def measured(pred, true, classes=(1,), spacing=None, tolerance=1.0, measures=SURFACE_MEASURES):
    tolerances = np.broadcast_to(tolerance, len(classes))
    rows = surface_measures(
        pred, true, dict(zip(classes, tolerances, strict=True)), measures, spacing or [1] * true.ndim
    )
    found = {name: np.array([row[name] for row in rows]) for name in measures}
    return {name: values.tolist() for name, values in found.items()}


def assert_agrees_with_monai(pred, true, classes, spacing, tolerances):
    masks = [torch.from_numpy(np.stack([labels == label for label in classes]))[None] for labels in (pred, true)]
    options = {"include_background": True, "spacing": [float(size) for size in spacing]}
    expected = {
        "hd95": compute_hausdorff_distance(*masks, percentile=95, **options),
        "assd": compute_average_surface_distance(*masks, symmetric=True, **options),
        "nsd": compute_surface_dice(*masks, list(tolerances), **options),
    }
    found = measured(pred, true, classes, spacing, tolerances)
    for name, values in expected.items():
        assert found[name] == pytest.approx(values[0].tolist(), abs=1e-5, rel=2e-7), name  # MONAI's are float32


@pytest.mark.parametrize("spacing", SPACINGS)
@pytest.mark.parametrize("shape", [(24, 20, 14), (30, 1, 25), (2, 17, 19), (60, 45), (1, 90)])
def test_agrees_with_monai(shape, spacing):
    spacing = spacing[-len(shape) :]
    true = blobs(shape, 3, seed=0)
    tolerances = [0.0, 3 * spacing[0], 11.5 * min(spacing)]
    for pred in (np.roll(true, 1, -1), blobs(shape, 3, seed=1)):
        assert_agrees_with_monai(pred, true, [0, 1, 2], spacing, tolerances)
        assert_agrees_with_monai(pred, true, [2], spacing, tolerances[1:2])


@pytest.mark.parametrize("strays", [1, 60, 75, 400])
def test_far_voxels_on_either_side_of_the_percentile(strays):
    true = np.zeros((60, 50, 40), np.uint8)
    true[:16, :16, :16] = 1
    pred = np.roll(true, 1, 0)
    pred[30:].flat[np.random.default_rng(0).choice(pred[30:].size, strays, replace=False)] = 1
    assert_agrees_with_monai(pred, true, [1], (0.7, 1.1, 1.3), [20.0])
    whole = measured(pred, true, tolerance=20)
    for wanted in (*combinations(SURFACE_MEASURES, 1), *combinations(SURFACE_MEASURES, 2)):
        assert measured(pred, true, tolerance=20, measures=wanted) == {name: whole[name] for name in wanted}


@pytest.mark.parametrize(("size", "voxels", "tolerance"), [(0.1, 3, 0.3), (0.8, 3, 2.4), (0.7, 30, 21.0), (1, 8, 8)])
def test_a_distance_at_the_tolerance_is_within_it(size, voxels, tolerance):
    pred, true = np.zeros((2, 50, 3), bool)
    pred[7, 1] = true[7 + voxels, 1] = True
    assert measured(pred, true, spacing=(size, 1), tolerance=tolerance)["nsd"] == [1]
    assert measured(pred, true, spacing=(size, 1), tolerance=tolerance - 1e-4)["nsd"] == [0]


def test_single_voxels_and_empty_masks():
    pred, true = np.zeros((2, 4, 6, 12), np.uint8)
    pred[0, 0, 0], true[1, 4, 0] = 1, 1
    pred[2, 2, 2], true[3, 3, 3] = 2, 3
    found = measured(pred, true, [1, 2, 3, 4], spacing=(3, 1, 1 / 3))
    assert np.isnan([values[3] for values in found.values()]).all()
    assert found["hd95"][:3] == found["assd"][:3] == [5, 14, 14]  # the sides are 12, 6 and 4
    assert found["nsd"][:3] == [0, 0, 0]
    assert np.isnan(list(measured(0 * pred, 0 * true).values())).all()


def test_layout_dtype_and_piece_size_do_not_matter(monkeypatch):
    pred, true = (blobs((20, 15, 12), 4, seed) for seed in (0, 1))
    options = {"classes": [3, 1], "spacing": (0.9, 0.6, 2.1), "tolerance": [1.2, 2.1]}
    expected = measured(pred, true, **options)
    monkeypatch.setattr(edges, "_VOXELS_PER_PASS", 997)
    layouts = [
        np.asfortranarray,
        lambda labels: labels.astype(np.float32),
        lambda labels: labels.astype(">i2"),
        lambda labels: labels.transpose(1, 2, 0).copy().transpose(2, 0, 1),
        lambda labels: labels[::-1].copy()[::-1],
        lambda labels: labels.repeat(2, 2)[..., ::2],
        lambda labels: np.where(labels == 2, 257, labels),  # 1, if it were cut to a byte
        lambda labels: np.where(labels == 2, -255, labels),
    ]
    for layout in layouts:
        assert measured(layout(pred), layout(true), **options) == expected
        assert measured(pred, layout(true), **options) == expected


def test_a_true_that_is_stored_as_255():
    pred, true = (blobs((20, 15), 2, seed).astype(np.uint8) for seed in (0, 1))
    assert measured((255 * pred).view(bool), (255 * true).view(bool)) == measured(pred, true)


def test_memory_does_not_grow_with_the_classes():
    true = np.kron(np.random.default_rng(0).integers(105, size=(8, 8, 8)), np.ones((16, 16, 16))).astype(np.uint8)
    pred = np.roll(true, 1, 0)
    tracemalloc.start()
    measured(pred, true, range(1, 105), measures=["nsd"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12 * true.size  # 1 GB for 512 x 512 x 300
