"""The callback carries validation's threshold to a test. Expected decisions are worked out here, by brute force."""

import json

import lightning.pytorch as pl
import pytest
import torch
from lightning.pytorch.callbacks import EMAWeightAveraging, ModelCheckpoint
from lightning.pytorch.cli import LightningCLI
from replay import QUIET
from shifting import Shifting, best_f1_cut, cohort, counts, loader
from support import ROOT, run_python

from torchfair import ClassificationFairness, FairnessCallback, FairnessReport, FairnessWarning

VAL, TEST = cohort(120, seed=1), cohort(160, seed=2, offset=0.8)
CUT = best_f1_cut(VAL["x"], VAL["y"])
EXPECTED = counts(TEST["x"] > CUT, TEST["y"])


def callback(name="fairness", extract=None, **options):
    metric = ClassificationFairness(**{"metrics": ["equalized_odds_difference", "auc_gap"]} | options)
    return FairnessCallback(metric, extract, name=name, html=False, verbose=False)


@pytest.fixture
def trainer(tmp_path):
    def make(*callbacks, **options):
        saves = any(isinstance(each, ModelCheckpoint) for each in callbacks)
        options = QUIET | {"logger": False, "enable_checkpointing": saves, "max_epochs": 3} | options
        return pl.Trainer(default_root_dir=tmp_path, callbacks=list(callbacks), **options)

    return make


def found(report):
    return report.overall["tp"], report.overall["fp"]


def validate_then_test(run, val=VAL, test=TEST):
    model = Shifting()
    run.validate(model, loader(val), verbose=False)
    return run.test(model, loader(test), verbose=False)


def fit(trainer, fairness, **options):
    """The best epoch is the second of three."""
    best = ModelCheckpoint(monitor="distance", **options)
    run = trainer(best, fairness)
    run.fit(Shifting(), loader(VAL, 120), loader(VAL))
    return run, best.best_model_path


def test_the_test_s_own_cut_would_differ():
    assert counts(TEST["x"] > best_f1_cut(TEST["x"], TEST["y"]), TEST["y"]) != EXPECTED


def test_the_best_checkpoint_holds_the_cut_of_its_own_epoch(trainer, tmp_path):
    last = callback()
    run, path = fit(trainer, last)
    assert run.callback_metrics["val_fairness/threshold"] == pytest.approx(torch.sigmoid(CUT + 3 * 0.25))
    torch.load(path, weights_only=True)
    for fairness in (callback(), last):
        (logged,) = trainer(fairness).test(Shifting(), loader(TEST), ckpt_path=path, verbose=False)
        assert found(fairness.report) == EXPECTED
        assert logged["test_fairness/threshold"] == pytest.approx(torch.sigmoid(CUT + 2 * 0.25))
    report = FairnessReport.from_json(next(tmp_path.glob("fairness/test*.json")))
    assert report.metadata["threshold_rule"] is None
    assert "(best F1), which was chosen on the validation data in epoch 1 (step 2)." in str(report)


def test_weights_that_come_back_without_their_cut_are_recognised(trainer):
    fairness = callback()
    run, path = fit(trainer, fairness, save_weights_only=True)
    run.test(dataloaders=loader(TEST), ckpt_path="best", verbose=False)
    assert found(fairness.report) == EXPECTED
    trainer(fairness).test(Shifting.load_from_checkpoint(path), loader(TEST), verbose=False)
    assert found(fairness.report) == EXPECTED and fairness.report.metadata["threshold_origin"]["epoch"] == 1


