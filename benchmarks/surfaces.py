"""HD95, NSD and lesion measures against their peers."""

import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch

from benchmarks.data import ellipsoids, organs
from benchmarks.harness import Race, Reading, cost_ratio, peak_megabytes, side_by_side
from torchfair import evaluate_segmentation

LESIONS = Path(__file__).parents[2] / "shared" / "data" / "ms_lesions"
LESION_MEASURES = ("lesion_recall", "lesion_precision", "lesion_f1", "lesion_dice")
TOLERANCE = 2.0
CT, ISOTROPIC = (0.8, 0.8, 2.5), (1.0, 1.0, 1.0)
WHOLE_BODY = (512, 512, 300), 104, (0.03, 0.1)


def hd95_and_nsd(preds, target, classes, spacing):
    """Both measures for each case and organ of (cases, 1, *shape) label maps, as (2, cases, organs)."""
    measures, groups = ["hd95", "nsd"], torch.arange(len(target)) % 2
    options = {"measures": measures, "nsd_tolerance": TOLERANCE, "spacing": spacing}
    if classes > 2:
        options["num_classes"] = classes
    cases = evaluate_segmentation(preds, target, groups, **options).cases
    return cases[measures].to_numpy().T.reshape(2, len(target), -1)


def with_monai(preds, target, classes, spacing):
    from monai.metrics import compute_hausdorff_distance, compute_surface_dice

    one_hot = [torch.cat([maps == label for label in range(1, classes)], 1) for maps in (preds, target)]
    return lambda: (
        compute_hausdorff_distance(*one_hot, include_background=True, percentile=95, spacing=spacing),
        compute_surface_dice(*one_hot, [TOLERANCE] * (classes - 1), include_background=True, spacing=spacing),
    )


def with_mikan(preds, target, classes, spacing):
    from mikan import ArrayEvaluator

    labels = list(range(1, classes))
    cases = list(zip(*(maps[:, 0].contiguous().cpu().numpy() for maps in (target, preds)), strict=True))
    return lambda: [ArrayEvaluator(*case, spacing[::-1]).labels(labels).metrics("hd95") for case in cases]


def ms_lesions():
    """Every fifth patient's mask, and its erosion as the prediction."""
    import nibabel
    from scipy.ndimage import binary_erosion

    masks = [np.asarray(nibabel.load(path).dataobj) > 0 for path in sorted(LESIONS.glob("*.nii.gz"))[4::5]]
    sides = [binary_erosion(mask) for mask in masks], masks
    return [torch.from_numpy(np.stack(side).astype(np.uint8, order="C"))[:, None] for side in sides]


def inputs():
    """A name, the label maps, and their classes and spacing."""
    for error in (1, 3):
        maps = ellipsoids((256, 256, 120), 9, (0.05, 0.18), error)[:, None]
        yield f"256 x 256 x 120, 9 organs, {error}-voxel errors", maps, 10, CT
    if LESIONS.exists():
        yield "6 MS lesion masks and their erosions", ms_lesions(), 2, ISOTROPIC
    else:
        print(f"Skipping the MS lesion masks, which are not in {LESIONS}.", file=sys.stderr)
    dense = [maps.byte() for maps in organs((128, 128, 128), 4, "cpu")]
    yield "128³, dense with boundaries, 3 organs", dense, 4, ISOTROPIC


def surfaces(device: torch.device) -> Iterator[Race]:
    for name, maps, classes, spacing in inputs():
        case = *(side.to(device) for side in maps), classes, spacing
        work = f"HD95 and NSD, {name}"
        if find_spec("monai"):
            yield Race(work, lambda: hd95_and_nsd(*case), "MONAI", with_monai(*case))
        if find_spec("mikan"):
            # Its HD95 is not MONAI's to the digit, so this only checks that both measure the same thing.
            theirs = with_mikan(*case)
            yield Race(work, lambda: hd95_and_nsd(*case)[0], "mikan-rs, HD95 alone", theirs, tolerance=0.5)


def lesion_f1(preds, target):
    groups = torch.arange(len(target)) % 2
    return evaluate_segmentation(preds, target, groups, measures=list(LESION_MEASURES)).cases["lesion_f1"].to_numpy()


def with_panoptica(cases):
    import panoptica

    evaluator = panoptica.Panoptica_Evaluator(
        panoptica.InputType.SEMANTIC,
        panoptica.ConnectedComponentsInstanceApproximator(),
        panoptica.NaiveThresholdMatching(matching_threshold=0.1),
        instance_metrics=[panoptica.Metric.DSC],
        global_metrics=[],
    )
    return lambda: np.array([evaluator.evaluate(*case, verbose=False)["ungrouped"].rq for case in cases])


def with_picai(cases):
    from picai_eval.eval import evaluate_case

    def f1(case):
        rows = evaluate_case(*case, allow_unmatched_candidates_with_minimal_overlap=False)[0]
        matched = sum(bool(is_lesion and confidence) for is_lesion, confidence, _ in rows)
        return 2 * matched / (len(rows) + matched)

    return lambda: np.array([f1(case) for case in cases])


def lesions(device: torch.device) -> Iterator[Race]:
    if not LESIONS.exists():
        return
    import nibabel

    # picai_eval passes over the volume for each pair of lesions, which takes minutes for most of these patients.
    for name, peer, patients in (("panoptica", with_panoptica, range(5, 31, 5)), ("picai_eval", with_picai, (29, 30))):
        if find_spec(name):
            masks = [nibabel.load(LESIONS / f"patient{number:02}.nii.gz").dataobj for number in patients]
            target = np.array(masks, np.uint8, order="C")
            preds = np.roll(target, 1, 1)
            with redirect_stdout(sys.stderr):  # both greet on import
                theirs = peer(list(zip(preds, target, strict=True)))
                theirs()
            ours = [torch.from_numpy(side)[:, None].to(device) for side in (preds, target)]
            yield Race(f"Lesion measures, {len(target)} shifted MS masks", lambda: lesion_f1(*ours), name, theirs)


def whole_body(device: torch.device) -> Iterator[Reading]:
    maps = ellipsoids(*WHOLE_BODY)[:, None].to(device)
    merged = torch.where(maps > 0, maps % 4 + 1, 0)

    def every_class():
        return hd95_and_nsd(*maps, 105, CT)

    work = "HD95 and NSD, 512 x 512 x 300, 105 classes"
    yield Reading(work, lambda: side_by_side(every_class)[0][0], "s")
    yield Reading(
        "That time over the time for the same organs merged into 5 classes",
        lambda: cost_ratio(every_class, lambda: hd95_and_nsd(*merged, 5, CT)),
        "x",
    )
    if device.type == "cpu" and sys.platform == "linux":
        setup = "from benchmarks.surfaces import *; maps = ellipsoids(*WHOLE_BODY)[:, None]"
        run = "hd95_and_nsd(*maps, 105, CT)"
        yield Reading(f"Peak memory above the input: {work}", lambda: peak_megabytes(setup, run), "MB")
