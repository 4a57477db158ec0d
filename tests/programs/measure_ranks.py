"""Two real ranks measure surfaces, lesions and survival. Each writes what it saw to the folder in the argument."""

import datetime
import math
import pickle
import sys
from pathlib import Path

import torch
import torch.distributed as dist

from torchfair import HD95Gap, SegmentationFairness, SurvivalFairness

N = 11
GENERATOR = torch.Generator().manual_seed(0)
SCORES = torch.nn.functional.avg_pool3d(torch.randn(2, N, 2, 10, 11, 12, generator=GENERATOR).flatten(0, 1), 3, 1)
TARGET, LOGITS = SCORES[:N] > 0.1, 10 * SCORES[:N] + 5 * SCORES[N:] - 1
LOGITS[1::2] = LOGITS[1::2].clamp(-0.2, 1)  # rank 1's own samples could be probabilities
LOGITS[2, 0] = -5  # missed
SPACING = 0.5 + torch.rand(N, 3, generator=GENERATOR)
MEASURES = ["dice", "volume_error", "nsd", "hd95", "assd", "lesion_recall", "lesion_precision"]


def results(cases, with_ids):
    metric = SegmentationFairness(measures=MEASURES, nsd_tolerance=[1, 2], multilabel=True, failure_below=0.5)
    for case in cases:
        row, ids = slice(case, case + 1), {}
        if with_ids:
            ids = {"sample_ids": [f"scan {case}"]}
        metric.update(LOGITS[row], TARGET[row], {"sex": ["FFM"[case % 3]]}, spacing=SPACING[row], **ids)
    report = metric.report()
    report.intervals()
    return report.to_dict(), report.cases.sort_values(["case", "class"], ignore_index=True)


def survival(cases):
    """Each rank alone would have another default horizon."""
    metric, cases = SurvivalFairness(), torch.tensor(cases)
    metric.update(SPACING[cases, 0], SPACING[cases, 1], cases % 4 > 0, cases % 3 > 0)
    return metric.report().to_json()


def error_of_a_wrong_spacing(rank):
    metric = HD95Gap(multilabel=True)
    metric.update(LOGITS[rank : rank + 1], TARGET[rank : rank + 1], [rank], spacing=(1, 1, [1, math.nan][rank]))
    try:
        metric.compute()
    except ValueError as error:
        return str(error)


def run(rank, folder):
    timeout = datetime.timedelta(seconds=90)
    dist.init_process_group("gloo", (folder / "store").as_uri(), timeout, world_size=2, rank=rank)
    own, padded = range(rank, N, 2), [case % N for case in range(rank, N + 1, 2)]
    seen = results(own, True), results(padded, False)[0], error_of_a_wrong_spacing(rank), survival(padded)
    (folder / f"{rank}.pickle").write_bytes(pickle.dumps(seen))
    dist.barrier()  # and no more: torch 2.4 can hang while it destroys a gloo group


if __name__ == "__main__":
    torch.multiprocessing.start_processes(run, (Path(sys.argv[1]),), 2, start_method="fork")
