"""Each organ as a result of its own, tables of scores, and the list of cases."""

import math
import pickle

import lightning.pytorch as pl
import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import binomtest

from torchfair import (
    DiceGap,
    FairnessCallback,
    FairnessReport,
    HD95Gap,
    NSDGap,
    SegmentationFairness,
    WorstGroupDice,
    evaluate_segmentation,
    functional,
)

NAN = math.nan
ORGANS = ["kidney", "tumour"]
SEX = ["F", "M"] * 20


def opposite_gaps():
    """Women's tumours and men's kidneys are each worse by 0.25. An organ is a row of 20 pixels, predicted shifted."""
    preds, target = torch.zeros(2, len(SEX), 5, 40, dtype=torch.int64)
    for case, sex in enumerate(SEX):
        for label, worse in ((1, "M"), (2, "F")):
            shift = 1 + case // 2 % 2 * 2 + 5 * (sex == worse)
            target[case, 2 * label - 1, :20] = preds[case, 2 * label - 1, shift : shift + 20] = label
    return preds, target


DATA = (*opposite_gaps(), {"sex": SEX})


def test_opposite_gaps_do_not_hide_each_other():
    metric = SegmentationFairness(class_names=ORGANS)
    on_batch = metric(*DATA)
    values, report = metric.compute(), metric.report()
    assert on_batch == values
    assert values["sex/dice_gap"] == pytest.approx(0, abs=1e-7)
    for organ in ORGANS:
        assert values[f"sex/{organ}/dice_gap"] == pytest.approx(0.25)
        assert values[f"sex/{organ}/worst_group_dice"] == pytest.approx(0.65)
    lines = [line.split()[:4] for line in str(report).splitlines()]
    assert ["tumour", "F", "20", "0.650"] in lines and ["kidney", "M", "20", "0.650"] in lines
    found = [line for line in report.explain().splitlines() if line.startswith("- ") and "0.650" in line]
    assert sorted(("kidney" in line, "tumour" in line) for line in found) == [(False, True), (True, False)]

    assert report.group_intervals().index.names == ["attribute", "group", "statistic"]
    low, high = report.group_intervals(by_class=True).loc[("sex", "F", "tumour", "mean_dice"), ["low", "high"]]
    assert 0.6 < low < 0.65 < high < 0.7
    assert metric(DATA[0] + 7, *DATA[1:]).keys() == values.keys()  # a batch with wrong values


def test_in_lightning(tmp_path):
    class Model(pl.LightningModule):
        def __init__(self):
            super().__init__()
            self.hd95 = HD95Gap(class_names=ORGANS, average="worst")
            self.nsd = NSDGap(label=2, nsd_tolerance=0)

        def validation_step(self, batch):
            for name, metric in self.named_children():
                metric.update(*batch[:3], spacing=batch[3])
                self.log(name, metric)
            return dict(zip(("preds", "target", "groups", "spacing"), batch, strict=True))

    samples = [(guess, truth, {"sex": sex}, (1.0, 0.5)) for guess, truth, sex in zip(*DATA[:2], SEX, strict=True)]
    callback = FairnessCallback(SegmentationFairness(class_names=ORGANS, measures=["dice", "hd95"]))
    trainer = pl.Trainer(default_root_dir=tmp_path, logger=False, enable_progress_bar=False, callbacks=[callback])
    (logged,) = trainer.validate(Model(), torch.utils.data.DataLoader(samples, 8), verbose=False)
    of_organs = {key.split("/class/")[1]: value for key, value in logged.items() if "/class/" in key}
    assert of_organs["tumour/worst_group_dice"] == pytest.approx(0.65)
    assert of_organs["kidney/dice_gap"] == pytest.approx(0.25)
    # The 95th percentile of 20 distances is 0.95 pixels short of the shift, but for a shift of 1, where it is 0.05.
    assert logged["hd95"] == of_organs["tumour/hd95_gap"] == pytest.approx(2.5, abs=1e-5)
    assert logged["nsd"] == pytest.approx(0.25)


TABLE = pd.DataFrame(
    {"liver": [0.9, 0.7, 0.8, 0.6], "tumour": [0.2, NAN, 0.8, 0.4]}, pd.Index(["p-a", "p-b", "p-c", "p-d"], name="id")
)
PEOPLE = pd.DataFrame({"sex": ["F", "F", "M", "M"]}, TABLE.index)


