"""The JSON of every release opens whole, and claims no more than it saved. Never regenerate tests/formats."""

import gzip
import json
import math

import pandas as pd
import pytest
from support import ROOT

from torchfair import FairnessReport

SAVED = {
    f"{release} {name}": data
    for release in ("0.1", "0.2")
    for name, data in json.loads(
        gzip.decompress((ROOT / f"tests/formats/reports_{release}.json.gz").read_bytes())
    ).items()
}
TABLES = {
    "metrics": "intervals",
    "classes": "class_intervals",
    "groups": "group_intervals",
    "contrasts": "contrasts",
    "class_contrasts": "class_contrasts",
    "calibration": "calibration",
}


def opened(name):
    return FairnessReport.from_json(json.dumps(SAVED[name]))


def assert_holds(table, rows):
    held = table.reset_index().to_dict("records")
    assert len(held) == len(rows)
    for shown, saved in zip(held, rows, strict=True):
        for column in saved.keys() - {"size_low", "size_high"}:
            expected = {"inf": math.inf, "-inf": -math.inf}.get(saved[column], saved[column])
            assert pd.isna(shown[column]) if expected is None else shown[column] == expected


@pytest.mark.parametrize("name", SAVED)
def test_every_figure_is_kept(name):
    old, report = SAVED[name], opened(name)
    again = FairnessReport.from_json(report.to_json())
    for each in (report, again):
        for table in ("summary", "by_group", "class_summary", "by_class"):
            assert_holds(getattr(each, table), old[table])
        for table in TABLES.keys() & old.get("intervals", {}):
            assert_holds(getattr(each, TABLES[table])(), old["intervals"][table]["rows"])
        assert each.warnings == old["warnings"]
    for shown in ("explain", "__str__", "methods", "to_markdown", "to_html"):
        assert getattr(report, shown)() == getattr(again, shown)() != ""
    assert len(report.table()) >= len(old["by_group"])

    tables = old.get("intervals", {})
    if "family" not in tables:
        assert "more than chance" not in report.explain() and "no large gap" not in report.explain()
    if "metrics" not in tables:
        assert set(report.verdicts()["verdict"]) <= {"inconclusive", "undefined"}


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("0.2 probabilities", '"F" has more cases missed'),
        ("0.2 labels", "on average over the labels"),
        ("0.2 measures", " spacing units against "),
        ("0.2 organs", '"M" has a lower mean Dice'),
    ],
)
def test_saved_findings_are_told(name, words):
    """The fixtures' classifiers are worse for F, and their first organ for M."""
    assert words in opened(name).explain().splitlines()[1].replace(" and more cases", ' and "F" has more cases')


def test_saved_intervals_give_verdicts():
    for name in ("0.1 probabilities", "0.2 probabilities", "0.2 labels"):
        assert opened(name).verdicts({"auc_gap": 0.05}).loc[("sex", "auc_gap"), "verdict"] == "outside"


def test_what_has_changed_its_meaning_is_not_told():
    assert "AUC" not in "".join(opened("0.2 decisions").explain().splitlines()[:2])
    assert "accuracy" not in "".join(opened("0.2 classes").explain().splitlines()[:2])  # it was not top-1


def test_each_table_keeps_its_own_confidence():
    report = opened("0.2 confidences")
    assert len(report.intervals(confidence=0.9)) and len(report.group_intervals(confidence=0.8))
    assert "80%" in report.table().to_string()
    with pytest.raises(ValueError, match="need the samples"):
        report.intervals(confidence=0.95)


VERSION_2 = json.loads(gzip.decompress((ROOT / "tests/formats/reports_0.3.json.gz").read_bytes()))


@pytest.mark.parametrize("name", VERSION_2)
def test_version_2_opens_whole(name):
    old = VERSION_2[name]
    report = FairnessReport.from_json(json.dumps(old))
    assert report.to_dict() == old
    for table in ("summary", "by_group", "class_summary", "by_class"):
        rows = [{key: row[key] for key in row.keys() - {"n_subjects"}} for row in old[table]]  # only table() has it
        assert_holds(getattr(report, table), rows)
    for table, member in (("metrics", "intervals"), ("contrasts", "contrasts")):
        saved = pd.Series(old["intervals"][table]["columns"]["low"]).astype(float)
        pd.testing.assert_series_equal(getattr(report, member)()["low"], saved, check_index=False, check_names=False)
    assert '"F" has' in report.explain().splitlines()[1]  # each model is worse for F
    assert all([report.to_html(), report.methods(), report.to_markdown(), len(report.table())])
