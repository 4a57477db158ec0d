"""`FairnessReport`: its tables, JSON, text, verdicts and explanations."""

import json
import math
import pickle

import fsspec
import pandas as pd
import pytest
import torch
from sklearn.metrics import precision_score, recall_score, roc_auc_score
from support import feed, scored

import torchfair
from torchfair import ClassificationFairness, Disparity, FairnessReport, FairnessWarning, evaluate

PREDS, TARGET, GROUP = scored(300)
SITE = ["?" if index < 3 else None if index < 10 else "ab"[index % 2] for index in range(300)]
GROUPS = {"code": GROUP, "site": SITE}


@pytest.fixture
def report():
    return evaluate(PREDS, TARGET, GROUPS, intersectional=True, min_group_size={"site": 5})


def rates(*groups):
    """Decisions and groups from (name, size, number of positive decisions)."""
    decisions = [int(index < positives) for _, size, positives in groups for index in range(size)]
    return {"preds": decisions, "groups": {"sex": [name for name, size, _ in groups for _ in range(size)]}}


def test_tables(report):
    assert report.task == "classification"
    assert report.summary[["n", "n_groups"]].T.to_dict("list") == {
        "code": [300, 3],
        "site": [293, 2],
        "code & site": [293, 6],
    }
    assert report.by_group.columns.tolist() == [
        "n", "n_positive", "tp", "fp", "fn", "tn", "auc", "accuracy", "bce", "ece",
        "tpr", "fpr", "tnr", "selection_rate", "f1", "precision", "npv", "observed_expected", "skipped",
    ]  # fmt: skip
    known = [site is not None for site in SITE]
    assert report.summary.loc["site", "auc"] == pytest.approx(roc_auc_score(TARGET[known], PREDS[known]))
    assert report.overall["auc"] == pytest.approx(roc_auc_score(TARGET, PREDS))
    assert report.by_group.loc["code", "skipped"].isna().all()
    assert report.metadata["missing"] == {"code": 0, "site": 7, "code & site": 7}
    assert report.metadata["selection_threshold"] == report.metadata["threshold"]


def test_a_small_group_shows_only_its_size(report):
    row = report.by_group.loc[("site", "?")]
    assert row.dropna().to_dict() == {"n": 3, "skipped": "fewer than min_group_size=5 samples"}
    assert report.group_intervals().loc[("site", "?"), ["value", "low", "high"]].isna().all(axis=None)


def test_warnings_name_what_was_left_out(report):
    warnings = "\n".join(report.warnings)
    assert "site: left out 7 samples with a missing value" in warnings
    assert "missing=['?']" in warnings
    assert "Left out of the AUC: '?' (fewer than min_group_size=5 samples)" in warnings


def test_a_group_with_one_label_is_skipped_for_some_statistics_only():
    report = evaluate([0.9, 0.1, 0.8, 0.7], [1, 0, 1, 1], ["a", "a", "b", "b"], threshold=0.75)
    row = report.by_group.loc[("group", "b")]
    assert (row["tpr"], row["skipped"]) == (0.5, "one label only (no auc); no negative labels (no fpr, tnr)")
    assert math.isnan(report.summary.loc["group", "auc_gap"])
    assert any("auc_gap, worst_group_auc, equity_scaled_auc are undefined" in warning for warning in report.warnings)
    with pytest.raises(ValueError, match="auc_gap"):
        evaluate([0.9, 0.1, 0.8, 0.7], [1, 0, 1, 1], ["a", "a", "b", "b"], undefined="raise")


def test_compute_is_the_summary_and_forward_always_has_its_keys():
    metric = ClassificationFairness(intersectional=True, missing="?")
    batch = metric(PREDS, TARGET, GROUPS)
    summary = metric.report().summary.drop(columns=["n", "n_groups"]).stack()
    assert {key: float(value) for key, value in metric.compute().items()} == pytest.approx(
        {"/".join(key): value for key, value in summary.items()}, abs=1e-6
    )
    spoiled = metric(PREDS * torch.nan, TARGET, GROUPS)
    assert list(spoiled) == list(batch)
    assert all(value.isnan() for value in spoiled.values())


def test_no_samples():
    metric = ClassificationFairness()
    report = metric.report()
    assert report.summary.empty and report.by_group.empty and report.verdicts().empty
    assert "auc_gap" in report.summary and "tpr" in report.by_group
    assert "no samples" in str(report) and "no samples" in report.explain()
    with pytest.warns(FairnessWarning, match="no samples"):
        assert metric.compute() == {}


def test_without_labels_only_selection_is_reported():
    report = evaluate(PREDS, groups=GROUP)
    assert report.summary.columns.tolist() == ["n", "n_groups", "statistical_parity_difference", "disparate_impact"]
    assert report.metadata["threshold"] == 0.5
    with pytest.raises(TypeError, match="target is required"):
        evaluate(PREDS, groups=GROUP, metrics=["auc_gap"])