@pytest.mark.parametrize(
    ("average", "gap", "worst"),
    [("samples", 0.025, 0.625), ("macro", 0.25, 0.45), ("worst", 0.4, 0.2), (None, [0.1, 0.4], [0.7, 0.2])],
)
def test_average(average, gap, worst):
    data = {"dice": TABLE, "groups": PEOPLE}
    assert DiceGap(average=average)(**data).tolist() == pytest.approx(gap)
    assert WorstGroupDice(average=average)(**data).tolist() == pytest.approx(worst)
    assert functional.dice_gap(**data, average=average).tolist() == pytest.approx(gap)
    report = evaluate_segmentation(**data, average=average)
    assert report.summary["dice_gap"].tolist() == pytest.approx(np.ravel(gap))
    assert ("sex", "F", "tumour", "mean_dice") in report.group_intervals(by_class=True).index
    assert "tumour" in report.to_html() and report.explain()

    metric = SegmentationFairness(average=average, metrics=["dice_gap"])
    keys = ["sex/dice_gap"] * (average is not None) + ["sex/liver/dice_gap", "sex/tumour/dice_gap"]
    assert list(metric(**data)) == list(metric(dice=TABLE * 100, groups=PEOPLE)) == keys


def test_forms_of_a_table_of_scores():
    expected = evaluate_segmentation(dice=TABLE, groups=PEOPLE).by_class
    assert expected["n"].tolist() == [2, 1, 2, 2]
    scores, names = TABLE.to_numpy(), ["liver", "tumour"]
    with_background = np.column_stack([np.ones(4), scores])
    for dice, options in (
        (TABLE[::-1], {}),
        (dict(TABLE.items()), {}),
        (TABLE.to_dict("list"), {}),
        (scores.tolist(), {"class_names": names}),
        (torch.tensor(scores), {"class_names": ["background", *names]}),
        (with_background, {"class_names": ["background", *names]}),
        (with_background, {"class_names": {1: "liver", 4: "tumour"}}),
        (scores, {"regions": {"liver": [1, 2], "tumour": [2]}}),
    ):
        assert evaluate_segmentation(dice=dice, groups=PEOPLE, **options).by_class.equals(expected)
    assert evaluate_segmentation(dice=scores, groups=PEOPLE).metadata["classes"] == ["1", "2"]
    with pytest.raises(ValueError, match="dice has 2 columns"):
        evaluate_segmentation(dice=scores, groups=PEOPLE, class_names=["a", "b", "c"])

    metric = SegmentationFairness()
    metric.update(dice=TABLE[:1], groups=PEOPLE[:1])
    metric.update(dice=TABLE[1:][["tumour", "liver"]], groups=PEOPLE[:0:-1])
    assert metric.report().by_class.equals(expected)


def test_empty_score_for_each_region():
    target = torch.tensor([[[1, 4, 0, 0]], [[1, 1, 0, 0]], [[1, 1, 0, 0]]])
    preds = torch.tensor([[[1, 1, 0, 0]], [[1, 1, 0, 0]], [[1, 4, 0, 0]]])
    options = {"regions": {"whole": [1, 4], "enhancing": [4]}, "average": None}
    np.testing.assert_equal(functional.dice_per_sample(preds, target, **options).numpy(), [[1, 0], [1, NAN], [1, 0]])
    found = functional.dice_per_sample(preds, target, score_empty_classes=True, **options)
    assert found.tolist() == [[1, 0], [1, 1], [1, 0]]


def test_cases_come_back_as_they_were_named_and_are_never_saved():
    found = evaluate_segmentation(dice=TABLE, groups=PEOPLE[::-1]).cases
    assert list(found) == ["case", "sex", "class", "dice"]
    assert found.pivot(index="case", columns="class", values="dice").equals(TABLE)

    ids, patients = [f"scan-{case}" for case in range(38)] + ["7", "007"], [f"Zoë-{case // 2}" for case in range(40)]
    first, second = (SegmentationFairness(class_names=ORGANS) for _ in range(2))
    first.persistent(True)
    for case in range(40):
        if case == 30:
            second.load_state_dict(first.state_dict())
            first = second
        part = slice(case, case + 1)
        first.update(DATA[0][part], DATA[1][part], SEX[part], sample_ids=ids[part], subject_ids=patients[part])
    report = first.report()
    assert report.cases["sample_id"][::2].tolist() == report.cases["case"][::2].tolist() == ids
    assert report.cases["subject_id"][::2].tolist() == patients
    assert set(report.cases["true_volume"]) == {20}
    for saved in (report.to_html(), report.to_json(), str(pickle.dumps(report))):
        assert "scan-" not in saved and "Zo" not in saved
    with pytest.raises(ValueError, match="holds only aggregates"):
        _ = FairnessReport.from_json(report.to_json()).cases


