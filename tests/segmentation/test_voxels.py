"""Each pass over voxels, in each of its forms, against plain torch."""

import math

import pytest
import torch

from torchfair._tasks.segmentation.masks import voxels

DTYPES = [torch.uint8, torch.int16, torch.int64, torch.float16, torch.bfloat16, torch.float32, torch.float64]


def tied(shape, dtype):
    """Many ties; as floats, also both zeros, fractions, infinities and NaN."""
    odd = [-0.0, 0.5, 0.3, -2, math.inf, -math.inf, math.nan] if dtype.is_floating_point else [2, 100]
    choices = torch.tensor([0, 1] * 20 + odd).to(dtype)
    return choices[torch.randint(len(choices), shape, generator=torch.Generator().manual_seed(0))]


@pytest.mark.parametrize(
    ("rows", "length", "size"),
    [(1, 5000, 9), (3, 1001, 256), (2, 7, 30), (1, 40_001, 33), (1, 2**20 + 4, 16), (1, 2**20, 196), (32, 4096, 9)],
)
@pytest.mark.parametrize("run", [1, 100])
def test_histograms(rows, length, size, run):
    index = torch.randint(size, (rows, length // run + 1), dtype=torch.uint8).repeat_interleave(run, 1)[:, :length]
    expected = torch.stack([torch.bincount(row, minlength=size) for row in index])
    assert torch.equal(voxels._histograms_by_scatter(index, size).long(), expected)
    assert torch.equal(voxels.histograms(index, size), expected)


@pytest.mark.parametrize("length", [1, 127, 128, 131, 5000, 131 * 131])
@pytest.mark.parametrize("true", [1, 255])  # Pillow stores True as 255
def test_overlaps_of_masks(length, true):
    marks = torch.rand(3, 2, 2, length) < torch.tensor([0, 0.5, 1]).view(3, 1, 1, 1)
    stored = (marks.to(torch.uint8) * true).view(torch.bool)
    assert torch.equal(voxels.count_marks(stored)[0], marks.sum(3))
    truth = marks[1].flip(0).expand_as(marks)
    expected = torch.stack([marks & truth, marks, truth]).sum(4)
    assert torch.equal(voxels.mask_overlaps(stored, truth[0]), expected)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(2, 3, 100_001), (5, 256, 7)])
@pytest.mark.parametrize("channels_last", [False, True])
def test_first_largest(dtype, shape, channels_last):
    scores = tied(shape, dtype)
    scores = scores.mT.contiguous().mT if channels_last else scores
    (best, first), (top, expected) = voxels.first_largest(scores), scores.max(1, keepdim=True)
    torch.testing.assert_close(best.to(dtype), top.amax((1, 2), keepdim=True), rtol=0, atol=0, equal_nan=True)
    known = ~top.isnan()
    assert torch.equal(first.long()[known], expected[known]) and first.long().max() < shape[1]


@pytest.mark.parametrize("dtype", DTYPES)
def test_comparisons(dtype):
    values = tied((2, 3, 999), dtype)[..., ::2]
    for threshold in (-300, 0, 0.25, 1, 2, 300, math.inf):
        assert torch.equal(voxels.at_least(values, threshold), values.double() >= threshold)
    values = values.floor()
    for labels in ((1,), (0, 1, 2), (-2, 0, 100, 99), (256, 257), (-156, 1)):
        assert torch.equal(voxels.among(values, labels), torch.isin(values.double(), torch.tensor(labels).double()))
    where = tied((2, 1, 500), torch.bool)
    torch.testing.assert_close(
        voxels.zeroed(values, where), values.masked_fill(where, 0), rtol=0, atol=0, equal_nan=True
    )


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("rows", [1, 2])
def test_span(dtype, rows):
    odd = [1, 2, 127, -1, -128]
    if dtype.is_floating_point:
        odd += [-0.0, 0.5, math.inf, -math.inf, math.nan]
    for value in odd:
        values = torch.tensor([[0, 3, value, 1], [1, 0, 0, 0]]).to(dtype)[:rows]
        ends = [end.to(dtype)[:, 0, 0] for end in voxels.span(values[:, None])]
        torch.testing.assert_close(ends, [values.amin(1), values.amax(1)], rtol=0, atol=0, equal_nan=True)
