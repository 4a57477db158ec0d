"""Lesion counts of one case, against SciPy's labelling and by hand."""

import numpy as np
import pytest
from scipy import ndimage
from support import ROOT

from torchfair._tasks.segmentation.lesions import LESION_MEASURES, lesion_counts


def counted(pred, true, classes=(1,), measures=LESION_MEASURES):
    return {name: counts.tolist() for name, counts in lesion_counts(pred, true, classes, measures).items()}


def with_scipy(pred, true, classes=(1,)):
    def count(mask, other):
        lesions, total = ndimage.label(mask, np.ones((3,) * mask.ndim))
        return [len(set(lesions[mask & other])), total]

    return {
        "lesion_recall": [count(true == label, pred == label) for label in classes],
        "lesion_precision": [count(pred == label, true == label) for label in classes],
    }


@pytest.mark.parametrize("shape", [(14, 11, 17), (9, 1, 30), (12, 20, 1), (40, 33), (1, 50), (50, 1), (1, 1)])
@pytest.mark.parametrize("density", [0.03, 0.2, 0.6, 1.0])
def test_agrees_with_scipy(shape, density):
    generator = np.random.default_rng(0)
    for _ in range(5):
        pred, true = generator.choice(4, (2, *shape), p=[1 - density, 0.7 * density, 0.2 * density, 0.1 * density])
        for classes in ([1], [3, 1, 7], [0, 2]):
            expected = with_scipy(pred, true, classes)
            assert counted(pred, true, classes) == expected
            assert counted(pred, np.asfortranarray(true), classes) == expected


def test_corners_connect_and_only_a_shared_voxel_finds_a_lesion():
    pred, true = np.zeros((2, 6, 6, 6), bool)
    true[0, 0, 0] = true[1, 1, 1] = true[4, 4, 4] = True
    true[2, 3, 5] = true[2, 4, 0] = True  # side by side in memory only
    pred[1, 1, 1] = pred[4, 4, 3] = True
    assert counted(pred, true) == {"lesion_recall": [[1, 4]], "lesion_precision": [[1, 2]]}
    assert counted(pred & False, true) == {"lesion_recall": [[0, 4]], "lesion_precision": [[0, 0]]}
    assert counted(pred & False, true & False, measures=["lesion_recall"]) == {"lesion_recall": [[0, 0]]}


def test_ms_lesions():
    path = ROOT.parent / "shared" / "data" / "ms_lesions" / "patient01.nii.gz"
    if not path.exists():
        pytest.skip("the MS lesion masks are not distributed with the source")
    true = np.asarray(pytest.importorskip("nibabel").load(path).dataobj)
    pred = np.roll(true, 2, 0)
    assert counted(pred, true) == with_scipy(pred, true)
