"""Templates, folders and lists of files, paired with a table's rows. A case's Dice tells which files it got."""

from itertools import permutations
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from torchfair import DiceGap, evaluate_segmentation
from torchfair.functional import dice_per_sample

NUMBERS = (1, 10, 2, 11)
DICE = {number: 1 - number / 20 for number in NUMBERS}


def bar(start):
    mask = np.zeros((40, 60), np.uint8)
    mask[10:30, start : start + 20] = 1
    return mask


def save(path, mask):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if ".nii" in path.name:
        nibabel.save(nibabel.Nifti1Image(mask, np.eye(4)), path)
    elif path.suffix == ".npy":
        np.save(path, mask)
    else:
        Image.fromarray(mask * 255).save(path)
    return path


def write(preds="p/case_{0}_pred.npy", target="t/case_{0}.png"):
    return [save(preds.format(k), bar(2 * k)) for k in NUMBERS], [save(target.format(k), bar(k)) for k in NUMBERS]


def table(name="case_{0}", numbers=(2, 1, 11, 10)):
    index = pd.Index([name.format(k) if name else k for k in numbers], name="patient")
    return pd.DataFrame({"who": [f"n{k}" for k in numbers]}, index)


def by_case(*data, **options):
    found = evaluate_segmentation(*data, **options).by_group["mean_dice"].droplevel(0)
    return pytest.approx({int(name[1:]): dice for name, dice in found.items()})


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("preds", "target", "field", "name"),
    [
        ("p/prediction_{}.nii.gz", "t/case_{}/segmentation.nii.gz", "05d", "{:05d}"),
        ("p/prediction_{}.nii.gz", "t/case_{}/segmentation.nii.gz", "05d", None),
        ("p/sub-{0}/anat/sub-{0}_desc-v2_dseg.nii.gz", "t/sub-{0}/anat/sub-{0}_T1w_dseg.nii.gz", "02d", "{:02d}"),
        ("p/{}_manual2.gif", "t/{}_manual1.gif", "02d", None),
        ("p/fold_2/patient{}.png", "t/[v1] {{2}}/{}.png", "d", None),
    ],
)
def test_templates_and_what_stands_for_them(preds, target, field, name):
    files = write(*(side.replace("{0}", "{}").replace("{}", f"{{0:{field}}}") for side in (preds, target)))
    case = "{case}" if name else f"{{case:{field}}}"
    templates = preds.format(case), target.format(case)
    save("p/.hidden.png", bar(0)), Path("p/plans.json").touch()
    absolute = [[path.absolute() for path in side] for side in files]
    for sides in (templates, ("p", "t/"), (templates[0], Path("t")), files, (files[0][::-1], templates[1]), absolute):
        assert by_case(*sides, table(name)) == DICE
    assert by_case(*templates, table(name).rename_axis(None)) == DICE
    assert evaluate_segmentation(*templates, table(name)).cases["case"].tolist() == table(name).index.tolist()


def test_a_folder_that_several_templates_fit_shows_one():
    write("p/prediction_{0:05d}.nii.gz", "kits/case_{0:05d}/segmentation.nii.gz")
    for k in NUMBERS:
        save(f"kits/case_{k:05d}/imaging.nii.gz", bar(0))
    with pytest.raises(ValueError, match=r"Several templates fit.*'kits/case_\{case:05d\}/segmentation\.nii\.gz'"):
        by_case("p", "kits", table(None))
    assert by_case("p", "kits/case_{case:05d}/segmentation.nii.gz", table(None).set_axis([2.0, 1, 11, 10])) == DICE


@pytest.mark.parametrize("mask", ["t/{}_seg.npy", "t/seg_{}.npy"])
def test_scans_beside_their_masks_are_not_taken_for_them(mask):
    write("p/case_{0}.npy", mask.format("case_{0}"))
    for k in NUMBERS:
        save(f"t/case_{k}.npy", bar(0))
    with pytest.raises(ValueError, match="Several templates fit the files in target"):
        by_case("p", "t", table())
    assert by_case("p", mask.format("{case}"), table()) == DICE
    save("p/case_1.png", bar(0))
    for groups in (table(), None):
        with pytest.raises(ValueError, match="several files for one case: 'case_1.npy' and 'case_1.png'"):
            by_case("p", "t", groups)


def test_lists_that_no_template_fits_or_several_do():
    files = write()
    for name in ("CASE_{0}", "images/case_{0}.dcm", "other{0}"):
        with pytest.raises(ValueError, match=r"No template fits.*\{case\}.*as columns"):
            by_case(*files, table(name))
    slices = [save(f"patient{case}/slice{k}.npy", bar(0)) for case, k in ((1, 2), (2, 1))]
    for paths in (slices, slices[:1]):
        with pytest.raises(ValueError, match="No template fits|Several templates fit"):
            by_case(paths, paths, table(None))
    with pytest.raises(ValueError, match="Several templates fit"):
        by_case(*files, pd.concat([table(), table("{0}")]))


