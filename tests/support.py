"""Data and helpers that several test files use."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import torch
from torch.profiler import profile

ROOT = Path(__file__).parents[1]


def real_data(name):
    import pandas as pd

    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"{name} is not distributed with the source")
    return pd.read_csv(path)


def scored(n=400, groups=3, seed=0, ties=False):
    """Probabilities, labels and group codes, where later groups are harder and every group has both labels."""
    generator = torch.Generator().manual_seed(seed)
    group = torch.randint(groups, (n,), generator=generator)
    target = (torch.rand(n, generator=generator) < 0.4).long()
    group[: 2 * groups], target[: 2 * groups] = torch.arange(2 * groups) // 2, torch.arange(2 * groups) % 2
    preds = torch.sigmoid((2 * target - 1) * 1.5 / (1 + group) + 1.3 * torch.randn(n, generator=generator))
    return (preds * 20).round() / 20 if ties else preds, target, group


def label_maps(n=6, classes=3, shape=(6, 7, 8), seed=0):
    """Predicted and true label maps, where later samples are noisier."""
    generator = torch.Generator().manual_seed(seed)
    target = torch.randint(classes, (n, *shape), generator=generator)
    noise = torch.rand(n, *shape, generator=generator) < torch.linspace(0.1, 0.7, n).view(-1, *[1] * len(shape))
    return torch.where(noise, torch.randint(classes, target.shape, generator=generator), target), target


def take(value, rows):
    if isinstance(value, dict):
        return {key: take(item, rows) for key, item in value.items()}
    if isinstance(value, list):
        return [value[row] for row in rows.tolist()]
    return None if value is None else value[rows]


def feed(metric, *columns, batch_size=32, rows=None, **named):
    rows = torch.arange(len(next(iter([*columns, *named.values()])))) if rows is None else rows
    for batch in rows.split(batch_size):
        metric.update(*(take(column, batch) for column in columns), **take(named, batch))
    return metric


def state_bytes(metric):
    return sum(tensor.untyped_storage().nbytes() for state in metric.metric_state.values() for tensor in state)


def collectives(call):
    with profile() as recorded:
        call()
    return sum(event.count for event in recorded.key_averages() if event.key.startswith("c10d::"))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def run_python(*arguments, cwd=None, timeout=240):
    """Run a program to its end, with any ranks on loopback, and return what it printed."""
    environment = os.environ | {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(free_port()),
        "GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0",
        "OMP_NUM_THREADS": "1",
        "PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "tests")]),
    }
    command = [sys.executable, *map(str, arguments)]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "start_new_session": True}
    with subprocess.Popen(command, cwd=cwd, env=environment, **options) as process:
        try:
            output = process.communicate(timeout=timeout)[0]
        finally:
            with suppress(ProcessLookupError):  # ranks that hang must not outlive the test
                os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == 0, output
    return output
