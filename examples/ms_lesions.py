"""From a folder of MS lesion masks to a page with Dice, HD95 and lesion recall by sex, crude and by lesion load.

The folder holds a NIfTI mask for each patient (patient01.nii.gz, ...) and patient_info.csv, with the columns
patient_id and sex: the consensus masks of Lesjak et al., Neuroinformatics 2018;16:51-63, CC-BY.

No model is involved. Each prediction is the true mask eroded by one voxel, which treats everyone alike and costs small
lesions the most. It needs the `io` extra.
"""

import argparse
import tempfile
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
from scipy.ndimage import binary_erosion

import torchfair


def save_erosions(labels: Path, predictions: Path) -> None:
    for path in labels.glob("*.nii.gz"):
        image = nibabel.load(path)
        eroded = binary_erosion(np.asarray(image.dataobj) > 0)
        nibabel.save(nibabel.Nifti1Image(eroded.astype(np.uint8), image.affine), predictions / path.name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="the masks and patient_info.csv")
    parser.add_argument("--out", type=Path, default=Path("ms_lesions.html"))
    arguments = parser.parse_args()

    patients = pd.read_csv(arguments.folder / "patient_info.csv", index_col="patient_id")
    print("The predictions are made by erosion of the true masks, and come from no model.\n")
    with tempfile.TemporaryDirectory() as predictions:
        save_erosions(arguments.folder, Path(predictions))
        # Files are paired with rows by case name, and the spacing comes from their headers.
        report = torchfair.evaluate_segmentation(
            predictions, arguments.folder, patients[["sex"]], measures=["dice", "hd95", "lesion_recall"]
        )

    print(report.table().to_string(), "", report.explain(), "", sep="\n")
    contrasts = report.contrasts(adjust_for=["true_volume"]).loc["sex", "F"]
    columns = ["crude_difference", "crude_low", "crude_high", "difference", "low", "high", "left_out"]
    print("Women minus men, crude and adjusted for lesion load", contrasts[columns].round(3).to_string(), "", sep="\n")
    print("Lesions found, by volume in mm³", report.lesions_by_size().round(2).to_string(), "", sep="\n")
    print("The lowest Dice", report.cases.nsmallest(3, "dice").round(3).to_string(index=False), sep="\n")

    report.to_html(arguments.out, adjust_for=["true_volume"])
    print(f"\nWrote {arguments.out}.")


if __name__ == "__main__":
    main()
