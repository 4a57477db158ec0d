"""Time torchfair beside its peers, check that the answers agree, and print Markdown tables."""

import argparse
import platform
import sys
import warnings

import numpy as np
import torch

from benchmarks import classification, features, scaling, segmentation, surfaces
from benchmarks.harness import Race, as_numbers, side_by_side

SECTIONS = {
    section.__name__: section
    for section in (
        classification.rates,
        classification.auc,
        classification.reports,
        segmentation.dice,
        surfaces.surfaces,
        features.streams,
        features.saved,
        classification.intervals,
        scaling.callback,
        scaling.time_ratios,
        scaling.memory,
        surfaces.whole_body,
        segmentation.bandwidth,
    )
}
HEADERS = {
    True: "\n| work | ours | peer | its time | ratio | target |\n|---|--:|---|--:|--:|--:|",
    False: "\n| measure | value | limit |\n|---|--:|--:|",
}


def rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{rounded(seconds * scale)} {unit}"


def goal(text: str, met: bool) -> str:
    return text if met else f"{text}, **missed**"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="section", help=f"any of {', '.join(SECTIONS)}; default all")
    parser.add_argument("--device", type=torch.device, default="cpu")
    arguments = parser.parse_args()
    device = arguments.device
    warnings.simplefilter("ignore")
    hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else platform.machine()
    print(f"{hardware}, {torch.get_num_threads()} threads, torch {torch.__version__}, NumPy {np.__version__}")

    kind = None
    for name in arguments.sections or SECTIONS:
        for row in SECTIONS[name](device):
            if isinstance(row, Race) != kind:
                print(HEADERS[kind := isinstance(row, Race)])
            if isinstance(row, Race):
                (ours, theirs), answers = side_by_side(row.ours, row.theirs)
                if not np.allclose(*map(as_numbers, answers), rtol=0, atol=row.tolerance):
                    sys.exit(f"{row.work}: the answers differ. Ours: {answers[0]}; {row.peer}: {answers[1]}")
                target = "" if row.target is None else goal(f"{row.target:g}x", theirs / ours >= row.target)
                times = duration(ours / row.calls), row.peer, duration(theirs / row.calls)
                cells = row.work, *times, f"{rounded(theirs / ours)}x", target
            else:
                value = row.measure()
                limit = "" if row.most is None else goal(f"{row.most:,g}", value <= row.most)
                cells = row.work, f"{rounded(value)} {row.unit}".replace(" x", "x"), limit
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
