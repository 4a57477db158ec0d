"""Strided samples, and the tensors of tensor parallelism."""

import pytest
import torch
from support import run_python

from torchfair import AUCGap
from torchfair._data.host import _copied_at_once

PROBABILITIES = torch.tensor([[0.25, 0.75]])


def test_a_batch_of_one_strided_sample_is_saved_and_copied():
    saved, loaded = AUCGap(), AUCGap()
    saved.persistent(True)
    saved.update(PROBABILITIES[:, 1], torch.ones(1, 2)[:, 0], torch.zeros(1, 3, dtype=torch.int64)[:, 1])
    loaded.load_state_dict(saved.state_dict())
    assert loaded._state.batch().columns["preds"].tolist() == [0.75]
    assert all(column.stride() == (1,) for column in saved.state_dict().values())


@pytest.mark.parametrize("column", [PROBABILITIES[:, 1], PROBABILITIES.T, torch.ones(1).expand(3), torch.ones(0, 2)])
def test_any_strides_reach_the_host(column):
    assert _copied_at_once({"x": column, "y": torch.ones(1, dtype=torch.uint8)})["x"].tolist() == column.tolist()


@pytest.mark.skipif(torch.__version__ < "2.5", reason="DTensor is not public yet")
def test_a_dtensor_is_read_where_it_is_whole():
    program = """
import pytest, torch, torch.distributed as dist, torchfair
from torch.distributed._functional_collectives import all_reduce
from torch.distributed.tensor import DTensor, Replicate, Shard, init_device_mesh
dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
mesh = init_device_mesh("cpu", (1,))
preds, target, groups = torch.tensor([0.9, 0.2, 0.3, 0.6]), torch.tensor([1, 0, 1, 0]), torch.tensor([0, 0, 1, 1])
whole = DTensor.from_local(preds.requires_grad_(), mesh, [Replicate()])
for scores in (whole, all_reduce(preds.detach(), "sum", dist.group.WORLD)):
    assert torchfair.AUCGap()(scores, target, groups) == 1
masks = torch.tensor([[[1.0, 1.0]], [[0.0, 0.0]]])
assert torchfair.DiceGap()(DTensor.from_local(masks, mesh), torch.ones(2, 1, 2), [0, 1]) == 1
with pytest.raises(TypeError, match="full_tensor"):
    torchfair.AUCGap().update(DTensor.from_local(preds, mesh, [Shard(0)]), target, groups)
dist.destroy_process_group()
print("read")
"""
    assert run_python("-c", program).strip() == "read"
