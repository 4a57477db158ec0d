"""Real Trainers on several ranks: `trainer_ranks.py PACKAGE STRATEGY DEVICES FOLDER`. Saves what was logged."""

import json
import sys
import warnings
from pathlib import Path

from replay import PACKAGES, QUIET, loader, samples
from torch.utils.data import BatchSampler, DataLoader, DistributedSampler, default_collate

from torchfair import FairnessCallback


class Backwards(BatchSampler):
    def __iter__(self):
        return reversed(list(super().__iter__()))


def filtering(rows):
    return default_collate([row for row in rows if row["id"] not in (3, 4, 5)])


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
    last = record("fit", lambda run: run.fit(module(), loader(43, seed=2, shuffle=True), loaders), FairnessCallback())
    if strategy == "ddp":
        record("no callback", lambda run: run.test(module(), loader(), verbose=False))

        def fit_then_validate(run):
            run.fit(module(), loader(), loader(devices * 10))
            run.validate(module(), loader(), verbose=False)

        record("validate after fit", fit_then_validate, FairnessCallback())
        data = samples()
        backwards = DataLoader(data, batch_sampler=Backwards(DistributedSampler(data, shuffle=False), 4, False))
        for name, model, batches in (
            ("subset", module(), DataLoader(data, 4, sampler=list(range(5, 36)))),
            ("shuffled", module(), DataLoader(data, 14, sampler=DistributedSampler(data, shuffle=True))),
            ("filtered", module(), loader(collate_fn=filtering)),
            ("two rows a sample", module(repeat=2), loader()),
            ("backwards", module(), backwards),
            ("backwards with ids", module(with_ids=True), backwards),
        ):
            record(name, lambda run, m=model, b=batches: run.validate(m, b, verbose=False), FairnessCallback())
        record(
            "limited",
            lambda run: run.validate(module(), loader(), verbose=False),
            FairnessCallback(),
            limit_val_batches=2,
        )
    (Path(folder) / f"seen_{last.global_rank}.json").write_text(json.dumps(seen))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4])
