"""Real Trainers on several ranks: `trainer_ranks.py PACKAGE STRATEGY DEVICES FOLDER`. Saves what was logged."""

import json
import sys
import warnings
from pathlib import Path

import lightning
import torch
from replay import PACKAGES, QUIET, Module, everything, loader, samples
from support import collectives
from torch.utils.data import BatchSampler, DataLoader, DistributedSampler, default_collate

from torchfair import ClassificationFairness, FairnessCallback

ANY_ORDER = {"in_order": False} if torch.__version__ >= "2.6" else {}


class Backwards(BatchSampler):
    def __iter__(self):
        return reversed(list(super().__iter__()))


class Opaque(DistributedSampler):
    """Keeps no `dataset`, so looking for its repeat raises."""

    def __init__(self, data):
        super().__init__(data, shuffle=False)
        self.rows = list(super().__iter__())
        del self.dataset

    def __iter__(self):
        return iter(self.rows)


def filtering(rows):
    return default_collate([row for row in rows if row["id"] not in (3, 4, 5)])


def sorting(rows):
    return default_collate(sorted(rows, key=lambda row: row["id"], reverse=True))


def decisions():
    """The last rank's last batch is samples 38 and 0, and both are like samples of the first rank's first batch."""
    rows = [row | {"preds": (row["preds"] > 0.5).float()} for row in samples()]
    rows[38] = rows[3] | {"id": 38}
    return rows


class Batches(list):
    def __getitem__(self, rows):
        return default_collate([list.__getitem__(self, row) for row in rows])


class DrawsItsOwn(Module):
    def validation_step(self, dataloader_iter):
        return super().validation_step(next(dataloader_iter)[0], 0)


class UpdatesInHooks(lightning.Callback):
    """Sees the first loader's batches in one hook, and passes them on in another."""

    def __init__(self, hook):
        self.hook, self.rows, self.fairness = hook, [], ClassificationFairness()

    def pass_on(self, hook):
        if hook == self.hook and self.rows:
            self.fairness.update(**everything(self.rows))
            self.rows = []

    def on_validation_batch_start(self, trainer, pl_module, batch, batch_idx, dataloader_idx=0):
        if dataloader_idx == 0:
            self.rows += [samples()[index] for index in batch["id"]]
        self.pass_on("batch start")

    def on_validation_epoch_end(self, trainer, pl_module):
        self.pass_on("epoch end")
        self.reports = [self.fairness.report()]


def quick():
    return FairnessCallback(html=False, verbose=False)


def main(package_name, strategy, devices, folder):
    package, module = PACKAGES[package_name]
    seen = {}

    def trainer(*callbacks, **options):
        options = QUIET | {"logger": False, "enable_checkpointing": False, "max_epochs": 2} | options
        return package.Trainer(
            strategy=strategy, devices=devices, default_root_dir=folder, callbacks=list(callbacks), **options
        )

    def record(name, run, *callbacks, **options):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            runner = trainer(*callbacks, **options)
            run(runner)
        seen[name] = {
            "logged": {key: float(value) for key, value in runner.callback_metrics.items()},
            "reports": [report.to_json() for callback in callbacks for report in callback.reports],
            "warnings": [str(warning.message) for warning in caught],
        }
        return runner

    # The second loader's repeat is a batch of its own.
    loaders = [loader(), loader(devices * 8 + 1, seed=1)]
    closing = FairnessCallback()
    last = record("fit", lambda run: run.fit(module(), loader(43, seed=2, shuffle=True), loaders), closing)
    seen["fit"]["history"] = closing.history.xs("sex", level="attribute")["auc_gap"].tolist()
    seen["fit"]["verdicts"] = closing.report.verdicts().to_json()
    if strategy == "ddp":
        record("no callback", lambda run: run.test(module(), loader(), verbose=False))

        def fit_then_validate(run):
            run.fit(module(), loader(), loader(devices * 10))
            run.validate(module(), loader(), verbose=False)

        record("validate after fit", fit_then_validate, quick())
        data = samples()
        backwards = DataLoader(data, batch_sampler=Backwards(DistributedSampler(data, shuffle=False), 4, False))
        for name, model, batches in (
            ("subset", module(), DataLoader(data, 4, sampler=list(range(5, 36)))),
            ("shuffled", module(), DataLoader(data, 14, sampler=DistributedSampler(data, shuffle=True))),
            ("filtered", module(), loader(collate_fn=filtering)),
            ("sorted", module(), loader(collate_fn=sorting)),
            ("decisions", module(), DataLoader(decisions(), 4)),
            ("sorted decisions", module(), DataLoader(decisions(), 4, collate_fn=sorting)),
            ("two rows a sample", module(repeat=2), loader()),
            ("backwards", module(), backwards),
            ("any order", module(), loader(num_workers=1, **ANY_ORDER)),
            ("opaque sampler", module(), DataLoader(data, 4, sampler=Opaque(data))),
            ("own batches", DrawsItsOwn(), loader()),
            ("backwards with ids", module(with_ids=True), backwards),
        ):
            record(name, lambda run, m=model, b=batches: run.validate(m, b, verbose=False), quick())
        record(
            "limited",
            lambda run: run.validate(module(), loader(), verbose=False),
            quick(),
            limit_val_batches=2,
        )
        # The first loader is not padded, and its share is as large as the second's last batch.
        two = [loader(6), loader(41)]
        record("epoch end", lambda run: run.validate(module(), two, verbose=False), UpdatesInHooks("epoch end"))
        record(
            "batch start", lambda run: run.validate(module(), loader(), verbose=False), UpdatesInHooks("batch start")
        )
        seen["keys and collectives"] = []
        for options in ({"metrics": ["auc_gap"]}, {"intersectional": True}):
            callback = FairnessCallback(ClassificationFairness(**options), html=False, verbose=False, log_all=True)
            runner = trainer(callback)
            count = collectives(lambda run=runner: run.validate(module(), loader(), verbose=False))
            seen["keys and collectives"].append([len(runner.logged_metrics), count])
        hidden = DataLoader(Batches(data), None, sampler=BatchSampler(DistributedSampler(data), 4, False))
        for name, batches in (("hidden sampler", hidden), ("not split", loader())):
            record(
                name,
                lambda run, b=batches: run.validate(module(), b, verbose=False),
                quick(),
                use_distributed_sampler=False,
            )
    (Path(folder) / f"seen_{last.global_rank}.json").write_text(json.dumps(seen))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4])
