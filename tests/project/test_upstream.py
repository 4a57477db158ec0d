"""The private names of torch, torchmetrics and Lightning that torchfair relies on. If one changes, this says which."""

import inspect

import pytest
import torch
from replay import PACKAGES, QUIET, loader
from torchmetrics import Metric, SumMetric


@pytest.mark.parametrize(
    "name",
    [
        "_cache", "_defaults", "_device", "_forward_cache", "_is_synced", "_persistent", "_reductions", "_to_sync",
        "_update_count", "_apply", "_filter_kwargs", "_plot", "_load_from_state_dict", "_computed",
        "_copy_state_dict", "_reduce_states", "_sync_dist", "_move_list_states_to_cpu", "__jit_unused_properties__",
    ],
)  # fmt: skip
def test_metric_attribute(name):
    assert hasattr(SumMetric(), name), f"torchmetrics.Metric has no {name}: see torchfair/_metrics"


@pytest.mark.parametrize("name", ["_wrap_update", "_wrap_compute"])
def test_metric_wraps_its_methods_through(name):
    for method in (Metric.__init__, Metric.__setstate__):
        assert f"self.{name}(" in inspect.getsource(method), f"{name} is not called: see torchfair/_metrics"


@pytest.mark.parametrize(
    ("method", "name"),
    [("sync", "_copy_state_dict"), ("sync", "_sync_dist"), ("_forward_reduce_state_update", "_reduce_states")],
)
def test_metric_handles_its_states_through(method, name):
    assert f"self.{name}(" in inspect.getsource(getattr(Metric, method)), "see torchfair/_metrics"


def test_torch_disables_its_compiler_lazily():
    assert torch._disable_dynamo(lambda: 1)() == 1, "see torchfair/_eager.py"


@pytest.mark.parametrize("name", PACKAGES)
def test_trainer_attributes(name):
    package, module = PACKAGES[name]
    seen = {}

    class Looks(package.Callback):
        def on_validation_epoch_end(self, trainer, pl_module):
            loop = trainer._active_loop
            seen.update(
                loaders=loop._combined_loader.flattened, mode=loop._combined_loader._mode, results=loop._logged_outputs
            )
            seen.update(limits=loop.max_batches, fetcher=loop._data_fetcher, hook=pl_module._current_fx_name)
            seen.update(logged=[(each.is_tensor, each.has_reset, each.value) for each in trainer._results.values()])
            seen.update(step=trainer.fit_loop.epoch_loop._batches_that_stepped)

    batches = loader()
    results = package.Trainer(callbacks=[Looks()], logger=False, **QUIET).validate(module(), batches, verbose=False)
    assert (seen["loaders"], seen["mode"], seen["step"]) == ([batches], "sequential", 0), "see _lightning/trainer.py"
    assert [(*flags, isinstance(value, Metric)) for *flags, value in seen["logged"]] == [(False, False, True)]
    assert len(seen["results"]) == len(results) == 1
    assert (seen["limits"], seen["hook"]) == ([len(batches)], "on_validation_epoch_end")
    assert type(seen["fetcher"]).__module__ == package.loops.fetchers._DataLoaderIterDataFetcher.__module__
    assert "self._run_stage()" in inspect.getsource(package.Trainer._run)
    launcher = package.strategies.launchers.multiprocessing._MultiProcessingLauncher
    assert "self._start_method =" in inspect.getsource(launcher.__init__)
