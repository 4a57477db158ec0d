"""On a GPU: the CPU's results, with no wait in `update`."""

import datetime

import pytest
import torch
import torch.distributed as dist
from support import feed
from test_invariance import CASES

from torchfair import ClassificationFairness

pytestmark = pytest.mark.cuda


def on_gpu(value, half=False):
    if isinstance(value, dict):
        return {key: on_gpu(item, half) for key, item in value.items()}
    if not isinstance(value, torch.Tensor):
        return value
    return value.cuda().half() if half and value.is_floating_point() else value.cuda()


def assert_same(ours, theirs):
    for table in ("summary", "by_group"):
        numbers = [getattr(report, table).select_dtypes("number") for report in (ours, theirs)]
        assert numbers[0].index.equals(numbers[1].index)
        assert numbers[0].to_numpy() == pytest.approx(numbers[1].to_numpy(), abs=1e-12, nan_ok=True)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("deterministic", [False, True])
def test_equal_to_the_cpu(case, deterministic):
    make, data = CASES[case]
    torch.use_deterministic_algorithms(deterministic)
    try:
        metric = feed(make(), **on_gpu(data))
        assert metric.device.type == "cuda"
        assert_same(metric.report(), feed(make(), **data).report())
        metric.report().intervals()
    finally:
        torch.use_deterministic_algorithms(False)


@pytest.mark.parametrize("case", CASES)
def test_update_does_not_wait(case):
    make, data = CASES[case]
    metric, data = make(), on_gpu(data)
    torch.cuda.set_sync_debug_mode("error")
    try:
        for _ in range(40):
            metric.update(**data)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert metric.update_count == 40


@pytest.mark.parametrize("case", ["attributes", "counts", "dice"])
def test_half_precision(case):
    make, data = CASES[case]
    half = on_gpu(data, half=True)
    widened = {key: value.float().cpu() if key in ("preds", "dice") else data[key] for key, value in half.items()}
    with torch.autocast("cuda"):
        assert_same(feed(make(), **half).report(), feed(make(), **widened).report())


@pytest.mark.parametrize("options", [{}, {"compute_on_cpu": True}])
def test_sync_through_nccl(tmp_path, options):
    data = CASES["weights"][1]
    expected = feed(ClassificationFairness(), **data).report()
    dist.init_process_group("nccl", (tmp_path / "store").as_uri(), datetime.timedelta(seconds=60), world_size=1, rank=0)
    try:
        assert_same(feed(ClassificationFairness(**options), **on_gpu(data)).report(), expected)
    finally:
        dist.destroy_process_group()
