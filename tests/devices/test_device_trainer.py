"""`self.log` and the callback in a Trainer on the stand-in device and on CUDA."""

import pytest
from lightning.pytorch import Trainer
from lightning.pytorch.accelerators import CPUAccelerator, CUDAAccelerator
from lightning.pytorch.loggers import CSVLogger
from lightning.pytorch.strategies import SingleDeviceStrategy
from replay import Module, expected_auc_gap, expected_report, loader, samples

from torchfair import FairnessCallback

pytestmark = pytest.mark.filterwarnings("ignore:auc_gap", "ignore:.*age. Left out")


class StandinAccelerator(CPUAccelerator):
    def setup_device(self, device):
        """There is nothing to set up."""


def test_fit(device, tmp_path, either_mode):
    class OnDevice(Module):
        def validation_step(self, batch, batch_idx):
            assert batch["preds"].device == self.layer.weight.device == device
            return super().validation_step(batch, batch_idx)

    accelerator = {"cuda": CUDAAccelerator, "standin": StandinAccelerator}[device.type]()
    callback = FairnessCallback(html=False, verbose=False)
    trainer = Trainer(
        strategy=SingleDeviceStrategy(device, accelerator),
        callbacks=[callback],
        logger=CSVLogger(tmp_path),
        max_epochs=2,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(OnDevice(), loader(batch_size=16), loader(batch_size=16))
    assert callback.report.to_json() == expected_report(samples()).to_json()
    for key in ("train_gap", "gap", "val_fairness/sex/auc_gap"):
        assert trainer.callback_metrics[key].item() == expected_auc_gap(samples())