def test_with_no_cut_the_report_and_a_warning_say_so(trainer, tmp_path):
    used = callback()
    _, path = fit(trainer, used)
    older = torch.load(path)
    del older["torchfair_thresholds"]
    older["state_dict"]["shift"] += 0.125
    torch.save(older, tmp_path / "older.ckpt")
    for fairness, model, ckpt_path in (
        (callback(), Shifting.load_from_checkpoint(path), None),
        (callback(threshold="youden"), Shifting(), path),
        (callback(name="other"), Shifting(), path),
        (used, Shifting(), tmp_path / "older.ckpt"),
    ):
        with pytest.warns(FairnessWarning, match="chosen on the test data.*trainer.validate"):
            trainer(fairness).test(model, loader(TEST), ckpt_path=ckpt_path, verbose=False)
        assert "chosen on these same data" in str(fairness.report)


def test_a_number_is_used_as_it_is_given(trainer):
    _, path = fit(trainer, callback())
    fairness = callback(threshold_logit=1.5)
    (logged,) = trainer(fairness).test(Shifting(), loader(TEST), ckpt_path=path, verbose=False)
    assert found(fairness.report) == counts(TEST["x"] + 0.5 > 1.5, TEST["y"])
    assert logged["test_fairness/threshold"] == pytest.approx(0.8175745)


def test_a_cut_from_other_weights_is_named(trainer, tmp_path):
    fairness = callback()
    run = trainer(fairness, check_val_every_n_epoch=2)
    run.fit(Shifting(), loader(VAL, 120), loader(VAL))
    run.save_checkpoint(tmp_path / "last.ckpt")
    for each, model, path in ((fairness, run.lightning_module, None), (callback(), Shifting(), tmp_path / "last.ckpt")):
        with pytest.warns(FairnessWarning, match=r"in epoch 1 \(step 2\), with other weights"):
            trainer(each).test(model, loader(TEST), ckpt_path=path, verbose=False)
        assert found(each.report) == counts(TEST["x"] + 0.25 > CUT, TEST["y"])
        assert "with other weights" in str(each.report)


@pytest.mark.parametrize("order", [1, -1])
def test_averaged_weights_keep_their_cut(trainer, order):
    fairness, saver = callback(), ModelCheckpoint()
    run = trainer(*[fairness, EMAWeightAveraging(decay=0.5)][::order], saver)
    run.fit(Shifting(), loader(VAL, 120), loader(VAL))
    for each, path in ((fairness, None), (callback(), saver.best_model_path)):
        trainer(each).test(run.lightning_module, loader(TEST), ckpt_path=path, verbose=False)
        assert found(each.report) == EXPECTED


@pytest.mark.parametrize(
    ("scale", "options"),
    [
        (lambda x: x, {"threshold": "youden"}),
        (lambda x: 60 * x, {"threshold": {"specificity": 0.95}}),  # no probability can hold this cut
        (torch.sigmoid, {"threshold": {"sensitivity": 0.9}}),
        (lambda x: 100 * x.sigmoid(), {"threshold": {"selection_rate": 0.2}}),
        (lambda x: (2 * x).round().long() + 20, {"score_type": "raw"}),
        (lambda x: x, {"score_bins": 8, "group_names": ["F", "M"]}),
        (torch.sigmoid, {"score_bins": 8, "group_names": ["F", "M"]}),
    ],
)
def test_every_scale_and_rule_gives_the_same_split(trainer, scale, options):
    fairness, model = callback(**options), Shifting()
    run, (val, test) = trainer(fairness), (each | {"x": scale(each["x"])} for each in (VAL, TEST))
    run.validate(model, loader(val), verbose=False)
    validated = fairness.report
    run.test(model, [loader(val), loader(test)], verbose=False)
    assert fairness.reports[0].by_group[["tp", "fp"]].equals(validated.by_group[["tp", "fp"]])
    cut = validated.metadata["threshold_logit" if validated.metadata["score_type"] == "logit" else "threshold"]
    assert found(fairness.reports[1]) == counts(test["x"] > cut, test["y"])


