"""The states that each release saved keep their values. Each was made by `metric.update(**data)` of its case."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import torch
from scipy.special import expit, ndtri, softmax
from sklearn.metrics import recall_score, roc_auc_score

import torchfair


def spread(n, step):
    """Evenly over (0, 1), and the same in every version of NumPy."""
    return (np.arange(1, n + 1) * step + 0.25) % 1


def drawn(n):
    classes = (3 * spread(n, 2**0.5)).astype(int)
    noise = np.column_stack([ndtri(spread(n, step)) for step in (3**0.5, 5**0.5, 7**0.5)])
    return (2 * noise + 2 * np.eye(3)[classes] - 1).astype(np.float32), classes, np.arange(n) % 2


class Case(NamedTuple):
    metric: str
    options: dict
    data: dict
    by_group: list  # of the metric's statistic, from scikit-learn or by hand
    versions: tuple = (1, 2)


def each_group(statistic, groups, *columns, **named):
    members = [groups == code for code in range(2)]
    return [
        statistic(*(column[rows] for column in columns), **{name: each[rows] for name, each in named.items()})
        for rows in members
    ]


def classifier_cases(n, declared):
    matrix, classes, groups = drawn(n)
    logits, labels, one_hot = matrix[:, 0], (classes == 0).astype(int), np.eye(3, dtype=int)[classes]
    names = np.array(["ill", "well"])[1 - labels].tolist()

    def rate(preds, target, decisions, truth=labels, versions=(1, 2), **options):
        average = None if truth.ndim == 2 else "binary"
        expected = each_group(lambda *pair: recall_score(*pair, average=average), groups, truth, decisions)
        data = {"preds": preds, "target": target, "groups": groups}
        return Case("EqualOpportunityDifference", {"threshold": 0.6, **declared, **options}, data, expected, versions)

    above, softmaxed, small = expit(logits) > 0.6, softmax(matrix, 1), logits / 200
    return {
        "probabilities": rate(expit(logits), labels, above),
        "logits": rate(logits, labels, above),
        "declared logits": rate(logits, labels, above, score_type="logit"),
        "small logits": rate(small, labels, small > 0, threshold=0.5),
        "whole logits": rate(logits.round(), labels, expit(logits.round()) > 0.6),
        "positive logits": rate(np.abs(logits), labels, expit(np.abs(logits)) > 0.6, versions=(1,)),
        "raw": rate(10 * logits, labels, 10 * logits > 3, versions=(2,), score_type="raw", threshold=3),
        "decisions": rate(above, labels, above),
        "named labels": rate(logits, names, above, pos_label="ill"),
        "two columns": rate(matrix[:, 1::-1].copy(), labels, softmax(matrix[:, :2], 1)[:, 0] > 0.6),
        "labels": rate(matrix, one_hot, expit(matrix) > 0.6, one_hot, num_labels=3),
        "class logits": rate(matrix, classes, softmaxed > 0.6, one_hot, num_classes=3),
        "positive class logits": rate(matrix + 20, classes, softmaxed > 0.6, one_hot, num_classes=3),
        "class probabilities": rate(softmaxed, classes, softmaxed > 0.6, one_hot, num_classes=3),
    }


def other_cases():
    matrix, classes, groups = drawn(30)
    logits, labels, weight = matrix[:, 0], (classes == 0).astype(int), 1 + np.arange(30) % 3 / 2
    data, aucs = (
        {"preds": logits, "target": labels, "groups": groups},
        each_group(roc_auc_score, groups, labels, logits),
    )
    binned, weighted = (
        {"num_groups": 2, "score_bins": 4096},
        each_group(roc_auc_score, groups, labels, logits, sample_weight=weight),
    )
    twice = {name: np.tile(column, 2) for name, column in (data | {"sample_ids": np.arange(30)}).items()}
    predicted = {"preds": matrix.argmax(1), "target": classes, "groups": groups}
    recalls = each_group(lambda *pair: recall_score(*pair, average=None), groups, classes, matrix.argmax(1))
    errors = each_group(np.mean, groups, np.abs(logits - matrix[:, 1]))
    return {
        "ranks": Case("AUCGap", {}, data, aucs),
        "binned logits": Case("AUCGap", binned, data, aucs),
        "binned probabilities": Case("AUCGap", binned, data | {"preds": expit(logits)}, aucs),
        "weights": Case("AUCGap", {}, data | {"sample_weight": weight}, weighted),
        "sample_ids": Case("AUCGap", {}, twice, aucs),
        "subject_ids": Case("AUCGap", {}, data | {"subject_ids": [f"p{i // 4}" for i in range(30)]}, aucs),
        "no labels": Case(
            "DisparateImpact", {"num_groups": 2}, data | {"target": None}, each_group(np.mean, groups, logits > 0)
        ),
        "predicted classes": Case("EqualOpportunityDifference", {"num_classes": 3}, predicted, recalls),
        "report": Case("ClassificationFairness", {}, data, aucs),
        "score": Case("ScoreGap", {}, {"values": logits, "groups": groups}, each_group(np.mean, groups, logits)),
        "scores": Case(
            "ScoreFairness", {}, {"scores": {"error": np.abs(logits - matrix[:, 1])}, "groups": groups}, errors, (2,)
        ),
        "regression": Case("RegressionFairness", {}, data | {"target": matrix[:, 1]}, errors, (2,)),
    }


CASES = {
    **{f"rows of {name}": case for name, case in classifier_cases(30, {}).items()},
    **{f"counts of {name}": case for name, case in classifier_cases(2000, {"num_groups": 2}).items()},
    **other_cases(),
}
REPORTED = {"ClassificationFairness": "auc", "ScoreFairness": "mean_error", "RegressionFairness": "mae"}


def loaded(version, name, metric, kind="samples"):
    stored = json.loads((Path(__file__).parents[1] / "formats" / f"state_{version}_{kind}.json").read_text())[name]
    metric.load_state_dict(
        {key: torch.tensor(values, dtype=getattr(torch, dtype)) for key, (dtype, values) in stored.items()}
    )
    return metric


def by_group(metric):
    if type(metric).__name__ in REPORTED:
        return metric.report().by_group[REPORTED[type(metric).__name__]].to_numpy()
    return torch.stack(list(metric.by_group().values())).numpy()


@pytest.mark.parametrize(("version", "name"), [(each, name) for name, case in CASES.items() for each in case.versions])
def test_a_saved_state_keeps_its_value_and_takes_more_samples(version, name):
    case = CASES[name]
    metric = loaded(version, name, getattr(torchfair, case.metric)(**case.options))
    assert by_group(metric) == pytest.approx(np.array(case.by_group), abs=1e-6)
    metric.update(**case.data)
    metric.persistent(True)
    again = getattr(torchfair, case.metric)(**case.options)
    again.load_state_dict(metric.state_dict())
    assert by_group(again) == pytest.approx(np.array(case.by_group), abs=1e-6)


@pytest.mark.parametrize("name", ["scores", "classes"])
def test_whole_numbers_beside_pos_label_keep_the_reading_of_their_release(name):
    preds = {"scores": [-3.0, 5, -4, 2, 6, -1, 7, 1], "classes": [2.0, 1, 3, 2, 2, 1, 1, 1]}[name]
    metric = torchfair.EqualOpportunityDifference(pos_label=2, threshold=0.5)
    # Saved after update(preds, [2, 2, 2, 2, 2, 2, 2, 1], [0, 0, 0, 0, 1, 1, 1, 1]).
    found = np.array(preds) > 0 if name == "scores" else np.array(preds) == 2
    assert by_group(loaded(2, name, metric, "whole_numbers")) == pytest.approx([found[:4].mean(), found[4:7].mean()])


@pytest.mark.parametrize("version", [1, 2])
def test_counts_of_each_class_against_the_rest_cannot_give_the_top_class(version):
    case = CASES["counts of class logits"]
    metric = loaded(version, "counts of class logits", torchfair.AccuracyGap(**case.options))
    metric.update(**case.data)
    with pytest.warns(torchfair.FairnessWarning, match="did not count the top class"):
        assert metric.compute().isnan()
