"""Regression, survival, named scores and organs in the callback."""

import lightning.pytorch as pl
import pandas as pd
import pytest
import torch
from lightning.pytorch.loggers import CSVLogger, TensorBoardLogger
from replay import QUIET
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.utils.data import DataLoader, StackDataset

from torchfair import FairnessCallback, RegressionFairness, ScoreFairness, SegmentationFairness, SurvivalFairness

AGE = torch.arange(40.0, 80.0)
ERROR = torch.tensor([1.0, -3.0, 3.0, -5.0]).repeat(10)  # 1 and 3 for women, -3 and -5 for men


class Returns(pl.LightningModule):
    def validation_step(self, batch, batch_idx):
        return batch | {"groups": {"sex": batch["sex"]}}


def validate(folder, callback, logger=False, **columns):
    run = pl.Trainer(default_root_dir=folder, logger=logger, callbacks=[callback], **QUIET)
    (logged,) = run.validate(Returns(), DataLoader(StackDataset(sex=["F", "M"] * 20, **columns), 16), verbose=False)
    return logged


@pytest.mark.parametrize(
    ("metric", "columns", "key", "value"),
    [
        (RegressionFairness(), {"preds": AGE + ERROR, "target": AGE}, "sex/bias_gap", 6),
        (
            SurvivalFairness(horizon=70),
            {"risk": AGE * ERROR.sign().neg(), "time": AGE, "event": AGE > 0},  # for men, the wrong way round
            "sex/concordance_gap",
            1,
        ),
        (
            ScoreFairness(higher_is_better={"error": False}),
            {"scores": StackDataset(error=ERROR.abs(), age=AGE)},
            "sex/worst_group_error",
            4,
        ),
    ],
)
def test_page_table_and_loggers(tmp_path, capsys, metric, columns, key, value):
    csv, board = CSVLogger(tmp_path), TensorBoardLogger(tmp_path, "board")
    logged = validate(tmp_path, FairnessCallback(metric), [csv, board], **columns)
    assert logged[f"val_fairness/{key}"] == value and "val_fairness/threshold" not in logged
    assert pd.read_csv(f"{csv.log_dir}/metrics.csv")[f"val_fairness/{key}"].tolist() == [value]
    assert EventAccumulator(board.log_dir).Reload().Tags()["images"] == ["val_fairness/sex/groups"]
    assert '\nsex: "M" has' in capsys.readouterr().out
    (page,) = tmp_path.rglob("fairness/*.html")
    assert f"{value:.3f}" in page.read_text()


def test_a_wrong_step_is_shown_its_own_task_s_keys(tmp_path):
    with pytest.raises(TypeError, match=r'return \{"scores": \{"ssim": ssim\}, "groups"'):
        validate(tmp_path, FairnessCallback(ScoreFairness()), preds=AGE)


def test_each_organ_has_its_keys(tmp_path):
    target = torch.zeros(40, 8, 8, dtype=torch.int64)
    target[:, :2], target[:, 4:7] = 1, 2
    preds = target.clone()
    preds[::2, 5:] = 0  # a third of each woman's tumour is found
    metric = SegmentationFairness(num_classes=3, class_names=["kidney", "tumour"], metrics=["worst_group_dice"])
    logged = validate(tmp_path, FairnessCallback(metric, html=False, verbose=False), preds=preds, target=target)
    assert logged["val_fairness/sex/class/tumour/worst_group_dice"] == 0.5
    assert logged["val_fairness/sex/class/kidney/worst_group_dice"] == 1
