"""Prints the figures of docs/simulation.md."""

import argparse
import time
import warnings

import numpy as np
import torch

from benchmarks.simulation import (
    case_mix,
    changes,
    contrasts,
    families,
    seeds,
    sizes,
    spots,
    subgroups,
    survival,
    trials,
)
from benchmarks.simulation.settings import MAIN_SETTINGS, OTHER_SETTINGS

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
    header("data", "reports", "tests in each", "with a finding", "if not adjusted")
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


def case_mix_table(runs: int) -> None:
    header("outcome", "shift in size", "patients a group", "crude", "adjusted", "tested", "power", "regression's power")
    for setting in case_mix.SETTINGS:
        row(*setting, *map(percent, case_mix.outcome(setting, runs)))


def gap_table(runs: int) -> None:
    place = "metric", "images", "samples", "groups", "split"
    tests = "false alarms", "power", "usual test's false alarms", "its power"
    header(*place, "coverage, fair", "coverage, gap", "agreement", *tests, "width")
    for case, design in MAIN_SETTINGS + OTHER_SETTINGS:
        found = trials.outcome(case, design, runs, runs // 2)
        setting = case.name, design.images, design.size, design.groups, design.split
        row(*setting, *map(percent, found[:-1]), shown(found.width_ratio))


def spot_table(runs: int) -> None:
    header("metric", "coverage, fair", "coverage, gap", "false alarms", "power")
    for spot in spots.SPOTS:
        row(spot.name, *map(percent, spots.check(spot, runs // 2)))
    row("worst group's TPR at the chosen threshold", "", percent(spots.at_chosen_threshold(runs)), "", "")


def subgroup_table(runs: int) -> None:
    estimates = "fair, as found", "fair, cross-fitted", "planted, cross-fitted"
    header("population", "effect", "false alarms", "found", "second row", *estimates)
    for setting in subgroups.SETTINGS:
        try:
            found = subgroups.outcome(setting, runs, runs // 2)
        except FileNotFoundError:
            row(setting.name, _ABSENT)
            continue
        row(setting.name, setting.effect, *map(percent, found[:3]), *(shown(each, 3) for each in found[3:]))


def size_table(runs: int) -> None:
    header("statistic", "shares", "band", "first study", "gets a size", "median size", "fresh studies that pass")
    for setting in sizes.SETTINGS:
        given, size, passed = sizes.outcome(setting, runs)
        shares = "/".join(f"{100 * share:g}" for share in setting.shares)
        row(setting.name, shares, setting.band, setting.first_size, percent(given), f"{size:,.0f}", percent(passed))


def survival_table(runs: int) -> None:
    names = "C-index", "AUC", "O/E"
    header("model", "patients a group", *(f"own {name}" for name in names), *names, "with a finding")
    for setting in survival.SETTINGS:
        own, contrast, findings = survival.outcome(setting, runs)
        row(setting.name, f"{setting.patients:,}", *map(percent, (*own, *contrast, findings)))


def change_table(runs: int) -> None:
    header("population", "patients", "mean coverage", "lowest coverage", "agreement", "false alarms")
    for setting in changes.SETTINGS:
        try:
            found = changes.outcome(setting, runs)
        except FileNotFoundError:
            row(setting.name, _ABSENT)
            continue
        row(setting.name, " + ".join(map(str, setting.patients)), *map(percent, found))


def seed_table(runs: int) -> None:
    header("runs", "of", "spread", "cases", "false alarms", "power", "false alarms if joined")
    for setting in seeds.SETTINGS:
        cases = " + ".join(map(str, setting.cases))
        row(setting.runs, setting.kind, setting.spread, cases, *map(percent, seeds.outcome(setting, runs)))


TABLES = {
    "families": family_table,
    "contrasts": contrast_table,
    "case-mix": case_mix_table,
    "changes": change_table,
    "seeds": seed_table,
    "gaps": gap_table,
    "spots": spot_table,
    "subgroups": subgroup_table,
    "sizes": size_table,
    "survival": survival_table,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.simulation", description=__doc__)
    parser.add_argument("--runs", type=int, default=300, help="data sets for each setting; fewer for costly ones")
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
