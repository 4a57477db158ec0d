"""Train a Lightning classifier on the Adult census data, and print its fairness report.

python examples/adult.py               # one process
python examples/adult.py --devices 2   # DDP
"""

import argparse
from pathlib import Path

import lightning as L
import pandas as pd
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from torch import nn
from torch.utils.data import DataLoader, StackDataset, random_split

from torchfair import AUCGap, ClassificationFairness, FairnessCallback


def load_adult() -> StackDataset:
    people = pd.read_csv(Path(__file__).parent / "data" / "adult.csv.gz")
    features = pd.get_dummies(people.drop(columns=["income", "gender", "race", "fnlwgt"])).astype("float32")
    return StackDataset(
        features=torch.tensor(((features - features.mean()) / features.std()).to_numpy("float32")),
        label=(people["income"] == ">50K").astype(int).tolist(),
        sex=people["gender"].tolist(),
        race=people["race"].tolist(),
        age=people["age"].tolist(),
    )


class IncomeClassifier(L.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.network = nn.Sequential(nn.Linear(100, 64), nn.ReLU(), nn.Linear(64, 1), nn.Flatten(0))
        self.auc_gap = AUCGap()

    def training_step(self, batch, batch_idx):
        return nn.functional.binary_cross_entropy_with_logits(self.network(batch["features"]), batch["label"].float())

    def validation_step(self, batch, batch_idx):
        logits = self.network(batch["features"])
        # One metric, logged like any other...
        self.auc_gap.update(logits, batch["label"], batch["sex"])
        self.log("auc_gap", self.auc_gap, prog_bar=True)
        # ...and what the callback needs for the whole report.
        groups = {name: batch[name] for name in ("sex", "race", "age")}
        return {"preds": logits, "target": batch["label"], "groups": groups}

    test_step = validation_step

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 3e-3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--devices", type=int, default=1)
    parser.add_argument("--epochs", type=int, default=3)
    arguments = parser.parse_args()

    L.seed_everything(0)
    train, validation, test = random_split(load_adult(), [32_562, 6_511, 9_769])
    fairness = FairnessCallback(ClassificationFairness(bins={"age": [30, 50]}))
    trainer = L.Trainer(
        accelerator="cpu",
        devices=arguments.devices,
        max_epochs=arguments.epochs,
        callbacks=[fairness, ModelCheckpoint(monitor="val_fairness/sex/worst_group_auc", mode="max")],
        enable_model_summary=False,
    )
    trainer.fit(IncomeClassifier(), DataLoader(train, 256, shuffle=True), DataLoader(validation, 512))
    trainer.test(dataloaders=DataLoader(test, 512), ckpt_path="best", verbose=False)
    if trainer.is_global_zero:
        print("A case is a person who earns over $50K. The largest finding is the first.")


if __name__ == "__main__":
    main()
