"""On the stand-in device and on CUDA: the CPU's results to the bit, with no wait in `update`."""

import datetime
from contextlib import contextmanager
from functools import partial

import pytest
import torch
import torch.distributed as dist
from lightning_utilities import apply_to_collection
from metrics.test_invariance import AGE, CASES, GROUP, MATRIX, PREDS, SITE, TARGET, N
from support import feed, label_maps
from torchmetrics import MetricCollection
from torchmetrics.classification import BinaryAccuracy

import torchfair
from tests.devices import standin
from torchfair import ClassificationFairness, SegmentationFairness
from torchfair import functional as F

GUESS, TRUTH = label_maps(N, 3, (7, 6, 5))
ONE_HOT = [torch.nn.functional.one_hot(labels).movedim(-1, 1) for labels in (GUESS, TRUTH)]
LOGITS = torch.randn(ONE_HOT[0].shape, generator=torch.Generator().manual_seed(0)) + ONE_HOT[0]
SIZES = [slice(5 + case % 3) for case in range(N)]

# preds, target and options
MASK_FORMS = {
    "bool": (GUESS > 0, TRUTH > 0, {}),
    "0 and 255": ((GUESS > 0).byte() * 255, (TRUTH > 0).byte() * 255, {}),
    "probabilities": (LOGITS[:, 1:2].sigmoid(), (TRUTH == 1).byte(), {}),
    "binary logits": (LOGITS[:, 1].half(), (TRUTH == 1).float(), {}),
    "one label": (GUESS.float(), TRUTH, {"label": 2}),
    "uint8 labels": (GUESS.byte(), TRUTH.byte(), {"num_classes": 3}),
    "float labels": (GUESS.float(), TRUTH.float(), {"num_classes": 3}),
    "many classes": (GUESS * 70, TRUTH * 70, {"num_classes": 141}),
    "ignored voxels": (GUESS, TRUTH.where(LOGITS[:, 0] < 1, 255), {"num_classes": 3, "ignore_index": 255}),
    "column-major": (GUESS.permute(0, 3, 2, 1), TRUTH.permute(0, 3, 2, 1), {"num_classes": 3}),
    "logits": (LOGITS, TRUTH, {}),
    "tied bfloat16 logits": (LOGITS.round().bfloat16(), TRUTH[:, None], {}),
    "one-hot": (ONE_HOT[0].float(), ONE_HOT[1].float(), {"num_classes": 3}),
    "overlapping channels": (LOGITS, ONE_HOT[1].bool(), {"multilabel": True}),
    "float 0 and 255": ((GUESS > 0) * 255.0, (TRUTH > 0) * 255.0, {}),
    "soft edges": (GUESS > 0, torch.tensor([0, 250, 255], dtype=torch.uint8)[TRUTH], {}),
    "clamped logits": ((LOGITS[:, 1] * 3).clamp(-1, 2), TRUTH == 1, {}),
    "a code among probabilities": (LOGITS[:, 1].sigmoid().where(GUESS > 0, -1), TRUTH == 1, {}),
    "declared shades": ((LOGITS[:, 1].sigmoid() * 255).byte(), TRUTH == 1, {"score_type": "probability"}),
    "two channels": (LOGITS[:, :2].half(), TRUTH == 1, {"mask_threshold": 0.7}),
    "regions": (LOGITS[:, :2], TRUTH, {"regions": {"whole": [1, 2], "core": 2}, "multilabel": True}),
    "list of sizes": (
        *([case[size] > 0 for case, size in zip(side, SIZES, strict=True)] for side in (GUESS, TRUTH)),
        {},
    ),
}
ALL_CASES = CASES | {
    f"masks: {name}": (partial(SegmentationFairness, **options), {"preds": preds, "target": target, "groups": GROUP})
    for name, (preds, target, options) in MASK_FORMS.items()
}
ALL_CASES["regression"] = (torchfair.RegressionFairness, {"preds": AGE + MATRIX[:, 0], "target": AGE, "groups": SITE})
ALL_CASES["scores"] = (
    partial(torchfair.ScoreFairness, higher_is_better={"ssim": True, "error": False}),
    {"scores": {"ssim": PREDS, "error": MATRIX[:, 1].half()}, "groups": GROUP},
)
ALL_CASES["operating point"] = (
    partial(ClassificationFairness, threshold={"sensitivity": 0.9}),
    {"preds": PREDS, "target": TARGET, "groups": GROUP},
)
ALL_CASES["strings first"] = (
    ClassificationFairness,
    {
        "preds": PREDS,
        "target": TARGET,
        "groups": {"site": SITE, "code": GROUP},
        "subject_ids": list(map(str, range(N))),
    },
)


def moved(data, device):
    return apply_to_collection(data, torch.Tensor, torch.Tensor.to, device)


@contextmanager
def no_waits(device):
    if device.type != "cuda":
        with standin.record() as calls:
            yield
        assert calls.waits == 0, calls.by_site("waits")
        return
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.parametrize("case", ALL_CASES)
def test_equal_to_the_cpu(device, case, either_mode):
    make, data = ALL_CASES[case]
    metric = feed(make(), **moved(data, device))
    assert metric.device == device
    assert metric.report().to_json() == feed(make(), **data).report().to_json()


