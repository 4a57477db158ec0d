"""The metrics as citizens of torchmetrics, and the tuned path of `update`."""

import io
import pickle

import pytest
import torch
from support import feed, label_maps, run_python, scored, state_bytes
from torch.utils._python_dispatch import TorchDispatchMode
from torchmetrics import MetricCollection
from torchmetrics.wrappers import MetricTracker

import torchfair
from torchfair import AUCGap, ClassificationFairness, DiceGap, DisparateImpact, EqualizedOddsScore
from torchfair import functional as F

DATA = PREDS, TARGET, GROUP = scored(200)
NAMES = [["F", "M", "X"][code] for code in GROUP]
FIRST, SECOND = torch.arange(80), torch.arange(80, 200)
KINDS = {
    "rows": (AUCGap, {}, DATA),
    "text": (EqualizedOddsScore, {}, (PREDS, TARGET, NAMES)),
    "counts": (DisparateImpact, {"num_groups": 3}, DATA),
    "masks": (DiceGap, {"num_classes": 3}, (*label_maps(200, 3, (5, 5)), GROUP)),
}


@pytest.fixture(params=KINDS)
def kind(request):
    """A way to make a metric, its data, and its value as a function on all the data."""
    metric_class, options, data = KINDS[request.param]
    return (lambda: metric_class(**options)), data, getattr(F, metric_class.definition.name)(*data, **options)


def test_class_flags():
    classes = [AUCGap, EqualizedOddsScore, DiceGap, DisparateImpact]
    assert [metric.higher_is_better for metric in classes] == [False, True, False, True]
    assert {(metric.is_differentiable, metric.full_state_update) for metric in classes} == {(False, False)}
    assert DisparateImpact(privileged=0).higher_is_better is None  # it is best at 1


def test_forward_gives_the_batch_and_keeps_the_history(kind):
    make, data, expected = kind
    metric = feed(make(), *data, rows=FIRST)
    assert metric(*(column[80:] for column in data)) == feed(make(), *data, rows=SECOND).compute()
    assert metric.compute() == expected


def test_forward_goes_through_a_subclass_s_update():
    class Flipped(AUCGap):
        def update(self, batch):
            super().update(batch["preds"], batch["target"], 2 - batch["groups"])

    assert Flipped()({"preds": PREDS, "target": TARGET, "groups": GROUP}) == F.auc_gap(*DATA)


def test_an_error_inside_forward_loses_nothing():
    def fussy(preds, target):
        return 1 / (len(preds) - 1)

    metric = feed(torchfair.Disparity(fussy), *DATA)
    before = metric.compute()
    with pytest.raises(ZeroDivisionError):
        metric([0.5, 0.5], [1, 1], [0, 1])
    assert metric.compute() == before


def test_state_is_a_detached_copy(kind):
    make, data, expected = kind
    buffers = [column.clone() if isinstance(column, torch.Tensor) else list(column) for column in data]
    metric = make()
    metric.update(buffers[0].float().clone().requires_grad_() * 1, *buffers[1:])
    metric.reset()
    metric.update(*buffers)
    for buffer in buffers:
        buffer.zero_() if isinstance(buffer, torch.Tensor) else buffer.clear()
    assert metric.compute() == expected
    metric.update(data[0].float().clone().requires_grad_() * 1, *data[1:])
    assert not any(tensor.requires_grad for state in metric.metric_state.values() for tensor in state)


def test_state_made_in_inference_mode_can_grow_outside_it(kind):
    make, data, expected = kind
    with torch.inference_mode():
        metric = make()
        metric.reset()
        feed(metric, *data, rows=FIRST).compute()
    assert feed(metric, *data, rows=SECOND).compute() == expected


@pytest.mark.parametrize("copy", [lambda metric: metric.clone(), lambda metric: pickle.loads(pickle.dumps(metric))])
def test_copies_are_independent(kind, copy):
    make, data, expected = kind
    original = feed(make(), *data, rows=FIRST)
    before = original.compute()
    assert feed(copy(original), *data, rows=SECOND).compute() == expected
    copy(original).reset()
    assert original.compute() == before


@pytest.mark.parametrize("as_dict", [False, True])
def test_merge_state(kind, as_dict):
    make, data, expected = kind
    metric, other = feed(make(), *data, rows=FIRST), feed(make(), *data, rows=SECOND)
    assert metric.compute() != expected
    metric.merge_state(other.metric_state if as_dict else other)
    assert metric.compute() == expected
    assert other.compute() == feed(make(), *data, rows=SECOND).compute()


def test_merge_state_refuses_other_settings():
    metric, other = (feed(DisparateImpact(num_groups=3, threshold=threshold), *DATA) for threshold in (0.3, 0.7))
    with pytest.raises(ValueError, match=r"threshold is 0\.7 there and 0\.3 here"):
        metric.merge_state(other)
    with pytest.raises(ValueError, match="same settings"):
        metric.merge_state(other.metric_state)


