"""Each primitive with two forms, against the other form or a plain reference."""

import math
import operator

import pytest
import torch

from torchfair._tasks.segmentation import voxels as _voxels


@pytest.mark.parametrize(
    ("rows", "voxels", "size"),
    [
        (1, 5000, 9),
        (3, 1001, 256),
        (2, 7, 30),
        (2, 40_000, 16),
        (1, 40_001, 33),
        (1, 2**21 + 4, 16),
        (1, 2**20, 196),
        (3, 2**18, 4),
        (32, 4096, 9),
    ],
)
@pytest.mark.parametrize("run", [1, 100])
def test_histograms(rows, voxels, size, run):
    index = torch.randint(size, (rows, voxels // run + 1), dtype=torch.uint8).repeat_interleave(run, 1)[:, :voxels]
    expected = torch.stack([torch.bincount(row, minlength=size) for row in index])
    assert torch.equal(_voxels._histograms_by_scatter(index, size).long(), expected)
    assert _voxels.histograms(index, size).tolist() == expected.tolist()


@pytest.mark.parametrize("voxels", [1, 127, 128, 131, 5000, 131 * 131])
@pytest.mark.parametrize("true", [1, 255])  # Pillow stores True as 255
def test_marks_are_counted_in_blocks(voxels, true):
    marks = torch.rand(3, 2, 2, voxels) < torch.tensor([0, 0.5, 1]).view(3, 1, 1, 1)
    stored = (marks.to(torch.uint8) * true).view(torch.bool)
    assert torch.equal(_voxels._count_in_blocks([stored[:1], stored[1:]]).long(), marks.sum(3))
    assert _voxels.count_true(stored).tolist() == marks.sum(3).tolist()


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
    (best, first), (top, expected) = _voxels.first_largest(scores), scores.max(1)
    torch.testing.assert_close(torch.as_tensor(best).to(dtype), top.amax(1), rtol=0, atol=0, equal_nan=True)
    known = ~top.isnan()
    assert torch.equal(first.long()[known], expected[known]) and first.long().max() < shape[1]
    how_many, which = _voxels.marked_channel(scores, 0.001)
    assert torch.equal(how_many.long(), (scores > 0).sum(1))
    assert torch.equal(which[how_many == 1].long(), (scores > 0).max(1).indices[how_many == 1])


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


@pytest.mark.parametrize("dtype", DTYPES[1:])
def test_cuts_that_the_span_settles_are_skipped_rightly(dtype):
    values = voxels((2, 3, 999), dtype).nan_to_num(0, 7, -7)
    cuts = torch.tensor([[-9, -9], [0, 0], [0.3, 0.5], [0.5, 1], [1, 1], [2, 300], [300, 300], [-math.inf, math.inf]])
    marks, expected = _voxels.at_least(values, cuts.numpy(), _voxels.span(values)), values >= cuts[:, :, None, None]
    assert torch.equal(torch.stack(marks), expected)
    region = voxels((2, 3, 999), torch.bool)
    assert _voxels.count_true(_voxels.within(marks, region)).tolist() == (expected & region).sum(3).tolist()


@pytest.mark.parametrize("dtype", DTYPES[1:])
@pytest.mark.parametrize("first", [0, 1])  # a first voxel of 0 allows a single pass
def test_span(dtype, first):
    odd = [1, 2, 127, -1, -128]
    if dtype.is_floating_point:
        odd += [-0.0, 0.5, math.inf, -math.inf, math.nan, -math.nan]
    for value in odd:
        values = torch.tensor([[first, 3, value, 1], [first, 0, 0, 0]]).to(dtype)
        ends = [torch.as_tensor(end).to(dtype) for end in _voxels.span(values)]
        torch.testing.assert_close(ends, [values.amin(1), values.amax(1)], rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize(
    ("dtype", "wrong"),
    [
        (torch.uint8, 4),
        (torch.int8, -1),
        (torch.int64, -256),
        (torch.int64, 256),
        (torch.float32, 256),
        (torch.float16, 0.5),
        (torch.float32, math.nan),
    ],
)
def test_one_wrong_label_is_found(dtype, wrong):
    values = (torch.arange(300_000) % 4).to(dtype).view(2, 1, -1)
    assert torch.equal(_voxels.known_labels(values, 3, torch.uint8), values.to(torch.uint8))
    values[-1, 0, -1] = wrong
    assert _voxels.known_labels(values, 3, torch.uint8) is None


def test_any_nonzero_byte_is_true():
    marks = torch.tensor([[[255, 0, 1], [0, 255, 255]]], dtype=torch.uint8).view(torch.bool)
    how_many, which = _voxels.marked_channel(marks, 0.001)
    assert how_many.tolist() == [[1, 1, 2]] and which[0, :2].tolist() == [0, 1]
