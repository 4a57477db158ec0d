"""Prints the tables of docs/uncertainty.md."""

import argparse
import itertools
import time
from collections.abc import Iterable

import numpy as np
import torch

from benchmarks.simulation import spots
from benchmarks.simulation.settings import CASES, OTHER_SETTINGS, SIZES
from benchmarks.simulation.trials import Case, Design, outcome


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))


def percent(share: float) -> str:
    return "" if np.isnan(share) else f"{100 * share:.1f}"


def table(settings: Iterable[tuple[Case, Design]], runs: int) -> None:
    header(
        *("metric", "images", "samples", "groups", "split", "coverage, fair", "coverage, gap", "false alarms"),
        *("z false alarms", "power", "z power", "z power at 5%", "width"),
    )
    for case, design in settings:
        *shares, width = outcome(case, design, runs, runs // 4)
        width = "" if np.isnan(width) else f"{width:.2f}"
        row(case.name, design.images, design.size, design.groups, design.split, *map(percent, shares), width)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.simulation", description=__doc__)
    parser.add_argument("--runs", type=int, default=1000, help="for each fair setting; a quarter as many with a gap")
    parser.add_argument("--only", choices=["grid", "other", "spots"], help="print one table")
    options, start = parser.parse_args(), time.process_time()
    torch.set_num_threads(1)
    if options.only in (None, "grid"):
        grid = itertools.product(CASES, (1, 10), SIZES, (2, 8), ("equal", "95/5"))
        table(((case, Design(groups, split, size, images)) for case, images, size, groups, split in grid), options.runs)
    if options.only in (None, "other"):
        table(OTHER_SETTINGS, options.runs)
    if options.only in (None, "spots"):
        header("metric", "coverage, fair", "coverage, gap", "false alarms", "power")
        for spot in spots.SPOTS:
            row(spot.name, *map(percent, spots.check(spot, options.runs * 2 // 5)))
        row("worst group's TPR at the chosen threshold", "", percent(spots.at_chosen_threshold(options.runs)), "", "")
    print(f"\n{time.process_time() - start:.0f} s of CPU time")


if __name__ == "__main__":
    main()