def test_persistent_state_survives_a_checkpoint(kind):
    make, data, expected = kind
    saved, loaded = (torch.nn.ModuleDict({"metric": make()}) for _ in range(2))
    feed(saved.metric, *data, rows=FIRST).persistent(True)
    file = io.BytesIO()
    torch.save(saved.state_dict(), file)
    feed(loaded.metric, *data, rows=SECOND).compute()
    loaded.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    assert loaded.metric.compute() == saved.metric.compute()
    assert feed(loaded.metric, *data, rows=SECOND).compute() == expected
    with pytest.raises(ValueError, match="other settings"):
        torch.nn.ModuleDict({"metric": AUCGap(bins=2)}).load_state_dict(saved.state_dict())


def test_adding_a_metric_leaves_checkpoints_as_they_were(kind):
    make, data, _ = kind
    old = torch.nn.ModuleDict({"layer": torch.nn.Linear(2, 1)})
    new = torch.nn.ModuleDict({"layer": torch.nn.Linear(2, 1), "metric": feed(make(), *data)})
    new.load_state_dict(old.state_dict(), strict=True)
    assert new.state_dict().keys() == old.state_dict().keys()


def test_a_collection_shares_state_only_between_equal_settings():
    makers = {
        "auc": AUCGap,
        "odds": EqualizedOddsScore,
        "low": lambda: DisparateImpact(num_groups=3, threshold=0.3),
        "low_odds": lambda: EqualizedOddsScore(num_groups=3, threshold=0.3),
        "high": lambda: DisparateImpact(num_groups=3, threshold=0.7),
    }
    collection = MetricCollection({name: make() for name, make in makers.items()})
    collection.update(torch.tensor([0.1, 0.9]), torch.tensor([0, 1]), torch.tensor([0, 1]))  # alike at any threshold
    assert sorted(map(sorted, collection.compute_groups.values())) == [["auc", "odds"], ["high"], ["low", "low_odds"]]
    for _ in range(2):
        collection.reset()
        for step, rows in enumerate(torch.arange(200).split(30)):
            (collection if step % 2 else collection.update)(PREDS[rows], TARGET[rows], groups=GROUP[rows])
            collection["odds"].by_group()
        assert collection.compute() == {name: feed(make(), *DATA).compute() for name, make in makers.items()}


def test_a_collection_shares_names_that_are_discovered_late():
    collection = MetricCollection([AUCGap(), EqualizedOddsScore(), ClassificationFairness()])
    feed(collection, PREDS, TARGET, NAMES, rows=GROUP.argsort())
    assert len(collection.compute_groups) == 1
    assert list(collection["EqualizedOddsScore"].by_group()) == ["F", "M", "X"]
    assert collection.compute()["group/auc_gap"] == F.auc_gap(*DATA)


def test_tracker():
    tracker, values = MetricTracker(AUCGap(), maximize=AUCGap.higher_is_better), []
    for seed in range(3):
        tracker.increment()
        feed(tracker, *scored(seed=seed))
        values.append(float(F.auc_gap(*scored(seed=seed))))
    assert tracker.best_metric(return_step=True) == (min(values), values.index(min(values)))


def test_arithmetic_on_metrics():
    assert feed(1 - AUCGap(), *DATA).compute() == 1 - F.auc_gap(*DATA)


def test_plot():
    import matplotlib

    matplotlib.use("Agg")
    metric = feed(AUCGap(), *DATA)
    assert metric.plot()[1].lines[0].get_ydata()[0] == metric.compute()
    assert list(metric.plot([torch.tensor(0.5), torch.tensor(0.25)])[1].lines[0].get_ydata()) == [0.5, 0.25]
    figure, _ = feed(ClassificationFairness(metrics=["auc_gap"]), PREDS, TARGET, {r"$\oops{$": GROUP}).plot()
    figure.canvas.draw()


@pytest.mark.parametrize(
    ("options", "data"),
    [
        ({"num_groups": 3}, DATA),
        ({"group_names": ["F", "M", "X"], "privileged": "M", "pos_label": 1}, (PREDS, TARGET, NAMES)),
        ({"num_groups": {"a": 3}, "bins": {"b": [0.5]}}, (torch.randn(200, 2), TARGET, {"a": GROUP, "b": PREDS})),
        ({"num_groups": 3, "num_labels": 2}, (torch.rand(200, 2), TARGET[:, None].expand(-1, 2), GROUP)),
        ({"num_groups": 3, "score_bins": 64, "threshold": "best_f1"}, DATA),
    ],
)
def test_declared_groups_and_a_fixed_threshold_take_constant_memory(options, data):
    metric = feed(EqualizedOddsScore(**{"threshold": 0.5} | options), *data, batch_size=200)
    size = state_bytes(metric)
    metric.merge_state(feed(metric.clone(), *data, batch_size=3))
    assert state_bytes(metric) == size


def test_rows_take_sixteen_bytes_in_few_chunks():
    metric = AUCGap()
    for _ in range(20):
        feed(metric, *DATA, batch_size=1)
    assert state_bytes(metric) <= 16 * 4000
    assert sum(map(len, metric.metric_state.values())) < 300


