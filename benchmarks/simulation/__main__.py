"""Prints the tables of docs/simulation.md."""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from benchmarks.simulation import contrasts, families, spots, trials
from benchmarks.simulation.settings import MAIN_SETTINGS, OTHER_SETTINGS

_GAP_RUNS = 250  # the data sets on which release.csv was measured
_ABSENT = "its data file is absent"


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))


def shown(number: float, digits: int = 2) -> str:
    if np.isnan(number):
        return ""
    return f"{number:.{digits}f}"


def percent(share: float) -> str:
    return shown(100 * share, 1)


def family_table(runs: int) -> None:
    header("data", "reports", "tests in each", "accused", "accused if not adjusted")
    for family in families.FAMILIES:
        try:
            tests, *shares = families.outcome(family, runs // family.cost)
        except FileNotFoundError:
            row(family.name, _ABSENT)
            continue
        row(family.name, runs // family.cost, f"{tests:,}", *map(percent, shares))


def contrast_table(runs: int) -> None:
    header("population", "patients", "mean coverage", "lowest coverage", "group's own", "agreement", "alarms", "width")
    for study in contrasts.STUDIES:
        try:
            found = contrasts.outcome(study, runs)
        except FileNotFoundError:
            row(study.name, _ABSENT)
            continue
        patients = " + ".join(map(str, np.atleast_1d(study.patients)))
        coverage = percent(found.coverage), f"{percent(found.lowest_coverage)} ({found.lowest})"
        shares = map(percent, (found.own_coverage, found.agreement, found.alarms))
        row(study.name, patients, *coverage, *shares, shown(found.width))


def gap_table(runs: int) -> None:
    """Beside the figures of the test that version 0.1 had, on the same data sets."""
    place = ["metric", "images", "samples", "groups", "split"]
    release = pd.read_csv(Path(__file__).with_name("release.csv")).set_index(place)["power"] / 100
    header(*place, "coverage, fair", "coverage, gap", "agreement", "false alarms", "power", "power before", "width")
    powers = []
    for case, design in MAIN_SETTINGS + OTHER_SETTINGS:
        setting = case.name, design.images, design.size, design.groups, design.split
        found = trials.outcome(case, design, runs, _GAP_RUNS)
        powers.append((trials.smallest_group(case, design), found.power, release[setting]))
        row(*setting, *map(percent, (*found[:-1], release[setting])), shown(found.width_ratio))
    header("cases in the smallest group", "settings", "mean power", "mean power before")
    cases, *power = np.transpose(powers)
    for name, chosen in (
        ("30 or more", cases >= 30),
        ("10 to 29", (cases >= 10) & (cases < 30)),
        ("under 10", cases < 10),
    ):
        row(name, chosen.sum(), *(percent(each[chosen].mean()) for each in power))
    row("any", len(cases), *(percent(each.mean()) for each in power))


def spot_table(runs: int) -> None:
    header("metric", "coverage, fair", "coverage, gap", "false alarms", "power")
    for spot in spots.SPOTS:
        row(spot.name, *map(percent, spots.check(spot, runs // 2)))
    row("worst group's TPR at the chosen threshold", "", percent(spots.at_chosen_threshold(runs)), "", "")


TABLES = {"families": family_table, "contrasts": contrast_table, "gaps": gap_table, "spots": spot_table}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.simulation", description=__doc__)
    parser.add_argument("--runs", type=int, default=500, help="data sets for each setting; fewer for costly ones")
    parser.add_argument("--only", choices=TABLES, help="print one table")
    options = parser.parse_args()
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")  # tiny groups are often left out
    for name, table in TABLES.items():
        if options.only in (None, name):
            start = time.process_time()
            table(options.runs)
            print(f"\n{time.process_time() - start:.0f} s of CPU time")


if __name__ == "__main__":
    main()
