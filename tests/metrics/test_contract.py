"""What `torchmetrics.Metric` promises to subclasses, wrappers, TorchScript, threads and checkpoints."""

import io
import json
import math
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from support import feed, label_maps, scored
from torchmetrics import MeanAbsoluteError, MeanMetric, MetricCollection
from torchmetrics.utilities import dim_zero_cat
from torchmetrics.utilities.exceptions import TorchMetricsUserError
from torchmetrics.wrappers import BootStrapper, ClasswiseWrapper, MinMaxMetric, MultioutputWrapper, Running

import torchfair
from torchfair import AccuracyGap, AUCGap, ClassificationFairness, DiceGap, DisparateImpact
from torchfair import functional as F

DATA = PREDS, TARGET, GROUP = scored(200)
NAMES = [["F", "M", "X"][code] for code in GROUP]
FIRST, SECOND = [column[:80] for column in DATA], [column[80:] for column in DATA]


class WithTotals(AUCGap):
    def __init__(self, **options):
        super().__init__(**options)
        self.add_state("positives", torch.tensor(0), "sum")
        self.add_state("sizes", [], "cat")
        self.score, self.layer = MeanMetric(), torch.nn.Linear(1, 1)

    def update(self, preds, target, groups):
        self.positives += target.sum()
        self.sizes.append(torch.tensor([len(target)]))
        super().update(preds, target, groups)
        self.score.update(preds)

    def compute(self):
        totals = {"positives": self.positives, "n": dim_zero_cat(self.sizes).sum(), "score": self.score.compute()}
        return {name: float(value) for name, value in {"percent": 100 * super().compute(), **totals}.items()}

    def reset(self):
        super().reset()
        self.score.reset()


def totals(preds, target, groups):
    gap = F.auc_gap(preds, target, groups)
    expected = {"percent": 100 * gap, "positives": target.sum(), "n": len(target), "score": preds.mean()}
    return pytest.approx({name: float(value) for name, value in expected.items()})


class TestSubclass:
    def test_its_compute_may_assign_to_its_states(self):
        class Joining(AUCGap):
            def __init__(self):
                super().__init__()
                self.add_state("seen", [], "cat")
                self.metrics = ["a name that only reports take"]

            def update(self, preds, target, groups):
                super().update(preds, target, groups)
                self.seen.append(preds)

            def compute(self):
                self.seen = dim_zero_cat(self.seen)
                return len(self.seen)

        metric = Joining()
        for expected in (10, 20):
            metric.update(*scored(10))
            assert metric.compute() == expected

    def test_forward_gives_the_batch_and_keeps_every_history(self):
        metric = WithTotals()
        assert metric(*FIRST) == totals(*FIRST)
        assert metric(*SECOND) == totals(*SECOND)
        assert metric.compute() == totals(*DATA)
        assert metric.update_count == 2

    def test_an_error_in_forward_loses_nothing(self):
        metric = feed(WithTotals(), *DATA)
        with pytest.raises(ValueError, match="one entry for each sample"):
            metric(PREDS[:3], TARGET, GROUP)
        assert metric.compute() == totals(*DATA)

    @pytest.mark.parametrize("full", [False, True])
    def test_forward_honours_compute_and_stays_quiet(self, full):
        class Percent(AUCGap):
            full_state_update = full

            def compute(self):
                return 100 * super().compute()

        metric = Percent(undefined="raise")
        assert metric(PREDS[:2], TARGET[:2], GROUP[:2]).isnan()
        assert metric(PREDS[2:], TARGET[2:], GROUP[2:]) == 100 * F.auc_gap(PREDS[2:], TARGET[2:], GROUP[2:])
        assert metric.compute() == 100 * F.auc_gap(*DATA)
        assert metric(PREDS * math.nan, TARGET, GROUP).isnan()

    def test_forward_covers_all_that_an_update_adds(self):
        class InHalves(AUCGap):
            def update(self, *data):
                super().update(*(column[:80] for column in data))
                super().update(*(column[80:] for column in data))

        assert InHalves()(*DATA) == F.auc_gap(*DATA)

    def test_reset_and_fresh(self):
        metric = feed(WithTotals(), *FIRST)
        assert feed(metric.fresh(), *SECOND).compute() == totals(*SECOND)
        assert metric.compute() == totals(*FIRST)
        metric.reset()
        assert feed(metric, *SECOND).compute() == totals(*SECOND)

    def test_merge(self):
        metric = feed(WithTotals(), *FIRST)
        metric.merge_state(feed(WithTotals(), *SECOND))
        result = metric.compute()
        assert (result["percent"], result["positives"], result["n"]) == (100 * F.auc_gap(*DATA), TARGET.sum(), 200)

    def test_save(self):
        saved, loaded = feed(WithTotals(), *DATA), WithTotals()
        assert list(saved.state_dict()) == ["layer.weight", "layer.bias"]
        saved.persistent(True)
        saved.score.persistent(True)
        loaded.load_state_dict(saved.state_dict())
        loaded.score.update(PREDS)
        assert loaded.compute() == totals(*DATA)
        assert loaded.layer.weight == saved.layer.weight

    def test_move(self):
        metric = feed(WithTotals(), *DATA).to("meta")
        samples = [tensor for state in metric.metric_state.values() if isinstance(state, list) for tensor in state]
        assert all(tensor.is_meta for tensor in (metric.positives, metric.layer.weight, *samples))

    def test_may_note_down_an_option(self):
        class Cut(AccuracyGap):
            def __init__(self, threshold):
                super().__init__(threshold=threshold)
                self.threshold, self.norm = threshold, torch.nn.Identity()

        assert Cut(0.3).threshold == 0.3
        assert isinstance(Cut(0.3).norm, torch.nn.Identity)