def test_a_list_beside_an_index_of_names():
    preds, target = write()
    groups = table()["who"]
    assert by_case(pd.Series(preds), target[::-1], {"who": groups}) == DICE
    assert by_case([np.load(path) for path in preds], [Image.open(path) for path in target], groups) == DICE
    assert by_case(preds, target, table("case_{0}.png")) == DICE
    weights = pd.Series([1, 2, 3, 4], [f"case_{k}" for k in NUMBERS])
    found = by_case(preds, target, groups.map(lambda _: "n0"), sample_weight=weights, sample_ids=groups)
    assert found == {0: np.average(list(DICE.values()), weights=weights)}
    with pytest.raises(ValueError, match="order of sample_weight is unclear"):
        by_case(preds, target, groups, sample_weight=[1, 2, 3, 4])
    for size in (1, 2, 3):
        metric = DiceGap()
        for start in range(0, 4, size):
            metric.update(preds[start : start + size], target[start : start + size], groups)
        assert metric.by_group() == pytest.approx({f"n{k}": dice for k, dice in DICE.items()})


def test_other_lists_and_columns_pair_by_position():
    preds, target = write("p/{0}.npy", "t/{0}.png")
    groups = [f"n{k}" for k in NUMBERS]
    assert by_case(preds, target, groups) == DICE == by_case(preds, target, pd.Series(groups))
    assert by_case(preds, target, table(None).rename_axis(None)) == DICE  # no row numbers, and the files' whole names
    frame = pd.DataFrame({"who": groups, "truth": target}, list("abcd"))
    frame["guess"] = [save(f"{name}.npy", np.load(path)) for name, path in zip("zxyw", preds, strict=True)]
    assert by_case(frame["guess"], frame["truth"], frame["who"][::-1]) == DICE
    assert by_case(frame["guess"], frame["truth"], groups) == DICE
    with pytest.raises(ValueError, match="in another order.*rename_axis"):
        by_case(*write(), table(None).rename_axis(None))
    repeated = pd.concat([table(None, NUMBERS)] * 2)
    assert by_case(preds * 2, target * 2, repeated) == DICE
    with pytest.raises(ValueError, match="in another order"):
        by_case(preds * 2, target * 2, repeated[::-1])


def test_two_globs_in_different_orders():
    preds, target = write("p/prediction_{0:05d}.npy", "t/case_{0:05d}/segmentation.npy")
    assert dice_per_sample(preds, target).tolist() == pytest.approx(list(DICE.values()))
    with pytest.raises(ValueError, match=r"different orders: .*prediction_00002.*case_00010/segmentation.*\{case\}"):
        dice_per_sample(sorted(preds), target)
    preds, target = write()
    with pytest.raises(ValueError, match="different orders"):  # "_" sorts after a digit, and "." before
        dice_per_sample(sorted(preds), sorted(target))
    folds = [save(f"fold_{3 - k}/{path.name}", np.load(path)) for k, path in enumerate(preds)]
    assert dice_per_sample(folds, target).tolist() == pytest.approx(list(DICE.values()))


@pytest.mark.parametrize("sides", [("p", "t"), ("p/case_{case}_pred.npy", "t/case_{case}.png")])
def test_rows_and_files_that_lack_each_other(sides):
    preds, target = write()
    save("t/case_77.png", bar(0))
    report = evaluate_segmentation(*sides, table(None, (*NUMBERS, 9)))
    assert len(report.cases) == 4 and any("have no file" in note for note in report.warnings)
    with pytest.raises(ValueError, match="no row in groups: 'case_11_pred.npy'"):
        by_case(*sides, table(None, (1, 10, 2, 9)))
    with pytest.raises(TypeError, match="set_index"):
        by_case(*sides, list("abcd"))
    preds[1].unlink()
    with pytest.raises(ValueError, match="preds has no file for 1 target of cases in groups: 10"):
        by_case(*sides, table(None))
    target[0].unlink()
    with pytest.raises(ValueError, match="target has no file for 1 prediction: 1"):
        by_case(*sides, table(None))


def test_mistakes_in_a_template():
    write("p/{0:02d}.npy", "t/{0:02d}.npy")
    assert by_case("p/{case:02d}.npy", "t", table(None, (1, 2))) == {1: DICE[1], 2: DICE[2]}
    for template, groups, cause in (
        ("{}/{{case}}.npy", table(None), r"no row in groups: '01.npy', '02.npy'.*\{case:03d\}"),
        ("{}/{{case:03d}}.npy", table(None), "no file that exists"),
        ("{}/{{case:02d}}.npy", table(), "needs an index of integers"),
        ("{}/{{id}}.npy", table(None), "neither a folder nor a template"),
        ("{}/{{case}}/{{class}}.npy", table(None), "needs class_names"),
        ("{}/{{case:02d}}.npy", table(None, (1, 1)), "repeats 1"),
    ):
        with pytest.raises((ValueError, FileNotFoundError), match=cause):
            by_case(template.format("p"), template.format("t"), groups)


def test_folders_with_no_table_pair_equal_names():
    write("p/{0}.npy", "t/{0}.png")
    assert dice_per_sample("p", "t").tolist() == pytest.approx([DICE[k] for k in (1, 10, 11, 2)])


