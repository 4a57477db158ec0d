"""The callback with real loggers, remote and broken folders, and LightningCLI."""

import json
import warnings
from pathlib import Path

import fsspec
import lightning
import pandas as pd
import pytest
from lightning.pytorch.cli import LightningCLI
from lightning.pytorch.loggers import CSVLogger, MLFlowLogger, TensorBoardLogger, WandbLogger
from replay import QUIET, Module, arguments, expected_auc_gap, loader, samples
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from torchfair import ClassificationFairness, FairnessCallback, FairnessReport, FairnessWarning

SITES = ["<40", ">=40", "Asian/Pacific", "../<script>"]


class Awkward(Module):
    def training_step(self, batch, batch_idx):
        return self.layer(batch["preds"][:, None]).sum()

    def validation_step(self, batch, batch_idx):
        return arguments(batch) | {"groups": {"sex": batch["sex"], "../site": [SITES[i % 4] for i in batch["id"]]}}

    test_step = validation_step


def trainer(folder, logger, callback=None, **options):
    callbacks = [callback or FairnessCallback(ClassificationFairness(intersectional=True), log_all=True)]
    options = QUIET | {"max_epochs": 2, "enable_checkpointing": False} | options
    return lightning.Trainer(default_root_dir=folder, logger=logger, callbacks=callbacks, **options)


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    settings = {
        "WANDB_MODE": "offline",
        "WANDB_ERROR_REPORTING": "false",
        "WANDB_SILENT": "true",
        "WANDB_CONSOLE": "off",
    }
    settings |= {f"WANDB_{kind}_DIR": str(tmp_path / "wandb_home") for kind in ("CACHE", "CONFIG", "DATA")}
    for name, value in (settings | {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_ALLOW_FILE_STORE": "true"}).items():
        monkeypatch.setenv(name, value)


@pytest.mark.filterwarnings("ignore:test_fairness. The threshold was chosen on the test data")
def test_four_loggers_at_once(tmp_path):
    import wandb

    csv, board = CSVLogger(tmp_path / "csv"), TensorBoardLogger(tmp_path / "board")
    mlflow, weights = MLFlowLogger(save_dir=str(tmp_path / "mlruns")), WandbLogger(save_dir=tmp_path, offline=True)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "MLFlow only allows")
            trainer(tmp_path, [csv, board, mlflow, weights]).test(Awkward(), loader(200, batch_size=50), verbose=False)
        in_wandb = dict(weights.experiment.summary)
    finally:
        wandb.finish()
        wandb.teardown()

    events = EventAccumulator(board.log_dir).Reload()
    for scalars in (
        pd.read_csv(Path(csv.log_dir, "metrics.csv")).iloc[0].to_dict(),
        {tag: events.Scalars(tag)[0].value for tag in events.Tags()["scalars"]},
        mlflow.experiment.get_run(mlflow.run_id).data.metrics,
        in_wandb,
    ):
        assert scalars["test_fairness/sex/auc_gap"] == pytest.approx(expected_auc_gap(samples(200)))
        sizes = [value for key, value in scalars.items() if key.endswith("/n") and key.count("/") == 3]
        assert (len(sizes), sum(sizes)) == (2 + 4 + 8, 3 * 200)

    assert events.Tags()["tensors"] == ["test_fairness/report/text_summary"]
    assert "test_fairness/sex/groups" in events.Tags()["images"]
    stored = {path.name for path in (tmp_path / "mlruns").rglob("artifacts/test_fairness/**/*.*")}
    assert {"report.json", "report.html", "groups.png"} <= stored
    (table,) = tmp_path.glob("wandb/offline-*/files/media/table/test_fairness/by_group*")
    assert {row[1] for row in json.loads(table.read_text())["data"]} >= set(SITES)
    assert len(list(tmp_path.glob("wandb/offline-*/files/media/images/**/*.png"))) == 3
    assert sorted(path.suffix for path in Path(csv.log_dir, "fairness").iterdir()) == [".html", ".json"]


def test_a_summary_and_a_page_after_validate_test_and_fit_only(tmp_path, capsys):
    run = trainer(tmp_path, False)
    run.fit(Awkward(), loader(), loader(200, batch_size=50))
    run.validate(run.lightning_module, loader(100, batch_size=50), verbose=False)
    run.test(run.lightning_module, loader(120, batch_size=50), verbose=False)
    printed = capsys.readouterr().out
    blocks = [block.splitlines() for block in printed.strip().split("\n\n")]
    assert [lines[1].split()[0] for lines in blocks] == ["200", "100", "120"]
    # A title, a line for all samples, one for each attribute and their combination, and the path.
    assert [len(lines) for lines in blocks] == [6] * 3
    assert "\n".join(blocks[2][1:-1]) in run.callbacks[0].report.explain()
    pages = sorted(tmp_path.glob("fairness/*.html"))
    assert [page.stem for page in pages] == ["test_epoch=2_step=22", "val_epoch=1_step=22", "val_epoch=2_step=22"]
    assert {lines[-1] for lines in blocks} == {f"Full report: {page}" for page in pages}
    assert "<script>" not in pages[0].read_text()


def test_the_closing_json_gives_the_verdicts_that_were_shown(tmp_path, capsys):
    class Biased(Awkward):
        def validation_step(self, batch, batch_idx):
            is_odd = batch["id"] % 2
            return {"preds": is_odd | (batch["id"] % 3 == 0), "target": None, "groups": {"odd": is_odd}}

    trainer(tmp_path, False).fit(Biased(), loader(), loader(200, batch_size=50))
    first, last = map(FairnessReport.from_json, sorted(tmp_path.glob("fairness/*.json")))
    assert set(first.verdicts()["verdict"]) == {"inconclusive"}
    (page,), printed = tmp_path.glob("fairness/*.html"), capsys.readouterr().out
    for shown in (page.read_text(), last.explain()):
        assert "0 of 2 checks pass; 2 outside." in shown
    (line,) = (line for line in printed.splitlines() if line.startswith("odd:"))
    assert "more than chance" in line and line in last.explain()
    assert last.to_html() == page.read_text()


def test_no_name_costs_mlflow_s_file_store_a_key(tmp_path):
    class Clashing(Module):
        def validation_step(self, batch, batch_idx):
            names = [["n", "AUC_gap", "class", "n_groups"][i % 4] for i in batch["id"]]
            preds, target = (batch[name].reshape(-1, 1).repeat(1, 2) for name in ("preds", "target"))
            return {"preds": preds, "target": target, "groups": {"smoker": names, "Smoker": names}}

    metric = ClassificationFairness(metrics=["auc_gap"], num_labels=2, class_names=["n", "auc"], average=None)
    logger = MLFlowLogger(save_dir=str(tmp_path / "mlruns"))
    run = trainer(tmp_path, logger, FairnessCallback(metric, html=False, verbose=False, log_all=True))
    (logged,) = run.validate(Clashing(), loader(200, batch_size=50), verbose=False)
    stored = logger.experiment.get_run(logger.run_id).data.metrics
    assert stored.keys() == {*logged, "epoch"} and len({key.lower() for key in stored}) == len(stored)
    assert (stored["val_fairness/smoker/n"], stored["val_fairness/smoker/n.v2/n"]) == (200, 50)
    assert stored["val_fairness/smoker/auc_gap"] == pytest.approx(stored["val_fairness/Smoker.v2/auc_gap"])


def test_a_remote_log_dir(tmp_path):
    trainer(tmp_path, CSVLogger("memory://runs", version=0)).validate(Awkward(), loader(200), verbose=False)
    files = fsspec.filesystem("memory").ls("runs/lightning_logs/version_0/fairness", detail=False)
    assert sorted(name.rpartition(".")[2] for name in files) == ["html", "json"]
    assert not list(tmp_path.iterdir())


def test_an_unwritable_folder_and_a_failing_logger_cost_a_warning_each(tmp_path):
    class Failing(TensorBoardLogger):
        def log_metrics(self, metrics, step=None):
            raise ConnectionError("the server is down")

    (tmp_path / "a file").touch()
    callback, failing, csv = (
        FairnessCallback(dirpath=tmp_path / "a file" / "below"),
        Failing(tmp_path),
        CSVLogger(tmp_path),
    )
    run = trainer(tmp_path, [failing, csv], callback)
    with pytest.warns(FairnessWarning) as caught:
        run.fit(Awkward(), loader(), loader(200, batch_size=50))
    messages = [str(warning.message) for warning in caught if warning.category is FairnessWarning]
    assert len(messages) == 2 and "the server is down" in messages[0] and "Could not write" in messages[1]
    assert run.current_epoch == 2 and callback.report.overall["n"] == 200
    assert len(pd.read_csv(Path(csv.log_dir, "metrics.csv"))) == 2


def test_lightning_cli(tmp_path, monkeypatch):
    (tmp_path / "config.yaml").write_text(
        """
trainer:
  accelerator: cpu
  callbacks:
    - class_path: torchfair.FairnessCallback
      init_args:
        dirpath: reports
        metric:
          class_path: torchfair.ClassificationFairness
          init_args:
            intersectional: true
            metrics: [auc_gap, disparate_impact]
            threshold: 0.4
            bins: {age: [40, 60]}
            group_names: {sex: [M, F]}
            privileged: {sex: M}
"""
    )
    monkeypatch.setattr("sys.argv", ["train.py", "--config", "config.yaml"])
    cli = LightningCLI(Module, run=False)
    cli.trainer.validate(cli.model, loader(200), verbose=False)
    report = json.loads(next(tmp_path.glob("reports/*.json")).read_text())
    assert [row["group"] for row in report["by_group"]][:6] == ["M", "F", "<40", "40-60", ">=60", "M & <40"]
    assert report["metadata"]["threshold"] == 0.4
    assert "torchfair.ClassificationFairness" in next(tmp_path.glob("lightning_logs/*/config.yaml")).read_text()
