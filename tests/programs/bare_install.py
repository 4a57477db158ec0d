"""Uses an installed torchfair that has no extras. `make test-install` runs this outside the checkout."""

from importlib.metadata import entry_points
from importlib.resources import files
from pathlib import Path

import lightning
import torch

import torchfair

assert "site-packages" in torchfair.__file__ and (files("torchfair") / "py.typed").is_file()


class Module(lightning.LightningModule):
    def test_step(self, batch, batch_idx):
        return dict(zip(["preds", "target", "groups"], batch, strict=True))


callback = torchfair.FairnessCallback(dirpath="reports")
trainer = lightning.Trainer(accelerator="cpu", logger=False, callbacks=[callback], enable_progress_bar=False)
rows = [(0.9, 1, "F"), (0.2, 0, "F"), (0.4, 1, "M"), (0.6, 0, "M")]
trainer.test(Module(), torch.utils.data.DataLoader(rows, 3), verbose=False)
assert callback.report.summary.loc["group", "auc_gap"] == 1
assert "AUC gap" in next(Path("reports").glob("*.html")).read_text()
assert "torchfair" in entry_points(group="lightning.pytorch.callbacks_factory").names

Path("mask.png").touch()
for extra, call in (
    ("plot", callback.report.plot),
    ("plot", torchfair.AUCGap().plot),
    ("io", lambda: torchfair.evaluate_segmentation(["mask.png"], ["mask.png"], ["F"])),
):
    try:
        call()
    except ImportError as error:
        assert f"[{extra}]" in str(error), error
    else:
        raise AssertionError(f"The {extra} extra should be missing.")
print("The installed package works.")
