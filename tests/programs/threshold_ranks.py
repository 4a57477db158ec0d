"""`threshold_ranks.py STRATEGY FOLDER`: fit and test on two ranks, one of which meets a NaN in the first epoch."""

import json
import math
import sys
from pathlib import Path

from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import ModelCheckpoint
from replay import QUIET
from shifting import Shifting, cohort, loader

from torchfair import FairnessCallback


class Overflows(Shifting):
    def validation_step(self, batch, batch_idx):
        outputs = super().validation_step(batch, batch_idx)
        if (self.current_epoch, self.global_rank, self.trainer.sanity_checking) == (0, 1, False):
            outputs["preds"][0] = math.nan
        return outputs


def main(strategy, folder):
    def trainer(*callbacks):
        options = {"strategy": strategy, "devices": 2, "default_root_dir": folder, "logger": False, "max_epochs": 3}
        return Trainer(callbacks=list(callbacks), **options, **QUIET)

    def found(callback):
        overall, origin = callback.report.overall, callback.report.metadata["threshold_origin"]
        return [overall["tp"], overall["fp"], origin["epoch"], origin["same_weights"]]

    val, test = cohort(120, seed=1), cohort(160, seed=2, offset=0.8)
    used, new = (FairnessCallback(html=False, verbose=False) for _ in range(2))
    model, best = Overflows(), ModelCheckpoint(monitor="val_fairness/sex/F/auc", mode="max")
    run = trainer(used, best)
    run.fit(model, loader(val, 120), loader(val))
    run.test(model, loader(test), verbose=False)
    trainer(new).test(Overflows(), loader(test), ckpt_path=best.best_model_path, verbose=False)
    Path(folder, f"seen_{run.global_rank}.json").write_text(json.dumps([found(used), found(new)]))


if __name__ == "__main__":
    main(*sys.argv[1:])
