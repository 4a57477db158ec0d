"""Evaluation on several ranks with no Lightning: torchrun --standalone --nproc-per-node 2 examples/torchrun_loop.py

The scores are generated. 1,001 samples do not divide among the ranks, so `DistributedSampler` repeats some. The
report counts each once, and says how many rows it left out.
"""

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, DistributedSampler, StackDataset

from torchfair import ClassificationFairness


def main() -> None:
    dist.init_process_group("gloo")
    torch.manual_seed(0)
    site, label = torch.randint(3, (1001,)), torch.randint(2, (1001,))
    logit = (2 * label - 1) / (1 + site) + torch.randn(1001)
    data = StackDataset(logit=logit, label=label, site=site)

    fairness = ClassificationFairness(group_names=["Leeds", "Lagos", "Lima"])
    for batch in DataLoader(data, 64, sampler=DistributedSampler(data, shuffle=False)):
        fairness.update(batch["logit"], batch["label"], {"site": batch["site"]})

    report = fairness.report()  # a collective: every rank calls it
    if dist.get_rank() == 0:
        print(report)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