@pytest.mark.parametrize("form", MASK_FORMS)
def test_surfaces_are_equal_to_the_cpu(device, form):
    preds, target, options = MASK_FORMS[form]
    spacing = torch.linspace(0.5, 2, len(target), dtype=torch.float64)[:, None].expand(-1, 3)
    data = {"preds": preds[:4], "target": target[:4], "groups": torch.arange(4) % 2, "spacing": spacing[:4]}
    reports = []
    for inputs in (moved(data, device), data):
        metric = SegmentationFairness(measures=["hd95", "lesion_recall"], **options)
        metric.update(**inputs)
        reports.append(metric.report().to_json())
    assert reports[0] == reports[1]


@pytest.mark.parametrize("form", MASK_FORMS)
def test_surfaces_wait_once_for_a_batch(device, form):
    if device.type == "cuda":
        pytest.skip("only the stand-in counts waits")
    preds, target, options = MASK_FORMS[form]
    metric = SegmentationFairness(measures=["hd95", "lesion_recall"], **options)
    data = moved((preds[:4], target[:4], torch.arange(4) % 2), device)
    spacing = torch.ones(4, 3).to(device)
    with standin.record() as calls:
        metric.update(*data, spacing=spacing)
    sizes = {mask.shape for mask in target[:4]}  # masks of different sizes cannot be one batch
    assert calls.waits <= (1 if len(sizes) == 1 else 4), calls.by_site("waits")


@pytest.mark.parametrize("case", [case for case in ALL_CASES if case != "surfaces"])  # they are measured on the host
def test_update_does_not_wait(device, case):
    make, data = ALL_CASES[case]
    metric, data = make(), moved(data, device)
    with no_waits(device):
        for _ in range(3):
            metric.update(**data)


def test_a_long_epoch_does_not_wait(device):
    metric, batch = torchfair.AUCGap(), moved((PREDS, TARGET, GROUP), device)
    with no_waits(device):
        for _ in range(100):
            metric.update(*batch)
    assert metric.compute().item() == F.auc_gap(PREDS, TARGET, GROUP).item()


@pytest.mark.parametrize("case", ["weights", "counts", "masks"])
def test_intervals_equal_the_cpu_s(device, case, deterministic_mode):
    make, data = CASES[case]
    assert feed(make(), **moved(data, device)).report().intervals().equals(feed(make(), **data).report().intervals())


@pytest.mark.parametrize(
    ("make", "data"),
    [
        (torchfair.AUCGap, (PREDS, TARGET, GROUP)),
        (torchfair.ECEGap, (PREDS, TARGET, GROUP)),
        (partial(torchfair.DisparateImpact, num_groups=3), (PREDS, TARGET, GROUP)),
        (torchfair.DiceGap, (LOGITS, TRUTH, GROUP)),
        (torchfair.ScoreGap, (MATRIX[:, 0], GROUP)),
        (partial(torchfair.PerGroup, BinaryAccuracy(), "gap"), (PREDS, TARGET, GROUP)),
    ],
)
def test_values_are_on_the_device_of_the_inputs(device, make, data, either_mode):
    metric = make()
    for value in (metric(*moved(data, device)), metric.compute()):
        assert value.device == device
        assert value.item() == pytest.approx(make()(*data).item(), abs=1e-7)


def test_a_collection_moves_between_devices(device):
    collection = MetricCollection([torchfair.AUCGap(), torchfair.WorstGroupAUC(), torchfair.AccuracyGap()])
    expected = feed(collection.clone(), PREDS, TARGET, GROUP).compute()
    feed(collection, PREDS, TARGET, GROUP, rows=torch.arange(20)).to(device)
    feed(collection, *moved((PREDS, TARGET, GROUP), device), rows=torch.arange(20, N))
    assert moved(collection.compute(), "cpu") == collection.cpu().compute() == expected


def test_groups_may_stay_on_the_host(device):
    groups = {"code": GROUP, "decade": (AGE // 30).numpy()}
    report = torchfair.evaluate(PREDS.to(device), TARGET.to(device), groups)
    assert report.to_json() == torchfair.evaluate(PREDS, TARGET, groups).to_json()


@pytest.mark.parametrize(
    ("make", "data"),
    [
        (partial(torchfair.DisparateImpact, num_groups=2), (PREDS, TARGET, GROUP + 5)),
        (torchfair.AUCGap, (PREDS, TARGET + 7, GROUP)),
        (partial(torchfair.DiceGap, num_classes=2), (GUESS, TRUTH - 1, GROUP)),
    ],
)
def test_wrong_values_fail_in_compute_and_never_index_out_of_range(device, make, data):
    metric = feed(make(), *moved(data, device))
    with pytest.raises(ValueError) as on_cpu:
        feed(make(), *data).compute()
    with pytest.raises(on_cpu.type):
        metric.compute()


@pytest.mark.parametrize("case", ["attributes", "counts", "dice"])
def test_half_precision(device, case):
    make, data = CASES[case]
    half = data | {key: data[key].half() for key in data.keys() & {"preds", "dice"}}
    with torch.autocast(device.type):
        report = feed(make(), **moved(half, device)).report()
    assert report.to_json() == feed(make(), **half).report().to_json()


@pytest.mark.cuda
@pytest.mark.parametrize("options", [{}, {"compute_on_cpu": True}])
def test_sync_through_nccl(tmp_path, options):
    data = CASES["weights"][1]
    expected = feed(ClassificationFairness(), **data).report().to_json()
    dist.init_process_group("nccl", (tmp_path / "store").as_uri(), datetime.timedelta(seconds=60), world_size=1, rank=0)
    try:
        assert feed(ClassificationFairness(**options), **moved(data, "cuda")).report().to_json() == expected
    finally:
        dist.destroy_process_group()