@pytest.mark.parametrize("spleen", [35, 12])  # apart from the liver, or over it
def test_a_file_for_each_organ(spleen):
    organs = {"liver": (1, 5), "spleen": (spleen, 2), "gall_bladder": None}
    for case in ("s01", "s02"):
        for organ, place in organs.items():
            guess, truth = (bar(sum(place)), bar(place[0])) if place else (bar(0) * 0,) * 2
            save(f"p/{case}/{organ}.nii.gz", guess * 255), save(f"t/{case}/{organ}.nii.gz", truth)
            save(f"scores/{case}/{organ}.nii.gz", guess.astype(np.float32) * 0.8 + 0.1)
        save(f"maps/{case}.nii.gz", np.where(bar(spleen), 2, bar(1)).astype(np.uint8))
    sex, names = pd.Series(["F", "M"], ["s02", "s01"]), list(organs)
    preds, target, scores = (f"{side}/{{case}}/{{class}}.nii.gz" for side in ("p", "t", "scores"))

    def first_case(*sides, **options):
        cases = evaluate_segmentation(*sides, sex, measures=["dice", "hd95"], **options).cases
        assert cases["case"].unique().tolist() == ["s02", "s01"]
        return cases.set_index("class").iloc[:3].loc[names, ["dice", "hd95"]].to_numpy()

    expected = [[0.75, 5], [0.9, 2], [np.nan, np.nan]]
    for class_names in (
        names,
        ["background", *names[::-1]],
        [*names, "background"],
        dict(zip((5, 1, 300), names, strict=True)),
    ):
        np.testing.assert_allclose(first_case(preds, target, class_names=class_names), expected)
    np.testing.assert_allclose(first_case(scores, target, class_names=names, multilabel=True), expected)
    np.testing.assert_allclose(first_case(preds, "maps", class_names=names)[1:], expected[1:])
    with pytest.raises(ValueError, match=r"liver\.nii\.gz holds more.*multilabel=True"):
        first_case(scores, target, class_names=names)
    Path("p/s01/spleen.nii.gz").unlink()
    with pytest.raises(FileNotFoundError, match=r"s01/spleen\.nii\.gz"):
        first_case(preds, target, class_names=names)


@pytest.mark.parametrize("names", list(permutations(["liver", "tumour", "void"])))
def test_organs_that_overlap_in_any_order(names):
    """The true liver has the columns 0 to 19, its tumour 10 to 29 and the void 15 to 34."""
    for side, starts in (("p", (5, 30, 0)), ("t", (0, 10, 15))):
        for name, start in zip(["liver", "tumour", "void"], starts, strict=True):
            save(f"{side}/s01/{name}.npy", bar(start))

    def dice(**options):
        data = "p/{case}/{class}.npy", "t/{case}/{class}.npy", pd.Series(["F"], ["s01"])
        return evaluate_segmentation(*data, class_names=list(names), **options).cases.set_index("class")["dice"]

    assert dice().to_dict() == pytest.approx({"liver": 0.75, "tumour": 0, "void": 0.25})
    save("p/s01/tumour.npy", bar(12))
    found = dice(ignore_index=names.index("void") + 1)
    assert found.to_dict() == pytest.approx({"liver": 2 * 10 / (10 + 15), "tumour": 2 * 3 / (3 + 5)})


@pytest.mark.parametrize("multilabel", [False, True])
def test_an_empty_organ_with_no_header_keeps_the_others_aligned(multilabel):
    for side, flip in (("p", -1), ("t", 1)):
        Path(side).mkdir()
        spleen = nibabel.Nifti1Image(bar(3)[..., None], np.eye(4)).as_reoriented([[0, 1], [1, flip], [2, 1]])
        nibabel.save(spleen, f"{side}/s01_spleen.nii")
        nibabel.save(nibabel.Nifti1Image(bar(0)[..., None] * 0, None), f"{side}/s01_liver.nii")
    data = "p/{case}_{class}.nii", "t/{case}_{class}.nii", pd.Series(["F"], ["s01"])
    report = evaluate_segmentation(*data, class_names=["liver", "spleen"], multilabel=multilabel)
    assert report.cases.set_index("class")["dice"]["spleen"] == 1


def test_a_picture_for_each_class_may_have_a_last_axis_of_one(tmp_path):
    for organ, rows in (("liver", slice(0, 4)), ("spleen", slice(4, 8))):
        for side, columns in (("p", 2), ("t", 6)):
            mask = np.zeros((8, 9, 1), np.uint8)
            mask[rows, :columns] = 1
            np.save(tmp_path / f"{side}_s01_{organ}.npy", mask)
    masks = (f"{tmp_path}/{side}_{{case}}_{{class}}.npy" for side in "pt")
    report = evaluate_segmentation(*masks, pd.Series(["F"], ["s01"]), class_names=["liver", "spleen"], spatial_dims=2)
    assert report.by_class["mean_dice"].tolist() == [0.5, 0.5]  # 2 * 8 / (8 + 24)
