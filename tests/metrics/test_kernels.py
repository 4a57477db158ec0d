"""Each primitive with two forms, against the other form or a plain reference."""

import math

import numpy as np
import pytest
import torch

from torchfair._classification import sorting as _sorting
from torchfair._table import device as _kernels


@pytest.mark.parametrize(
    ("edges", "values"),
    [
        (np.float32([-1, 0, 0, 0.5, np.inf]), [-math.inf, -1, -0.0, 0.25, 0.5, 7, math.inf, math.nan]),
        (np.array([-(2**60), -2, -1, -1, 0, 5, 2**62]), [-2, -1, 0, 3, 5, 6]),
        (np.array([-(2**60), -2, -1, -1, 0, 5, 2**62]), [-(2**60), -3, 7]),
    ],
)
def test_slots(edges, values):
    values = torch.from_numpy(np.array(values, edges.dtype))
    assert torch.equal(_kernels.Edges(edges).slots(values), torch.bucketize(values, torch.from_numpy(edges)))


@pytest.mark.parametrize("size", [1, 5000, 400_000])
@pytest.mark.parametrize("spread", [1, 7, 2**20, 2**36, 2**62])
def test_radix_sort(size, spread):
    generator = np.random.default_rng(0)
    for keys in (
        generator.integers(spread, size=size),
        (generator.random(size) ** 9 * spread).astype(np.int64) + 2**33,
    ):
        assert np.array_equal(_sorting.radix_sort(keys.copy()), np.sort(keys))


def test_float_sums_are_accurate_and_the_same_in_any_order():
    generator = torch.Generator().manual_seed(0)
    values = torch.randn(50_000, dtype=torch.float64, generator=generator) * 10 ** torch.linspace(-6, 3, 50_000)
    codes, order = torch.arange(50_000) % 3, torch.randperm(50_000, generator=generator)
    sums = _kernels.group_sums(codes, 3, values)
    assert sums.tolist() == pytest.approx([math.fsum(values[code::3].tolist()) for code in range(3)], rel=1e-15)
    assert torch.equal(_kernels.group_sums(codes[order], 3, values[order]), sums)
