"""Files that a release wrote must open whole in every later one. Never regenerate those in tests/formats."""

import json

import pytest
import torch
from support import ROOT

import torchfair

FORMATS = ROOT / "tests" / "formats"

# What the files were made from. F has decisions 1, 0, 1, 0 and an AUC of 3/4; M has 1, 0, 0, 0 and an AUC of 1.
DATA = [0.9, 0.4, 0.6, 0.1, 0.8, 0.45, 0.3, 0.2], [1, 1, 0, 0] * 2, {"sex": ["F"] * 4 + ["M"] * 4}
MASKS = [[[1, 2]], [[1, 1]]], [[[1, 2]], [[1, 2]]], ["F", "M"]  # Dice 1, and the mean of 2/3 and 0


def metrics():
    return torch.nn.ModuleDict(
        {
            "rows": torchfair.AUCGap(),
            "counts": torchfair.DisparateImpact(group_names=["F", "M"]),
            "masks": torchfair.DiceGap(num_classes=3),
        }
    )


@pytest.mark.parametrize("version", [1, 2])
def test_state(version):
    stored, loaded = json.loads((FORMATS / f"state_{version}.json").read_text()), metrics()
    loaded.load_state_dict(
        {key: torch.tensor(values, dtype=getattr(torch, dtype)) for key, (dtype, values) in stored.items()}
    )
    values = {name: float(metric.compute()) for name, metric in loaded.items()}
    assert values == pytest.approx({"rows": 0.25, "counts": 0.5, "masks": 2 / 3})
    loaded.rows.update(*DATA)
    loaded.counts.update(*DATA)
    loaded.masks.update(*MASKS)
    assert {name: float(metric.compute()) for name, metric in loaded.items()} == pytest.approx(values)


def of_each_task():
    """Metrics, what each was given, and its value or those of its groups."""
    survival = [0.9, 0.5, 0.1, 0.5, 0.9, 0.1], [1, 2, 3] * 2, [1] * 6, ["F"] * 3 + ["M"] * 3  # 3 and 2 pairs of 3
    errors = [1.0, 2.0, 3.0, 6.0], [1.0, 3.0, 1.0, 2.0], ["F", "F", "M", "M"]  # 0 and 1; 2 and 4
    return {
        "rows": (torchfair.AUCGap(), DATA, 0.25),
        "counts": (torchfair.DisparateImpact(group_names=["F", "M"]), DATA, 0.5),
        "masks": (torchfair.DiceGap(num_classes=3), MASKS, 2 / 3),
        "regression": (torchfair.RegressionFairness(), errors, {"mae": [0.5, 3]}),
        "score": (torchfair.ScoreGap(), errors[1:], 0.5),
        "scores": (torchfair.ScoreFairness(), ({"loss": errors[1]}, errors[2]), {"mean_loss": [2, 1.5]}),
        "survival": (torchfair.ConcordanceGap(horizon=2.5), survival, 1 / 3),
    }


@pytest.mark.parametrize("name", of_each_task())
def test_state_3(name):
    metric, _, expected = of_each_task()[name]
    stored = json.loads((FORMATS / "state_3.json").read_text())[name]
    metric.load_state_dict(
        {key: torch.tensor(values, dtype=getattr(torch, dtype)) for key, (dtype, values) in stored.items()}
    )
    if isinstance(expected, dict):
        assert metric.report().by_group[list(expected)].to_dict("list") == expected
    else:
        assert float(metric.compute()) == pytest.approx(expected)


def test_a_synced_state_keeps_its_count_of_repeats():
    """Two ranks each held a padded share of 7 samples, and two more held copies of those."""
    stored, loaded = json.loads((FORMATS / "state_2_synced.json").read_text()), torchfair.ClassificationFairness()
    loaded.load_state_dict(
        {key: torch.tensor(values, dtype=getattr(torch, dtype)) for key, (dtype, values) in stored.items()}
    )
    report = loaded.report()
    assert (report.overall["n"], report.repeats, report.possible_repeats) == (7, 9, 0)


def test_a_state_of_a_later_release_is_refused():
    header = torch.tensor(list(json.dumps({"version": 4}).encode()), dtype=torch.uint8)
    with pytest.raises(ValueError, match="format 4.*newer torchfair"):
        torchfair.AUCGap().load_state_dict({"header": header})


def test_state_with_measures():
    stored, loaded = json.loads((FORMATS / "state_2_measures.json").read_text()), with_measures()
    loaded.load_state_dict(
        {key: torch.tensor(values, dtype=getattr(torch, dtype)) for key, (dtype, values) in stored.items()}
    )
    cases = loaded.report().cases
    assert cases["case"].tolist() == ["a", "a", "b", "b"]
    assert cases["hd95"].tolist() == pytest.approx([0, 0, 0.95 * 3, 2 * 3])  # the last is the diagonal


def with_measures():
    """It was given MASKS with `spacing=3` and `sample_ids=["a", "b"]`."""
    return torchfair.SegmentationFairness(num_classes=3, measures=["dice", "hd95"])


def test_report_with_contrasts():
    report = torchfair.FairnessReport.from_json(FORMATS / "report_1_contrasts.json")
    assert report.contrasts().loc[("sex", "F", "auc"), "difference"] == -0.25
    assert report.table().loc[("sex", "F"), "Cases/n"] == "2/4"
    assert 'not settled. "F" is lowest' in report.explain() and "Holm" in report.methods()


def test_report_version_1():
    report = torchfair.FairnessReport.from_json(FORMATS / "report_1.json")
    assert report.summary.loc["sex", ["auc_gap", "disparate_impact"]].tolist() == [0.25, 0.5]
    assert report.by_group["auc"].tolist() == [0.75, 1]
    assert report.intervals().loc[("sex", "auc_gap"), "value"] == 0.25
    assert report.group_intervals().loc[("sex", "F", "auc"), "value"] == 0.75
    assert 'lower for "F"' in report.explain()
    assert "AUC gap" in report.to_html()
