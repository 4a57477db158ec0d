"""Bad values end a run in its sanity check, and never after it."""

import math

import lightning.pytorch as pl
import pytest
import torch
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from lightning.pytorch.utilities.exceptions import MisconfigurationException
from replay import QUIET
from shifting import Shifting, cohort, loader

from torchfair import ClassificationFairness, FairnessCallback, FairnessWarning

DATA = cohort(200, seed=1)


@pytest.fixture
def trainer(tmp_path):
    def make(*callbacks, **options):
        options = QUIET | {"logger": False, "max_epochs": 3} | options
        return pl.Trainer(default_root_dir=tmp_path, callbacks=list(callbacks), **options)

    return make


def by(attribute, **options):
    def extract(outputs, batch):
        return outputs | {"groups": {attribute: batch[attribute]}}

    return FairnessCallback(ClassificationFairness(**options), extract, html=False, verbose=False)


class Overflows(Shifting):
    def __init__(self, epochs):
        super().__init__()
        self.epochs = epochs

    def validation_step(self, batch, batch_idx):
        outputs = super().validation_step(batch, batch_idx)
        if self.current_epoch in self.epochs and batch_idx == 3:
            outputs["preds"][0] = math.nan
        return outputs

    test_step = validation_step


def test_an_unbinned_age_raises_before_training(trainer):
    run = trainer(by("age"))
    with pytest.raises(ValueError, match="'age' has 60 different numbers.*bins"):
        run.fit(Shifting(), loader(DATA), loader(DATA | {"age": 20 + torch.arange(200) % 60}))
    assert run.global_step == 0


def test_two_batches_with_one_group_and_one_label_are_no_alarm(trainer):
    order = sorted(range(200), key=lambda row: (DATA["sex"][row], DATA["y"][row]))
    data = {name: [column[row] for row in order] for name, column in DATA.items()}
    run = trainer(by("sex", undefined="raise"), max_epochs=1)
    run.fit(Shifting(), loader(DATA), loader(data, 8))
    assert run.callback_metrics["val_fairness/sex/n"] == 200


@pytest.mark.filterwarnings("ignore:val_fairness")
@pytest.mark.parametrize(
    ("values", "options"),
    [([f"site {row % 25}" for row in range(200)], {}), ([-1] + [30 + row // 4 for row in range(199)], {"bins": 2})],
)
def test_what_more_samples_settle_does_not_end_the_run(trainer, values, options):
    run = trainer(by("value", **options), max_epochs=1)
    with pytest.warns(FairnessWarning, match="In the sanity check"):
        run.fit(Shifting(), loader(DATA), loader(DATA | {"value": values}, 12))
    assert run.callback_metrics["val_fairness/value/n"] >= 199


@pytest.mark.parametrize("key", ["val_fairness/sex/worst_group_auc", "val_fairness/sex/F/auc"])
def test_a_nan_logit_costs_its_epoch_only(trainer, capsys, key):
    class Records(pl.Callback):
        def on_validation_end(self, trainer, pl_module):
            if not trainer.sanity_checking:
                seen.append({name: value for name, value in trainer.callback_metrics.items() if "fairness" in name})

    seen, fairness, best = [], FairnessCallback(), ModelCheckpoint(monitor=key, mode="max")
    run = trainer(fairness, Records(), best, EarlyStopping(key, mode="max", check_finite=False))
    with pytest.warns(FairnessWarning) as caught:
        run.fit(Overflows([0, 2]), loader(DATA), loader(DATA))
    (warning,) = (each for each in caught if each.category is FairnessWarning)
    assert "logged NaN for everything. preds is NaN for 1 sample" in str(warning.message)
    assert "epoch=1" in best.best_model_path and seen[1][key] > 0.5
    assert {key, "val_fairness/sex/auc_gap"} <= seen[0].keys() <= seen[1].keys() == seen[2].keys()
    assert all(value.isnan() for epoch in (0, 2) for value in seen[epoch].values())
    assert fairness.report.summary.empty and "preds is NaN" in fairness.report.warnings[0]
    assert "There are no figures. preds is NaN" in capsys.readouterr().out


@pytest.mark.filterwarnings("ignore:val_fairness")
def test_a_misspelt_monitor_is_still_found_out(trainer):
    run = trainer(by("sex"), ModelCheckpoint(monitor="val_fairness/sex/acu_gap"))
    with pytest.raises(MisconfigurationException, match="acu_gap"):
        run.fit(Overflows([0]), loader(DATA), loader(DATA))


@pytest.mark.parametrize("stage", ["validate", "test"])
def test_validate_and_test_raise(trainer, stage):
    with pytest.raises(ValueError, match="preds is NaN"):
        getattr(trainer(by("sex")), stage)(Overflows([0]), loader(DATA))
