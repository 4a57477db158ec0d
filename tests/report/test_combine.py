"""`combine`, against its formula worked by hand."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import ROOT

from torchfair import FairnessReport, combine, evaluate, evaluate_segmentation

pytestmark = pytest.mark.filterwarnings("ignore::torchfair.FairnessWarning")

WOMEN, TESTS = ("sex", "F", "tpr"), ["difference", "low", "high", "p_value"]


def found(hits, sizes=(400, 400), **options):
    """A group's cases, of which the model finds the first `hits`."""
    decisions = np.concatenate([np.arange(n) < each for each, n in zip(hits, sizes, strict=True)])
    sex = np.repeat(["F", "M", "X"][: len(sizes)], sizes)
    return evaluate(decisions, np.ones_like(decisions), {"sex": sex}, metrics=["tpr_gap", "fnr_gap"], **options)


@pytest.fixture(scope="module")
def seeds():
    return [found((hits, 240)) for hits in (180, 200, 190, 170)]


def saved(release):
    return json.loads(gzip.decompress((ROOT / f"tests/formats/reports_{release}.json.gz").read_bytes()))


@pytest.mark.parametrize("confidence", [0.95, 0.8])
def test_the_margin(seeds, confidence):
    rates = np.array([180, 200, 190, 170]) / 400
    tail = (1 - confidence) / 2
    of_the_test = stats.norm.isf(tail) ** 2 * np.mean(rates * (1 - rates) + 0.6 * 0.4) / 400
    margin = np.sqrt(of_the_test + stats.t.isf(tail, 3) ** 2 * rates.var(ddof=1) / 4)
    row = combine(seeds, confidence).loc[WOMEN]
    assert row[["value", "reference_value", "difference"]].tolist() == pytest.approx([0.4625, 0.6, -0.1375])
    assert row[["low", "high"]].tolist() == pytest.approx([-0.1375 - margin, -0.1375 + margin], abs=1e-3)
    assert (row["n_runs"], row["reference"], row["run_std"]) == (4, "M", pytest.approx(rates.std(ddof=1)))


def test_the_p_value_is_where_the_interval_reaches_0_and_mirrored_rows_count_once(seeds):
    table = combine(seeds)
    assert combine(seeds, 1 - table.loc[WOMEN, "p_value"]).loc[WOMEN, "high"] == pytest.approx(0, abs=1e-3)
    assert table["adjusted_p"].tolist() == pytest.approx(table["p_value"].tolist())


@pytest.mark.parametrize(("hits", "sizes"), [((200, 300), (400, 400)), ((10, 320), (10, 400)), ((1, 320), (8, 400))])
def test_copies_of_one_run_are_no_further_evidence(hits, sizes):
    report = found(hits, sizes)
    alone, twenty = report.contrasts().loc[WOMEN, TESTS], combine([report] * 20).loc[WOMEN, TESTS]
    assert twenty[:3].tolist() == pytest.approx(alone[:3].tolist())
    assert np.log(twenty["p_value"]) == pytest.approx(np.log(alone["p_value"]), rel=0.2)


def test_files_dicts_and_any_order_give_the_same_table(seeds, tmp_path):
    paths = [tmp_path / f"{k}.json" for k in range(4)]
    for report, path in zip(seeds, paths, strict=True):
        report.to_json(path)
    mixed = [str(paths[3]), seeds[2].to_json(), seeds[1].to_dict(), seeds[0]]
    for reports in (tmp_path.glob("*.json"), mixed, dict(enumerate(seeds))):
        pd.testing.assert_frame_equal(combine(reports), combine(seeds), check_exact=True)
    pd.testing.assert_frame_equal(combine([seeds[0].to_dict(confidence=0.9), *seeds[1:]]), combine(seeds, 0.9))
    shown = combine([report.to_dict(intervals="shown") for report in seeds])
    assert shown.loc[WOMEN, TESTS].tolist() == combine(seeds).loc[WOMEN, TESTS].tolist()


@pytest.mark.parametrize("name", ["probabilities", "labels", "organs", "regression", "scores", "empty"])
def test_the_json_of_a_release(name):
    old = saved("0.2")[name]
    for by_class, table in ((False, "contrasts"), (True, "class_contrasts")):
        combined, rows = combine([old] * 3, by_class=by_class), old["intervals"][table]["rows"]
        expected = np.array([[row[column] for column in TESTS[:3]] for row in rows], float).reshape(-1, 3)
        np.testing.assert_allclose(combined[TESTS[:3]].to_numpy(float), expected, atol=1e-12)


def test_a_release_that_saved_only_its_findings_tests():
    old = saved("0.2")["confidences"]
    first = next(row for row in old["intervals"]["family"]["rows"] if row["p_value"] is not None)
    row = combine([old] * 2).loc[first["attribute"], first["group"], first["statistic"]]
    assert row[TESTS[:3]].tolist() == pytest.approx([first[column] for column in TESTS[:3]])


def test_a_group_that_some_splits_lack(seeds):
    with_x = [found((180, 240, hits), (400, 400, 10)) for hits in (2, 4)]
    row = combine([*seeds, *with_x]).loc["sex", "X", "tpr"]
    assert row["n_runs"] == 2 and row["value"] == pytest.approx(0.3) and row["low"] < row["difference"]
    row = combine([*seeds, with_x[0]]).loc["sex", "X", "tpr"]
    assert row["reason"] == "only one run has it" and row[["low", "high", "p_value", "adjusted_p"]].isna().all()


def test_bad_input(seeds):
    first = seeds[0]
    for reports, message in [
        (first, "takes a list .* one FairnessReport"),
        ("runs/*.json", "takes a list .* one str"),
        (first.to_dict(), "takes a list .* one dict"),
        ([first], "at least two runs"),
        ([first, first.contrasts()], r"reports\[1\] must be a report"),
        ({"a": first, "b": {"x": 1}}, r"reports\['b'\] cannot be opened.* no schema_version"),
        ([first, evaluate_segmentation(dice=[0.5, 0.6], groups={"sex": ["F", "M"]})], "differ in their task"),
        ([first, evaluate([1, 0], [1, 1], {"site": [0, 1]})], "differ in their attributes"),
        ([first, found((1, 2), privileged="F")], "differ in their privileged"),
        ([first, first.to_dict(intervals=False)], r"reports\[1\] was saved without contrasts"),
        ([first.to_dict(), first.to_dict(confidence=0.9)], r"reports\[1\] .* confidence of 0.95"),
        ([FairnessReport.from_dict(saved("0.1")["probabilities"])] * 2, "saved without contrasts"),
    ]:
        with pytest.raises(ValueError, match=message):
            combine(reports)
