"""Timing two callables side by side."""

import gc
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import torch

BUDGET_SECONDS = 1.5


@dataclass
class Race:
    """Ours against a peer. Both callables return their answer, and the answers must agree."""

    work: str
    ours: Callable[[], Any]
    peer: str
    theirs: Callable[[], Any]
    _: KW_ONLY
    calls: int = 1  # how many of the timed operation one call makes
    tolerance: float = 1e-5


@dataclass
class Reading:
    """A figure of our own, which no peer has."""

    work: str
    measure: Callable[[], float]
    unit: str


def timed(function: Callable[[], Any]) -> tuple[float, Any]:
    gc.collect(1)
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    start = time.perf_counter()
    answer = function()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - start, answer


def side_by_side(*functions: Callable[[], Any], least: int = 5) -> tuple[list[float], list[Any]]:
    """Median seconds and answers. The calls alternate, so that drift in the machine hits all alike."""
    first = [timed(function) for function in functions]
    rounds, times = [], []
    for seconds, _ in first:
        if seconds > 5:  # a warm-up that long is the measurement
            rounds.append(1)
            times.append([seconds])
        else:
            rounds.append(int(np.clip(BUDGET_SECONDS / seconds, least, 60)))
            times.append([])
    for step in range(max(rounds)):
        for function, wanted, seen in zip(functions, rounds, times, strict=True):
            if len(seen) < wanted * (step + 1) / max(rounds):
                seen.append(timed(function)[0])
    return [statistics.median(seen) for seen in times], [answer for _, answer in first]


def cost_ratio(function: Callable[[], Any], baseline: Callable[[], Any]) -> float:
    seconds, _ = side_by_side(function, baseline)
    return seconds[0] / seconds[1]


def as_numbers(answer: Any) -> np.ndarray:
    if callable(answer):
        answer = answer()
    if isinstance(answer, list | tuple):
        return np.concatenate([as_numbers(part) for part in answer])
    if isinstance(answer, torch.Tensor):
        answer = answer.cpu()
    return np.asarray(answer, dtype=float).ravel()


_PEAK = """
import torch, torchfair.functional
torchfair.AUCGap
from benchmarks.data import *
def kilobytes(field):
    return int(next(line for line in open("/proc/self/status") if line.startswith(field)).split()[1])
{setup}
open("/proc/self/clear_refs", "w").write("5")  # resets the peak
before = kilobytes("VmRSS")
{work}
print((kilobytes("VmHWM") - before) / 1e3)
"""


def printed(program: str) -> float:
    # An installed package has its bytecode cached, whatever this environment says.
    command = [sys.executable, "-E", "-c", program]
    return float(subprocess.run(command, check=True, capture_output=True, text=True).stdout)


def peak_megabytes(setup: str, work: str) -> float:
    """How far the memory of a new process rises during `work`. Linux only."""
    return printed(_PEAK.format(setup=setup, work=work))