def test_a_gap_that_is_only_size():
    # Each prediction is 2 pixels short, and women have more of the small structures.
    lengths = np.repeat([4, 8, 16, 32] * 2, [16, 12, 8, 4, 4, 8, 12, 16])
    target, preds = (torch.arange(40) < torch.tensor(lengths - short)[:, None, None] for short in (0, 2))
    report = evaluate_segmentation(preds, target, {"sex": ["F"] * 40 + ["M"] * 40})
    row = report.contrasts(adjust_for=["true_volume"]).loc["sex", "F", "mean_dice"]
    assert row["crude_high"] < 0 and row["difference"] == pytest.approx(0, abs=1e-12)
    page = report.to_html(adjust_for=["true_volume"])
    assert "Standardised for true_volume" in page and f"crude {row['crude_difference']:.3f}" in page


def test_failure_rate():
    dice = torch.tensor([0.1] * 8 + [0.7] * 12 + [0.3] + [0.9] * 19)
    report = evaluate_segmentation(dice=dice, groups={"sex": ["F"] * 20 + ["M"] * 20}, failure_below=0.7)
    assert report.by_group["failure_rate"].tolist() == [0.4, 0.05]
    assert report.summary.loc["sex", "worst_group_failure_rate"] == 0.4
    limits = report.group_intervals().loc[("sex", "F", "failure_rate"), ["low", "high"]].tolist()
    assert limits == pytest.approx(list(binomtest(8, 20).proportion_ci()), abs=1e-3)
    row = report.contrasts().loc["sex", "F", "failure_rate"]
    assert row["difference"] == pytest.approx(0.35) and row["low"] > 0
    assert report.cases["failed"].sum() == 9


def test_a_case_s_mean_hides_no_failed_organ():
    report = evaluate_segmentation(dice=TABLE, groups=PEOPLE, failure_below=0.5)
    assert report.by_class["failure_rate"].tolist() == [0, 1, 0, 0.5]
    assert report.by_group["failure_rate"].tolist() == [0.25, 0.25]


def test_a_table_s_background_and_labels():
    expected = evaluate_segmentation(dice=TABLE, groups=PEOPLE).by_class
    for dice, options in (
        (TABLE.assign(Background=1.0), {}),
        (TABLE.assign(background=1.0), {"class_names": ["background", "liver", "tumour"]}),
        (TABLE.set_axis([1, 4], axis=1), {"class_names": {1: "liver", 4: "tumour"}}),
        (TABLE[["tumour", "liver"]], {"regions": {"liver": [1, 2], "tumour": [2]}}),
    ):
        assert evaluate_segmentation(dice=dice, groups=PEOPLE, **options).by_class.equals(expected)
    with pytest.raises(ValueError, match="Rename the columns"):
        evaluate_segmentation(dice=TABLE, groups=PEOPLE, class_names=ORGANS)


def test_groups_whose_samples_hold_different_organs():
    dice = np.random.default_rng(0).normal([0.95, 0.6], 0.01, (80, 2))
    dice[:30, 1] = NAN  # the hard organ is outside most men's scans
    report = evaluate_segmentation(dice=dice, groups={"sex": ["M"] * 40 + ["F"] * 40})
    assert any("does not compare like with like" in note for note in report.warnings)
    assert report.verdicts({"dice_gap": 0.05})["verdict"].tolist() == ["outside"]
    assert not any("like with like" in note for note in evaluate_segmentation(*DATA, class_names=ORGANS).warnings)


@pytest.mark.parametrize("labels", [[0, 1, 2], [0, 1, 2, 4]])
def test_channels_that_may_be_classes_or_regions_are_named(labels):
    classes = torch.arange(len(labels)).repeat(2, 5, 2)
    regions = {"all": labels[1:], "first": [1], "second": [2], "last": [4]}
    regions = dict(list(regions.items())[: len(labels)])
    data = torch.nn.functional.one_hot(classes).movedim(-1, 1) * 4.0 - 2, torch.tensor(labels)[classes], ["F", "M"]
    with pytest.raises(ValueError, match="may be the regions or the classes"):
        evaluate_segmentation(*data, regions=regions)
    names = {label: str(label) for label in labels[1:]}
    assert evaluate_segmentation(*data, regions=regions, class_names=names).overall["mean_dice"] == 1