def test_metrics_limits_the_columns_and_takes_disparities():
    def top_score(preds, target):
        return preds.max()

    metrics = ["auc_gap", Disparity("precision", "worst"), Disparity(top_score, "ratio")]
    report = evaluate(PREDS, TARGET, GROUP, metrics=metrics, threshold=0.5)
    assert report.by_group.columns.tolist() == [
        "n",
        "n_positive",
        "tp",
        "fp",
        "fn",
        "tn",
        "auc",
        "precision",
        "top_score",
        "skipped",
    ]
    tops = [float(PREDS[code == GROUP].max()) for code in range(3)]
    precisions = [precision_score(TARGET[code == GROUP], PREDS[code == GROUP] > 0.5) for code in range(3)]
    assert report.summary.iloc[0, 3:].to_dict() == pytest.approx(
        {"worst_group_precision": min(precisions), "top_score_ratio": min(tops) / max(tops)}
    )
    assert "top_score" in report.explain().splitlines()[0]


def test_any_statistic_has_a_gap_and_a_worst_group():
    names = ["npv_gap", "worst_group_sensitivity"]
    report = evaluate(PREDS, TARGET, GROUP, metrics=names, threshold=0.5)
    decisions = [(TARGET[code == GROUP], PREDS[code == GROUP] > 0.5) for code in range(3)]
    npvs = [precision_score(*each, pos_label=0) for each in decisions]
    expected = [max(npvs) - min(npvs), min(recall_score(*each) for each in decisions)]
    assert report.summary.loc["group", names].tolist() == pytest.approx(expected)


@pytest.mark.parametrize(("primary", "message"), [(["dice"], "not among these statistics"), ([], "empty")])
def test_wrong_primary(primary, message):
    with pytest.raises(ValueError, match=message):
        evaluate(PREDS, TARGET, GROUP, primary=primary)


def test_no_answer_depends_on_an_earlier_call():
    def answers(report):
        return report.to_json(), report.explain(), str(report), report.methods(), report.to_html()

    fresh, used = (evaluate(PREDS, TARGET, GROUPS) for _ in range(2))
    for table in (used.intervals, used.group_intervals, used.contrasts, used.calibration):
        table(confidence=0.5)
    used.contrasts(adjust_for="site")
    used.to_dict()["by_group"].clear()
    assert answers(used) == answers(fresh)


def test_it_says_how_it_read_its_input():
    assert "as logits" in evaluate(PREDS.logit(), TARGET, GROUP).explain()
    assert "as probabilities" in evaluate(PREDS, TARGET, GROUP).explain()
    assert evaluate(PREDS, TARGET, GROUP).possible_repeats == 0


def test_decisions_have_no_auc_and_no_warning_about_it():
    report = evaluate(PREDS > 0.5, TARGET, GROUP, undefined="raise")
    assert "AUC" not in report.explain() and "AUC" not in report.table() and report.by_group["auc"].isna().all()


@pytest.mark.parametrize(
    ("metrics", "message"),
    [
        (["dice_gap"], "not a classification metric"),
        ([], "empty"),
        ([Disparity("f1", threshold=0.3)], "Pass 'threshold' to the report"),
        ([Disparity(lambda p, y: 1), Disparity(lambda p, y: 2)], "own name="),
    ],
)
def test_wrong_metrics(metrics, message):
    with pytest.raises(ValueError, match=message):
        ClassificationFairness(metrics=metrics)


