"""The stand-in device refuses what CUDA refuses, and counts as worked out by hand."""

import pytest
import torch

from tests.devices import standin

pytestmark = pytest.mark.standin


@pytest.fixture
def values():
    return torch.arange(10.0).to(standin.install())


@pytest.mark.parametrize(
    ("call", "launches", "waits", "bytes_moved"),
    [
        (lambda x: x[2:].view(2, 4).T, 0, 0, 0),
        (lambda x: x + x, 1, 0, 120),
        (lambda x: x.zero_(), 1, 0, 40),
        (lambda x: (x > 0).sum(), 3, 0, (40 + 10) + (10 + 80) + (80 + 8)),
        (lambda x: x[0].item(), 0, 1, 4),
        (lambda x: x.cpu(), 1, 1, 80),
        (lambda x: torch.ones(10).to(x.device), 1, 1, 80),
        (lambda x: torch.ones(10).to(x.device, non_blocking=True), 1, 0, 80),
        (lambda x: x[x > 7], 2, 1, (40 + 10) + (10 + 8 + 8)),
        (lambda x: torch.stack([x, x, x]), 1, 0, 240),
        (lambda x: torch.cat([x, x.view(torch.int32), x]), 3, 0, 240),
        (lambda x: torch.stack([x, x], out=x.new_empty((2, 10), dtype=torch.float64)), 2, 0, 240),
        (lambda x: torch.cat([x.view(1, 1, 1, 1, 10)] * 2), 2, 0, 160),
        (lambda x: torch.cat([x] * 129), 2, 0, 129 * 80),
        (lambda x: x.count_nonzero(), 3, 0, (40 + 10) + (10 + 80) + (80 + 8)),
    ],
)
def test_counts(values, call, launches, waits, bytes_moved):
    with standin.record() as calls:
        call(values)
    assert (calls.launches, calls.waits, calls.bytes_moved) == (launches, waits, bytes_moved)


def test_a_large_operand_is_read_for_each_element_of_a_broadcast(values):
    large, thresholds = values.repeat(10_000), values[:3, None]
    with standin.record() as calls:
        assert (large >= thresholds).shape == (3, 100_000)
    assert calls.bytes_moved == 3 * 400_000 + 12 + 300_000


def test_memory_is_held_until_the_last_view_is_gone(values):
    before = standin.bytes_held()
    view = (values + 1)[:1]
    assert standin.bytes_held() == before + 40
    del view
    assert standin.bytes_held() == before


def test_host_and_device_do_not_mix(values):
    assert (values + torch.tensor(1.0)).tolist() == list(range(1, 11))
    with pytest.raises(RuntimeError, match="same device"):
        values + torch.ones(10)
    with pytest.raises(TypeError, match="numpy"):
        values.numpy()


def test_deterministic_mode_refuses(values, deterministic_mode):
    with pytest.raises(RuntimeError, match="deterministic"):
        values.cumsum(0)


def test_division_by_a_number_rounds_as_on_cuda(values):
    assert (values.double() / 10)[3].item() == 3 * 0.1 != 3 / 10