def test_each_label_has_its_own_cut(trainer):
    def labels(data, third):
        x, y = data["x"], data["y"]
        return data | {"x": torch.stack([x, x - 2, x], 1), "y": torch.stack([y, y, y * third], 1)}

    fairness = callback(num_labels=3, class_names=["a", "b", "never"])
    with pytest.warns(FairnessWarning) as caught:
        (logged,) = validate_then_test(trainer(fairness), labels(VAL, 0), labels(TEST, 1))
    assert "validation data gave no threshold" in " ".join(str(warning.message) for warning in caught)
    totals = fairness.report.by_class.groupby("class")[["tp", "fp"]].sum(min_count=1)
    assert tuple(totals.loc["a"]) == tuple(totals.loc["b"]) == EXPECTED and totals.loc["never"].isna().all()
    assert logged["test_fairness/threshold/b"] == pytest.approx(torch.sigmoid(CUT - 2))


def test_a_test_needs_no_labels(trainer):
    fairness = callback(metrics=None, extract=lambda outputs, batch: outputs | {"target": batch.get("label")})
    validate_then_test(trainer(fairness), VAL | {"label": VAL["y"]})
    assert fairness.report.overall["selection_rate"] == pytest.approx(sum(EXPECTED) / 160)


def test_a_test_whose_logits_are_all_positive(trainer):
    fairness, test = callback(), TEST | {"x": TEST["x"].abs()}
    validate_then_test(trainer(fairness), VAL | {"x": VAL["x"] + 1}, test)
    assert fairness.report.metadata["score_type"] == "logit"
    assert found(fairness.report) == counts(test["x"] > CUT + 1, test["y"])


def test_a_sigmoid_in_one_step_only_is_named(trainer):
    fairness = callback()
    with pytest.warns(FairnessWarning, match="same kind of scores from both steps"):
        validate_then_test(trainer(fairness), VAL, TEST | {"x": TEST["x"].sigmoid()})
    assert fairness.report.by_group["tpr"].isna().all()


def test_a_checkpoint_of_release_0_2_keeps_its_threshold(trainer, tmp_path):
    _, path = fit(trainer, callback())
    saved = torch.load(path)
    for validation in saved["torchfair_thresholds"].values():
        for kept in validation["cuts"]:
            del kept["classes"]
            kept |= {"scores": 120, "in_unit_range": 30}
    torch.save(saved, tmp_path / "older.ckpt")
    fairness = callback()
    trainer(fairness).test(Shifting(), loader(TEST), ckpt_path=tmp_path / "older.ckpt", verbose=False)
    assert found(fairness.report) == EXPECTED


def test_a_few_scores_that_could_be_either_get_no_decisions(trainer):
    few = {"x": torch.tensor([0.9, 0.2, 0.4, 0.6]), "y": torch.tensor([1, 0, 1, 0]), "sex": list("FFMM")}
    fairness = callback()
    with pytest.warns(FairnessWarning, match="read as 'logit' and these as 'probability'.*score_type"):
        validate_then_test(trainer(fairness), VAL, few)
    assert fairness.report.by_group["tpr"].isna().all() and fairness.report.summary.loc["sex", "auc_gap"] == 1


def test_loaders_are_paired_when_there_are_as_many(trainer):
    fairness, model = callback(), Shifting()
    run = trainer(fairness)
    run.validate(model, [loader(VAL), loader(VAL | {"x": VAL["x"] + 1})], verbose=False)
    run.test(model, [loader(TEST), loader(TEST | {"x": TEST["x"] + 1})], verbose=False)
    assert list(map(found, fairness.reports)) == [EXPECTED] * 2
    assert "validation data of dataloader 1." in str(fairness.reports[1])
    run.test(model, [loader(TEST)] * 3, verbose=False)
    assert list(map(found, fairness.reports)) == [EXPECTED] * 3


