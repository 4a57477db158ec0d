"""The search for subgroups. Its peers are optional, and in no extra: pysubgroup holds NumPy below 2.

pip install --no-deps pysubgroup sliceline
"""

from collections.abc import Iterator
from importlib.util import find_spec

import numpy as np
import pandas as pd
import torch

import torchfair
from benchmarks.harness import Race, Reading, peak_megabytes, timed
from benchmarks.simulation.subgroups import CATEGORIES, patients, planted

NUMBERS = ["age", "bmi"]


def with_misses(size: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    table = patients(rng, size)
    return table.assign(missed=rng.random(size) < 0.2 + 0.2 * planted(table))


def names_the_cause(columns: object) -> bool:
    """The answer that is compared, since each library has its own cut points and its own ranking."""
    return all(name in str(columns) for name in ("sex", "site"))


def ours(table: pd.DataFrame, resamples: int) -> bool:
    cases = np.ones(len(table), int)
    report = torchfair.evaluate(~table["missed"], cases, table[list(CATEGORIES)], covariates=table[NUMBERS])
    return names_the_cause(report.worst_subgroups("sensitivity", resamples=resamples)["rule"][0])


def by_pysubgroup(table: pd.DataFrame) -> bool:
    """Its quickest exhaustive search, with open ranges at the quintiles. Ours has deciles, and closed ranges too."""
    import pysubgroup as ps

    selectors = ps.create_selectors(table, ignore=["missed"], intervals_only=False)
    task = ps.SubgroupDiscoveryTask(table, ps.BinaryTarget("missed", True), selectors, ps.StandardQF(0.5), 3, 3)
    return names_the_cause(ps.DFS(ps.BitSetRepresentation).execute(task).results[0][1])


def by_sliceline(table: pd.DataFrame) -> bool:
    from sliceline.slicefinder import Slicefinder

    columns = table[list(CATEGORIES)].assign(**{name: pd.qcut(table[name], 5, labels=False) for name in NUMBERS})
    finder = Slicefinder(alpha=0.95, k=3, max_l=3, min_sup=30, verbose=False).fit(columns, table["missed"] * 1.0)
    return names_the_cause(list(columns.columns[pd.notna(finder.top_slices_[0])]))


def subgroups(device: torch.device) -> Iterator[Race]:
    table = with_misses(100_000)
    alone, tested = (
        f"`evaluate` and `worst_subgroups`, 100,000 samples, {end}" for end in ("no test", "with the test")
    )
    if find_spec("pysubgroup"):
        typed = table.astype(dict.fromkeys(CATEGORIES, "category"))
        yield Race(alone, lambda: ours(table, 0), "pysubgroup", lambda: by_pysubgroup(typed))
        yield Race(tested, lambda: ours(table, 199), "pysubgroup, no test", lambda: by_pysubgroup(typed))
    if find_spec("sliceline"):
        yield Race(tested, lambda: ours(table, 199), "sliceline, no test", lambda: by_sliceline(table))


def million_rows(device: torch.device) -> Iterator[Reading]:
    work, table = "`evaluate` and `worst_subgroups`, 1,000,000 samples", with_misses(1_000_000)
    yield Reading(work, lambda: timed(lambda: ours(table, 199))[0], "s")
    setup = "from benchmarks.subgroups import ours, with_misses; table = with_misses(1_000_000)"
    yield Reading(f"{work}, peak memory", lambda: peak_megabytes(setup, "ours(table, 199)"), "MB")
