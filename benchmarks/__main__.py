"""Time torchfair beside its peers, check that the answers agree, and print Markdown tables."""

import argparse
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby

import numpy as np
import torch
from cpuinfo import get_cpu_info

from benchmarks import analyses, classification, counts, features, scaling, segmentation, subgroups, surfaces, survival
from benchmarks.harness import Race, Reading, as_numbers, side_by_side

SECTIONS = {
    section.__name__: section
    for section in (
        classification.rates,
        classification.auc,
        classification.reports,
        analyses.whole_analysis,
        segmentation.dice,
        surfaces.surfaces,
        surfaces.lesions,
        survival.concordance,
        survival.survival_reports,
        features.streams,
        features.saved,
        classification.intervals,
        subgroups.subgroups,
        analyses.analyses,
        scaling.callback,
        scaling.time_ratios,
        scaling.memory,
        subgroups.million_rows,
        surfaces.whole_body,
        segmentation.bandwidth,
    )
}
HEADERS = {
    Race: "\n| work | ours | peer | its time | ratio |\n|---|--:|---|--:|--:|",
    Reading: "\n| measure | value |\n|---|--:|",
}


def rounded(value: float) -> str:
    if value >= 100:
        return f"{value:,.0f}"
    return f"{value:.3g}"


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{rounded(seconds)} s"
    if seconds >= 1e-3:
        return f"{rounded(seconds * 1e3)} ms"
    return f"{rounded(seconds * 1e6)} µs"


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_race(race: Race) -> None:
    (ours, theirs), answers = side_by_side(race.ours, race.theirs)
    if not np.allclose(*map(as_numbers, answers), rtol=0, atol=race.tolerance):
        sys.exit(f"{race.work}: the answers differ. Ours: {answers[0]}; {race.peer}: {answers[1]}")
    times = duration(ours / race.calls), race.peer, duration(theirs / race.calls)
    print_row(race.work, *times, f"{rounded(theirs / ours)}x")


def print_reading(row: Reading) -> None:
    print_row(row.work, f"{rounded(row.measure())} {row.unit}".replace(" x", "x"))


def print_timings(device: torch.device, sections: Iterable[str]) -> None:
    hardware = "{brand_raw} (family {family}, model {model})".format_map(defaultdict(str, get_cpu_info()))
    if device.type == "cuda":
        hardware = f"{torch.cuda.get_device_name(device)} with {hardware}"
    print(f"{hardware}, {torch.get_num_threads()} threads, torch {torch.__version__}, NumPy {np.__version__}")
    rows = (row for name in sections for row in SECTIONS[name](device))
    for kind, table in groupby(rows, type):
        print(HEADERS[kind])
        for row in table:
            {Race: print_race, Reading: print_reading}[kind](row)


def print_counts() -> None:
    print(f"A stand-in device, torch {torch.__version__}. These counts are a model of a GPU, not a timing.")
    print("\n| work | ours | peer | its count |\n|---|--:|---|--:|")
    for count in counts.all_counts():
        ours, theirs = count.ours()[0], ""
        if count.theirs is not None:
            theirs = rounded(count.theirs()[0])
        print_row(count.work, rounded(ours), count.peer, theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="section", help=f"any of {', '.join(SECTIONS)}; default all")
    parser.add_argument("--device", default="cpu", help="cpu or cuda; or standin, to count launches, waits and bytes")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"there is no section {min(unknown)!r}. Choose from {', '.join(SECTIONS)}.")
    if arguments.device != "standin":
        print_timings(torch.device(arguments.device), arguments.sections or SECTIONS)
    elif arguments.sections:
        parser.error("the stand-in device has one table, and no sections.")
    else:
        print_counts()


if __name__ == "__main__":
    main()
