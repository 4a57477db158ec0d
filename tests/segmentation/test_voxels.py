"""Each primitive with two forms, against the other form or a plain reference."""

import math
import operator

import pytest
import torch

from torchfair._segmentation import voxels as _voxels


@pytest.mark.parametrize(
    ("rows", "voxels", "size"), [(1, 5000, 9), (3, 1001, 256), (2, 7, 30), (2, 40_000, 16), (1, 40_001, 33)]
)
@pytest.mark.parametrize("run", [1, 100])
def test_histograms(rows, voxels, size, run):
    index = torch.randint(size, (rows, voxels), dtype=torch.uint8).repeat_interleave(run, 1)[:, :voxels]
    expected = torch.nn.functional.one_hot(index.long(), size).sum(1)
    assert torch.equal(_voxels._histograms_by_scatter(index, size), expected)
    assert torch.equal(_voxels._histograms_by_bincount(index, size), expected)
    assert torch.equal(_voxels.count_true(index == 0), expected[:, 0])


DTYPES = [
    torch.bool,
    torch.uint8,
    torch.int16,
    torch.int64,
    torch.float16,
    torch.bfloat16,
    torch.float32,
    torch.float64,
]


def voxels(shape, dtype):
    """Many ties; as floats, also both zeros, fractions, infinities and NaN."""
    odd = [-0.0, 0.5, 0.3, -2, math.inf, -math.inf, math.nan] if dtype.is_floating_point else [2, 100]
    choices = torch.tensor([0, 1] * 20 + odd).to(dtype)
    return choices[torch.randint(len(choices), shape, generator=torch.Generator().manual_seed(0))]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(2, 3, 100_001), (5, 256, 7), (1, 300, 50)])
@pytest.mark.parametrize("channels_last", [False, True])
def test_first_largest_and_marks(dtype, shape, channels_last):
    scores = voxels(shape, dtype)
    scores = scores.mT.contiguous().mT if channels_last else scores
    (top, first), (expected_top, expected_first) = _voxels.first_largest(scores), scores.max(1)
    torch.testing.assert_close(top.to(dtype), expected_top, rtol=0, atol=0, equal_nan=True)
    known = ~expected_top.isnan()
    assert torch.equal(first.long()[known], expected_first[known]) and first.long().max() < shape[1]
    for marks in (scores != 0, torch.ones(shape, dtype=torch.bool)):
        assert torch.equal(_voxels.count_marks(marks).long(), marks.sum(1))


@pytest.mark.parametrize("dtype", DTYPES)
def test_compare_and_zeroed(dtype):
    values = voxels((2, 3, 999), dtype)[..., ::2]
    for compare in (operator.ne, operator.ge, operator.gt):
        for other in (0, 1, torch.tensor([0.3, 0.5])[:, None, None]):
            assert torch.equal(_voxels.compare(values, compare, other), compare(values, other))
    where = voxels((2, 1, 500), torch.bool)
    torch.testing.assert_close(
        _voxels.zeroed(values, where), values.masked_fill(where, 0), rtol=0, atol=0, equal_nan=True
    )


@pytest.mark.parametrize("other", [0.0, -0.0, 1.0, 0.5, 2.0, -1.0, math.nan, math.inf])
def test_known_binary(other):
    values = torch.tensor([0, 1, other])
    assert _voxels.known_binary(values, values != 0) == (other in (0, 1))


def test_any_nonzero_byte_is_true():
    marks = torch.tensor([[[255, 0, 1], [0, 255, 255]]], dtype=torch.uint8).view(torch.bool)
    top, first = _voxels.first_largest(marks)
    assert top.tolist() == [[1, 1, 1]] and first.tolist() == [[0, 1, 0]]
    assert _voxels.count_marks(_voxels.compare(marks, operator.ne, 0)).tolist() == [[1, 1, 2]]
