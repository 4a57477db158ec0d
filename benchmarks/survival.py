"""The gap in the C-index against survival libraries, which are called once for each group."""

from collections.abc import Callable, Iterator
from importlib.util import find_spec

import numpy as np
import torch

import torchfair
import torchfair.functional as F
from benchmarks.harness import Race, Reading, peak_megabytes, side_by_side

HORIZON = 1.0


def followed(size: int, censored: bool = True) -> tuple[np.ndarray, ...]:
    """Risk, time, event and one of two groups."""
    rng = np.random.default_rng(0)
    group = np.arange(size) % 2
    hazard = np.exp(rng.normal(-1, 1 - group / 2))
    failure, leaving = rng.exponential(1 / hazard), rng.uniform(0, 3 + 3 * group)
    if not censored:
        leaving = np.full(size, HORIZON)
    return -np.expm1(-hazard * HORIZON), np.minimum(failure, leaving), failure < leaving, group


def _lifelines(risk: np.ndarray, time: np.ndarray, event: np.ndarray) -> float:
    from lifelines.utils import concordance_index

    return concordance_index(time, -risk, event)


def _scikit_survival(risk: np.ndarray, time: np.ndarray, event: np.ndarray) -> float:
    from sksurv.metrics import concordance_index_ipcw
    from sksurv.util import Surv

    outcome = Surv.from_arrays(event, time)
    return concordance_index_ipcw(outcome, outcome, risk, HORIZON)[0]


def _torchsurv(*columns: np.ndarray) -> float:
    from torchsurv.metrics.cindex import ConcordanceIndex
    from torchsurv.stats.ipcw import get_ipcw

    risk, time, event = map(torch.from_numpy, columns)
    time = time.float()  # as its weights are
    return float(ConcordanceIndex()(risk, event, time, weight=get_ipcw(event, time), tmax=torch.tensor(HORIZON)))


def _race(size: int, name: str, peer: Callable[..., float], device: torch.device, censored: bool = True) -> Race:
    *columns, group = data = followed(size, censored)
    tensors = [torch.from_numpy(column).to(device) for column in data]
    return Race(
        f"`concordance_gap`, {size:,} samples",
        lambda: F.concordance_gap(*tensors, horizon=HORIZON),
        f"{name} a group",
        lambda: np.ptp([peer(*(column[group == code] for column in columns)) for code in (0, 1)]),
    )


def concordance(device: torch.device) -> Iterator[Race]:
    if find_spec("lifelines"):  # it has only Harrell's C, which is Uno's if nobody leaves before the horizon
        for size in (2_000, 100_000):
            yield _race(size, "lifelines", _lifelines, device, censored=False)
    if find_spec("sksurv"):
        for size in (2_000, 20_000):
            yield _race(size, "scikit-survival", _scikit_survival, device)
    if find_spec("torchsurv"):
        yield _race(2_000, "torchsurv", _torchsurv, device)


def survival_reports(device: torch.device) -> Iterator[Reading]:
    for size in (100_000, 1_000_000):
        data = [torch.from_numpy(column).to(device) for column in followed(size)]

        def explain() -> str:
            return torchfair.evaluate_survival(*data, horizon=HORIZON).explain()

        work = f"`evaluate_survival` and `explain()`, {size:,} samples"
        yield Reading(work, lambda: 1000 * side_by_side(explain, least=3)[0][0], "ms")
        setup = f"from benchmarks.survival import followed; data = followed({size})"
        call = f"torchfair.evaluate_survival(*data, horizon={HORIZON}).explain()"
        yield Reading(f"{work}: peak memory", lambda: peak_megabytes(setup, call), "MB")
