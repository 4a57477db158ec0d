"""Each primitive with two forms, against the other form or a plain reference."""

import math

import numpy as np
import pytest
import torch

from torchfair._data.device import bucketize
from torchfair._data.sums import group_sums


@pytest.mark.parametrize(
    ("edges", "values"),
    [
        (np.float32([-1, 0, 0, 0.5, np.inf]), [-math.inf, -1, -0.0, 0.25, 0.5, 7, math.inf, math.nan]),
        (np.array([-(2**60), -2, -1, -1, 0, 5, 2**62]), [-2, -1, 0, 3, 5, 6]),
        (np.array([-(2**60), -2, -1, -1, 0, 5, 2**62]), [-(2**60), -3, 7]),
        (np.array([-(2**60), -2, -1, -1, 0, 5, 2**62]), [6, 0, 3, 5, 1023]),
        (np.array([-(2**60), -2, -1, -1, 0, 5, 2**62]), [0, 1024]),
    ],
)
def test_slots(edges, values):
    values = torch.from_numpy(np.array(values, edges.dtype))
    assert torch.equal(bucketize(values, torch.from_numpy(edges)), torch.bucketize(values, torch.from_numpy(edges)))


def test_float_sums_are_accurate_and_the_same_in_any_order():
    generator = torch.Generator().manual_seed(0)
    values = torch.randn(50_000, dtype=torch.float64, generator=generator) * 10 ** torch.linspace(-6, 3, 50_000)
    codes, order = torch.arange(50_000) % 3, torch.randperm(50_000, generator=generator)
    values, codes = values.numpy(), codes.numpy()
    sums = group_sums(codes, 3, values)
    assert sums.tolist() == pytest.approx([math.fsum(values[code::3].tolist()) for code in range(3)], rel=1e-15)
    assert np.array_equal(group_sums(codes[order], 3, values[order]), sums)