@pytest.mark.parametrize(
    ("metric", "option", "value"),
    [
        (AccuracyGap(threshold=0.3), "threshold", 0.05),
        (AccuracyGap(), "threshold", torch.tensor(0.05)),
        (AUCGap(), "min_group_size", 30),
        (DiceGap(), "mask_threshold", 0.9),
        (ClassificationFairness(), "intersectional", True),
        (torchfair.Disparity("npv"), "comparison", "ratio"),
    ],
)
def test_an_option_cannot_be_assigned(metric, option, value):
    with pytest.raises(AttributeError, match=rf"Make a new metric: {type(metric).__name__}\({option}="):
        setattr(metric, option, value)


def test_an_option_can_be_read():
    metric = AccuracyGap(threshold=0.3, group_names=["F", "M"])
    metric.group_names.append("X")
    assert (metric.threshold, metric.group_names, metric.pos_label) == (0.3, ["F", "M"], None)
    assert not hasattr(metric, "mask_threshold")


class Network(torch.nn.Module):
    def __init__(self, *metrics):
        super().__init__()
        self.layer, self.metrics = torch.nn.Linear(2, 1), torch.nn.ModuleList(metrics)

    def forward(self, inputs):
        return self.layer(inputs)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("convert", [torch.jit.script, lambda network: torch.jit.trace(network, torch.ones(2))])
def test_torchscript(convert):
    used = feed(DisparateImpact(num_groups=3), *DATA)
    expected = used.compute()
    network = Network(
        used,
        AUCGap(),
        feed(AUCGap(), PREDS, TARGET, NAMES),
        feed(DiceGap(num_classes=3), *label_maps(6), GROUP[:6]),
        ClassificationFairness(),
        torchfair.SegmentationFairness(),
        torchfair.Disparity(lambda preds, target: preds.mean()),
        torchfair.ScoreGap(),
        torchfair.PerGroup(MeanAbsoluteError(), "gap"),
        MetricCollection([AUCGap(), AccuracyGap()]),
    )
    file = io.BytesIO()
    torch.jit.save(convert(network), file)
    assert torch.jit.load(io.BytesIO(file.getvalue()))(torch.ones(2)) == network(torch.ones(2))
    assert used.compute() == expected


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("make", [AUCGap, lambda: DisparateImpact(num_groups=3)])
def test_what_torchmetrics_checks_of_its_own_metrics(make):
    metric = make()
    for constant in ("is_differentiable", "higher_is_better", "full_state_update"):
        with pytest.raises(RuntimeError, match="const"):
            setattr(metric, constant, True)
    torch.jit.script(metric)
    assert type(metric.clone()) is type(metric)
    metric = pickle.loads(pickle.dumps(metric.to("cpu")))
    assert not metric(PREDS.clone().requires_grad_(), TARGET, GROUP).requires_grad
    assert hash(metric)
    assert metric.state_dict() == {}
    assert metric.compute() == metric.set_dtype(torch.half).compute() == metric.double().compute()