def test_callbacks_of_one_name_keep_their_own_cuts(trainer):
    def pair():
        def moved(outputs, batch):
            return outputs | {"preds": outputs["preds"] - 2, "groups": {"gender": batch["sex"]}}

        return callback(), callback(extract=moved)

    saver, fresh = ModelCheckpoint(), pair()
    trainer(*pair(), saver, max_epochs=1).fit(Shifting(), loader(VAL, 120), loader(VAL))
    (logged,) = trainer(*fresh).test(Shifting(), loader(TEST), ckpt_path=saver.best_model_path, verbose=False)
    assert [found(each.report) for each in fresh] == [EXPECTED] * 2
    assert logged["test_fairness/threshold_2"] == pytest.approx(torch.sigmoid(CUT + 0.25 - 2))


def test_child_processes_hand_the_cut_on_and_outlive_a_nan(tmp_path):
    output = run_python(ROOT / "tests/programs/threshold_ranks.py", "ddp_fork", tmp_path, cwd=tmp_path)
    assert json.loads((tmp_path / "seen_0.json").read_text()) == [[*EXPECTED, 2, True], [*EXPECTED, 1, True]]
    assert output.count("preds is NaN") == 1


@pytest.mark.parametrize(
    ("typed", "threshold"),
    [
        ("youden", "youden"),
        ("{sensitivity: 0.9}", {"sensitivity": 0.9}),
        ("[{specificity: 0.95}, 0.3]\n            num_labels: 2", [{"specificity": 0.95}, 0.3]),
    ],
)
def test_operating_points_in_yaml(tmp_path, monkeypatch, typed, threshold):
    (tmp_path / "config.yaml").write_text(
        f"""
trainer:
  accelerator: cpu
  callbacks:
    - class_path: torchfair.FairnessCallback
      init_args:
        html: false
        verbose: false
        metric:
          class_path: torchfair.ClassificationFairness
          init_args:
            threshold: {typed}
"""
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["train.py", "--config", "config.yaml"])
    cli = LightningCLI(Shifting, run=False)
    val, test = VAL, TEST
    if isinstance(threshold, list):
        val, test = (each | {key: each[key][:, None].repeat(1, 2) for key in "xy"} for each in (VAL, TEST))
    validate_then_test(cli.trainer, val, test)
    (fairness,) = (each for each in cli.trainer.callbacks if isinstance(each, FairnessCallback))
    assert fairness.report.metadata["threshold_origin"]["rule"] == threshold


@pytest.mark.filterwarnings("ignore:.*Left out of the sensitivity")
@pytest.mark.parametrize("options", [{}, {"score_bins": 4096, "group_names": ["F", "M", "X"]}])
def test_each_group_s_threshold_goes_through_a_checkpoint_and_a_new_group_is_named(trainer, options):
    _, path = fit(trainer, callback(threshold_by="sex", **options))
    torch.load(path, weights_only=True)
    fairness, test = callback(threshold_by="sex", **options), TEST | {"sex": ["X"] * 10 + TEST["sex"][10:]}
    with pytest.warns(FairnessWarning, match="no threshold for 'X' of sex, as the validation data gave none"):
        (logged,) = trainer(fairness).test(Shifting(), loader(test), ckpt_path=path, verbose=False)
    for first, group in enumerate("FM"):
        threshold = logged[f"test_fairness/threshold/{group}"]
        chosen = VAL["x"][first::2] > best_f1_cut(VAL["x"][first::2], VAL["y"][first::2])
        assert torch.equal(torch.sigmoid(VAL["x"][first::2] + 0.5) > threshold + 1e-6, chosen)
        rows = slice(10 + first, None, 2)
        expected = counts(torch.sigmoid(TEST["x"][rows] + 0.5) > threshold, TEST["y"][rows])
        assert tuple(fairness.report.by_group.loc[("sex", group), ["tp", "fp"]]) == expected
    assert "differed by sex, chosen on the validation data in epoch 1" in str(fairness.report.methods())

    pooled = callback(**options)
    with pytest.warns(FairnessWarning, match="chosen on the test data"):
        trainer(pooled).test(Shifting(), loader(TEST), ckpt_path=path, verbose=False)