class Operations(TorchDispatchMode):
    """Records every operation, and refuses those that the meta device would let through."""

    def __init__(self):
        super().__init__()
        self.count = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.count += function is not torch.ops.aten.detach.default  # which does no work
        result = function(*args, **(kwargs or {}))
        name, tensors = function.__name__, [value for value in args if isinstance(value, torch.Tensor)]
        if isinstance(result, torch.Tensor) and result.is_meta:
            assert result.dtype != torch.float64, f"{name} needs float64, which MPS lacks"
            assert not any(tensor.is_cpu and (tensor.ndim or "copy" in name) for tensor in tensors), (
                f"{name} copies from the host"
            )
            assert not name.startswith(("index_put", "masked_scatter", "histc")), f"{name} can wait for the device"
        return result


def on_meta(*shape, dtype=torch.float32):
    return torch.empty(shape, dtype=dtype, device="meta")


def codes(*shape):
    return on_meta(*shape, dtype=torch.int64)


@pytest.mark.parametrize(
    ("metric", "preds", "target"),
    [
        (AUCGap(), on_meta(8, dtype=torch.bfloat16), codes(8)),
        (AUCGap(pos_label=2, bins=4), on_meta(8, 3), codes(8, 3)),
        (DisparateImpact(num_groups=5, ignore_index=-1), on_meta(8), on_meta(8)),
        (DisparateImpact(bins=[40, 60]), on_meta(8, dtype=torch.bool), None),
        (EqualizedOddsScore(num_groups=5, threshold=0.3, num_labels=3), on_meta(8, 3), codes(8, 3)),
        (ClassificationFairness(), on_meta(8, 1), on_meta(8, dtype=torch.bool)),
        (DiceGap(), on_meta(8, 9, 9, 9), on_meta(8, 9, 9, 9)),
        (DiceGap(label=2, ignore_index=255), on_meta(8, 1, 9, 9), codes(8, 9, 9)),
        (DiceGap(num_classes=4), codes(8, 9, 9, 9), codes(8, 9, 9, 9)),
        (DiceGap(num_classes=105, ignore_index=255), on_meta(8, 9, 9, 9), codes(8, 1, 9, 9, 9)),
        (DiceGap(num_classes=4), on_meta(8, 4, 9, 9), on_meta(8, 4, 9, 9)),
        (DiceGap(multilabel=True), on_meta(8, 3, 9, 9), on_meta(8, 3, 9, 9, dtype=torch.bool)),
    ],
)
def test_update_never_waits_for_the_device(metric, preds, target):
    groups = codes(8)
    with Operations():
        for _ in range(40):
            metric.update(preds, target, groups)
    assert metric.device.type == "meta"
    assert all(tensor.is_meta for state in metric.metric_state.values() for tensor in state)


@pytest.mark.parametrize("make", [AUCGap, lambda: DisparateImpact(num_groups=3)])
def test_the_work_of_a_step_does_not_grow_with_the_epoch(make):
    def work():
        with Operations() as operations:
            metric(*DATA)
            metric.to("cpu")  # as self.log does
        return operations.count

    metric = make()
    metric.update(*DATA)
    early = work()
    feed(metric, *DATA, batch_size=1)
    assert work() == early


def test_the_work_of_an_update_does_not_grow_with_groups_or_samples():
    counts = []
    for groups, n in ((2, 10_000), (100, 50_000)):  # both are too large to wait in the buffer
        metric, data = DisparateImpact(num_groups=groups), scored(n, groups)
        metric.update(*data)
        with Operations() as operations:
            metric.update(*data)
        counts.append(operations.count)
    assert counts[0] == counts[1]


@pytest.mark.parametrize("method", ["update", "forward"])
def test_a_compiled_step_is_not_recompiled(kind, method):
    make, data, expected = kind
    metric, graphs = make(), []
    torch.compiler.reset()

    def backend(graph, inputs):
        graphs.append(graph)
        return graph.forward

    @torch.compile(backend=backend)
    def step(preds, target, groups):
        (metric if method == "forward" else metric.update)(preds * 1, target, groups)
        return preds + 1

    groups = GROUP if isinstance(data[2], list) else data[2]
    with torch._dynamo.config.patch(error_on_recompile=True):
        for rows in torch.arange(200).split(10):
            step(data[0][rows], data[1][rows], groups[rows])
    assert graphs
    assert metric.update_count == 20
    assert metric.compute() == expected


def test_importing_loads_nothing_heavy():
    heavy = {"jinja2", "lightning", "pytorch_lightning", "pandas", "torch._dynamo"}
    program = f"import sys, torchfair; torchfair.AUCGap(); print({heavy} & set(sys.modules))"
    assert run_python("-c", program).strip() == "set()"


def test_importing_loads_no_more_of_scipy_than_torchmetrics_does():
    program = "import sys, torchmetrics; before = set(sys.modules); import torchfair; torchfair.AUCGap(); "
    program += "print([name for name in set(sys.modules) - before if name.startswith('scipy')])"
    assert run_python("-c", program).strip() == "[]"