class TestJson:
    def test_round_trip(self, report, tmp_path):
        text = report.to_json(tmp_path / "new" / "report[1].json")
        assert [path.name for path in (tmp_path / "new").iterdir()] == ["report[1].json"]
        data = json.loads(text, parse_constant=pytest.fail)
        assert data == report.to_dict() and data["schema_version"] == 2
        for source in (tmp_path / "new" / "report[1].json", text):
            loaded = FairnessReport.from_json(source)
            assert loaded.to_json() == text and str(loaded) == str(report)
            pd.testing.assert_frame_equal(loaded.by_group, report.by_group)
            pd.testing.assert_frame_equal(loaded.summary, report.summary)

    def test_a_remote_path(self, report):
        report.to_json("memory://bucket/report.json")
        assert fsspec.filesystem("memory").ls("bucket", detail=False) == ["/bucket/report.json"]
        assert FairnessReport.from_json("memory://bucket/report.json").to_dict() == report.to_dict()

    def test_a_failed_write_leaves_the_old_file(self, report, tmp_path):
        resource = pytest.importorskip("resource")
        path = tmp_path / "report.json"
        path.write_text("old")
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
        try:
            with pytest.raises(OSError, match="too large"):
                report.to_json(path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]

    def test_infinity_is_strict_json_too(self):
        report = evaluate(PREDS, TARGET, GROUP, threshold=1)
        json.loads(report.to_json(), parse_constant=pytest.fail)
        assert FairnessReport.from_json(report.to_json()).metadata["threshold_logit"] == math.inf

    def test_a_reloaded_report_gives_the_same(self, report):
        loaded = FairnessReport.from_json(report.to_json())
        for table in ("intervals", "group_intervals", "contrasts", "calibration", "verdicts", "table"):
            pd.testing.assert_frame_equal(getattr(loaded, table)(), getattr(report, table)())
        assert (loaded.explain(), loaded.methods()) == (report.explain(), report.methods())

    def test_another_confidence_or_none_is_an_argument(self, report):
        without = FairnessReport.from_json(report.to_json(intervals=False))
        assert without.verdicts()["note"].str.contains("saved without one").all()
        loaded = FairnessReport.from_json(report.to_json(confidence=0.9))
        pd.testing.assert_frame_equal(loaded.intervals(), report.intervals(confidence=0.9))
        assert loaded.explain() == report.explain(confidence=0.9)
        for ask in (without.intervals, lambda: loaded.intervals(confidence=0.95), lambda: loaded.explain(None, 0.95)):
            with pytest.raises(ValueError, match="need the samples"):
                ask()

    def test_what_is_shown_is_enough_for_the_page(self):
        preds, target, groups = (column.reshape(300, 8) for column in scored(2400))
        report = evaluate(preds, target, groups[:, 0], num_labels=8)
        whole, shown = (FairnessReport.from_json(report.to_json(intervals=which)) for which in ("all", "shown"))
        assert shown.to_html() == whole.to_html() and shown.verdicts().equals(report.verdicts())

    def test_a_very_large_report_saves_what_it_shows(self):
        preds, target, _ = scored(4000)
        report = evaluate(preds > 0.5, target, torch.arange(4000) % 900, num_groups=900)
        loaded = FairnessReport.from_json(report.to_json())
        assert loaded.explain() == report.explain() and loaded.table().equals(report.table())
        for table in (loaded.contrasts, loaded.intervals, loaded.group_intervals):
            with pytest.raises(ValueError, match="intervals='all'"):
                table()
        assert FairnessReport.from_json(report.to_json(intervals="all")).contrasts().equals(report.contrasts())

    def test_exports_hold_no_samples(self):
        ids = [f"patient-{index}" for index in range(3000)]
        small, large = (evaluate(*scored(n), sample_ids=ids[:n], subject_ids=ids[:n]) for n in (300, 3000))
        assert "patient" not in large.to_json()
        assert len(large.to_json()) < 1.1 * len(small.to_json())
        assert len(pickle.dumps(large)) < 1.1 * len(pickle.dumps(small))

    @pytest.mark.parametrize(
        ("text", "message"),
        [("[1]", "not a torchfair report"), ('{"schema_version": 99}', "newer torchfair"), ("{oops", "is not JSON")],
    )
    def test_other_files(self, tmp_path, text, message):
        (tmp_path / "other.json").write_text(text)
        with pytest.raises(ValueError, match=message):
            FairnessReport.from_json(tmp_path / "other.json")


def test_print_states_the_cuts_and_keeps_names_as_text():
    report = evaluate([0.9, 0.1, 0.8, 0.3], [1, 0, 1, 0], {"site": ["a\nb", "a\nb", "\x1b[2J", "\x1b[2J"]})
    text = str(report)
    assert "above a probability of 0.55 (best F1)" in text and "chosen on these same data" in text
    assert r"a\nb " in text and "\x1b" not in text + report.explain()
    assert ["auc_gap", "0.000"] in [line.split() for line in text.splitlines()]


def test_compare():
    before, after = (evaluate(**rates(("F", 10, positives), ("M", 10, 8))) for positives in (2, 6))
    table = before.compare(FairnessReport.from_json(after.to_json()))
    assert table.loc[("sex", "disparate_impact")].to_dict() == pytest.approx(
        {"self": 0.25, "other": 0.75, "change": 0.5, "self_worst_group": "F", "other_worst_group": "F"}
    )
    lacking = before.compare(evaluate(PREDS, TARGET, GROUP)).loc[("group", "auc_gap")].isna()
    assert lacking.tolist() == [True, False, True, True, False]
    with pytest.raises(ValueError, match="another classification report"):
        before.compare(torchfair.evaluate_segmentation(dice=[0.5, 0.6], groups=[0, 1]))


def test_a_report_s_intervals_are_the_single_metrics():
    report, metric = evaluate(PREDS, TARGET, GROUP), feed(torchfair.AUCGap(), PREDS, TARGET, GROUP)
    interval = metric.interval()
    row = report.intervals().loc[("group", "auc_gap")]
    assert row[["value", "low", "high", "p_value", "chance"]].tolist() == [
        interval.value, interval.low, interval.high, interval.p_value, interval.chance,
    ]  # fmt: skip
    groups = report.group_intervals().xs("auc", level="statistic")
    assert groups["value"].tolist() == report.by_group["auc"].tolist()
    assert ((groups["low"] < groups["value"]) & (groups["value"] < groups["high"])).all()
