"""From a published ECG model's predictions to a paper's table, findings and methods paragraph.

The data are those of Ribeiro et al., Nature Communications 11:1760 (2020): see data/README.md.
It writes table.csv, methods.txt and report.html to ./ecg_report, or to the folder that --out names.
"""

import argparse
from pathlib import Path

import pandas as pd

import torchfair

THRESHOLDS = {"1dAVb": 0.124, "RBBB": 0.07, "LBBB": 0.05, "SB": 0.278, "AF": 0.390, "ST": 0.174}  # the authors' own


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, default=Path("ecg_report"))
    out = parser.parse_args().out

    ecg = pd.read_csv(Path(__file__).parent / "data" / "ecg.csv")
    labels = list(THRESHOLDS)
    report = torchfair.evaluate(
        ecg[[f"prob_{label}" for label in labels]].to_numpy(),
        ecg[[f"y_{label}" for label in labels]].to_numpy(),
        ecg[["sex", "age"]],
        bins={"age": [60]},
        num_labels=len(labels),
        class_names=labels,
        threshold=list(THRESHOLDS.values()),
    )

    table = report.table().reorder_levels(["class", "attribute", "group"]).loc[labels]
    print(report.explain(), "", table.to_string(), "", sep="\n")
    print(report.methods())

    report.to_html(out / "report.html")
    table.to_csv(out / "table.csv")
    (out / "methods.txt").write_text(report.methods(), encoding="utf-8")
    print(f"\nWrote table.csv, methods.txt and report.html to {out}.")


if __name__ == "__main__":
    main()