class TestWrappers:
    def test_counts_follow_their_buffer_into_shared_memory(self):
        preds, target, groups = scored(200)
        data = torch.stack([preds, 1 - preds], 1), torch.stack([target, target], 1), groups
        options = {"num_groups": int(groups.max()) + 1, "num_labels": 2, "threshold": 0.5, "average": None}
        metric = ClasswiseWrapper(AccuracyGap(**options))
        metric.update(*(column[:10] for column in data))
        metric.share_memory()
        metric.update(*(column[10:] for column in data))
        assert list(metric.compute().values()) == F.accuracy_gap(*data, **options).tolist()

    @pytest.mark.parametrize("groups", [NAMES, {"sex": NAMES, "code": GROUP}, GROUP.numpy()])
    def test_bootstrapper_refuses_what_it_would_not_resample(self, groups):
        wrapper = BootStrapper(AUCGap(), sampling_strategy="multinomial").clone()
        with pytest.raises(TypeError, match="resamples only tensors.*interval"):
            wrapper.update(PREDS, TARGET, groups)

    def test_bootstrapper_refuses_ids(self):
        with pytest.raises(TypeError, match="sample_ids"):
            BootStrapper(AUCGap()).update(*DATA, sample_ids=torch.arange(200))

    def test_bootstrapper_with_tensors(self):
        torch.manual_seed(0)
        metric, data = AUCGap(), scored(2000)
        wrapper = BootStrapper(metric, 20)
        wrapper.update(*data[:2], {"site": data[2]})
        assert wrapper.compute()["mean"] == pytest.approx(float(F.auc_gap(*data)), abs=0.02)
        assert metric(PREDS, TARGET, NAMES) == F.auc_gap(*DATA)

    @pytest.mark.parametrize("options", [{}, {"num_groups": 3, "threshold": 0.5}])
    def test_classwise_survives_the_move_that_logging_makes(self, options):
        data = torch.stack([PREDS, 1 - PREDS**2], 1), torch.stack([TARGET, 1 - TARGET], 1), GROUP
        options |= {"num_labels": 2, "average": None}
        wrapper = ClasswiseWrapper(AccuracyGap(**options))
        for rows in torch.arange(200).split(50):
            wrapper.to("cpu")(*(column[rows] for column in data))
        assert list(wrapper.compute().values()) == list(F.accuracy_gap(*data, **options))

    @pytest.mark.parametrize(("metric", "options"), [(AUCGap, {}), (DisparateImpact, {"num_groups": 3})])
    def test_running(self, metric, options):
        wrapper = feed(Running(metric(**options), window=3), *DATA, batch_size=40)
        assert wrapper.compute() == metric(**options)(*SECOND)
        with pytest.raises(TorchMetricsUserError, match="Running"):
            wrapper.to("cpu").compute()

    def test_min_max_and_multioutput(self):
        assert feed(MinMaxMetric(AUCGap()), PREDS, TARGET, NAMES).compute()["raw"] == F.auc_gap(*DATA)
        wrapper = feed(MultioutputWrapper(AUCGap(), 2), *(column[:, None].expand(-1, 2) for column in DATA))
        assert wrapper.compute().tolist() == [F.auc_gap(*DATA)] * 2


@pytest.mark.parametrize("options", [{}, {"num_groups": 3}])
def test_threads_lose_no_samples(options):
    metric = ClassificationFairness(metrics=["disparate_impact"], **options)

    def work(thread):
        for step, rows in enumerate(torch.arange(200).split(2)):
            (metric.update if step % 20 else metric)(PREDS[rows], TARGET[rows], GROUP[rows])

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(4)))
    finally:
        sys.setswitchinterval(interval)
    assert metric.report().by_group["n"].tolist() == (4 * GROUP.bincount()).tolist()
    assert metric.update_count == 400


def with_header(state, change):
    header = json.loads(bytes(state["header"].tolist()))
    change(header)
    state["header"] = torch.tensor(list(json.dumps(header).encode()), dtype=torch.uint8)


DAMAGE = {
    "no header": lambda state: state.pop("header"),
    "no column": lambda state: state.pop("column_1"),
    "header alone": lambda state: [state.pop(key) for key in list(state) if key != "header"],
    "cut header": lambda state: state.update(header=state["header"][:-9]),
    "header as floats": lambda state: state.update(header=state["header"].bfloat16()),
    "header as text": lambda state: state.update(header="{}"),
    "no field": lambda state: with_header(state, lambda header: header.pop("width")),
    "no names": lambda state: with_header(state, lambda header: header["columns"].clear()),
    "other names": lambda state: with_header(state, lambda header: header["columns"].reverse()),
    "short column": lambda state: state.update(column_0=state["column_0"][1:]),
    "all cut": lambda state: state.update({key: state[key][:0] for key in state if key != "header"}),
    "cast": lambda state: state.update(column_0=state["column_0"].half()),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("options", [{}, {"num_groups": 3}])
def test_damaged_state_is_refused_and_loses_nothing(options, damage):
    saved, loaded = feed(DisparateImpact(**options), *FIRST), feed(DisparateImpact(**options), *DATA)
    saved.persistent(True)
    state = saved.state_dict()
    DAMAGE[damage](state)
    with pytest.raises(ValueError, match="is damaged.*intact copy"):
        loaded.load_state_dict(state, strict=False)
    assert loaded.compute() == F.disparate_impact(*DATA)


def test_several_ranks_with_no_process_group_are_refused(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(RuntimeError, match="2 ranks but no torch.distributed process group.*sync_on_compute=False"):
        feed(AUCGap(), *DATA).compute()
    assert feed(AUCGap(sync_on_compute=False), *DATA).compute() == AUCGap()(*DATA) == F.auc_gap(*DATA)
