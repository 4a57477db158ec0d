"""What the sync does with the ranks' rows, over many real samplers. `test_loops.py` runs it in real processes."""

import itertools
from functools import partial

import numpy as np
import pytest
import torch
from accelerate.data_loader import BatchSamplerShard
from support import feed, label_maps, real_data, scored
from torch.utils.data import BatchSampler, DataLoader, DistributedSampler

from torchfair import AUCGap, DiceGap, DisparateImpact
from torchfair._lightning.sampling import sampling_of
from torchfair._state import job
from torchfair._state.pooling import pool_ranks
from torchfair._tasks.task import warnings_about_ranks

SYNCED = {"distributed_available_fn": lambda: True}
STATES = {"rows": lambda: AUCGap(**SYNCED), "counts": lambda: DisparateImpact(num_groups=2, **SYNCED)}
N = 5000
DATA = PREDS, TARGET, GROUP = scored(N, 2)
DECISIONS = (PREDS > 0.5).long(), TARGET, GROUP
HALF = PREDS.bfloat16(), TARGET, GROUP


@pytest.fixture(params=STATES)
def make(request):
    return STATES[request.param]


def pool(metrics):
    """The ranks' samples as one batch, and whether that comes with a warning."""
    joined = pool_ranks([metric._state for metric in metrics], metrics[0]._task)
    return joined, bool(warnings_about_ranks(joined.info))


def fed(make, data, batches, noise=0.0):
    metric = make()
    for batch in batches:
        preds, *rest = (column[batch] for column in data)
        metric.update(preds * (1 - noise * torch.rand(len(preds))) if noise else preds, *rest)
    return metric


def size_and_warning(make, data, ranks, noise=0.0):
    joined, warned = pool([fed(make, data, batches, noise) for batches in ranks])
    return joined.samples(), warned


def size_and_possible(make, data, ranks, noise=0.0):
    joined, warned = pool([fed(make, data, batches, noise) for batches in ranks])
    assert not warned
    return joined.samples(), joined.info.possible_repeats


def assert_holds(joined, make, data, n):
    expected = fed(make, data, [list(range(n))])._state.batch()
    assert sorted(zip(*(column.tolist() for column in joined.columns.values()), strict=True)) == sorted(
        zip(*(column.tolist() for column in expected.columns.values()), strict=True)
    )


def distributed(n, ranks, batch_size, shuffle=False):
    samplers = [DistributedSampler(range(n), ranks, rank, shuffle) for rank in range(ranks)]
    return [list(BatchSampler(sampler, batch_size, False)) for sampler in samplers]


def accelerated(n, ranks, batch_size, split=False):
    batches = BatchSampler(range(n), batch_size * (ranks if split else 1), False)
    return [list(BatchSamplerShard(batches, ranks, rank, split)) for rank in range(ranks)]


@pytest.mark.parametrize("deal", [distributed, accelerated])
def test_each_sample_counts_once(make, deal):
    for n, ranks, batch_size, other in itertools.product((16, 21), (2, 3, 8, 32), (1, 4, 32), (False, True)):
        dealt = deal(n, ranks, batch_size, other)
        joined, warned = pool([fed(make, DATA, batches) for batches in dealt])
        assert not warned
        assert_holds(joined, make, DATA, n)
        assert joined.info.repeats == sum(len(batch) for rank in dealt for batch in rank) - n


@pytest.mark.parametrize("deal", [distributed, accelerated])
@pytest.mark.parametrize("n", [21, 4999])
def test_one_update_at_the_end_and_twins_that_differ_by_rounding(make, deal, n):
    dealt = deal(n, 2, 8)
    assert size_and_warning(make, DATA, [[list(itertools.chain(*batches))] for batches in dealt]) == (n, False)
    torch.manual_seed(0)
    assert size_and_warning(make, DATA, deal(n, 2, 100), noise=3e-7) == (n, False)


@pytest.mark.parametrize("n", [21, 999])
def test_twins_that_differ_by_mixed_precision_are_left_out_or_counted(make, n):
    torch.manual_seed(0)
    assert size_and_possible(make, DATA, distributed(n, 2, 8), noise=5e-4) in [(n, 0), (n + 1, 1)]


@pytest.mark.parametrize("options", [{}, {"num_groups": 2}])
def test_real_scores_that_crowd_near_zero_with_many_ties(options):
    def make():
        return DisparateImpact(num_labels=6, **options, **SYNCED)

    ecg = real_data("ecg.csv")
    columns = ecg.filter(like="prob_").astype("float32"), ecg.filter(like="y_"), ecg.sex.factorize()[0]
    data = [torch.tensor(np.array(column)) for column in columns]
    for ranks in (2, 4):
        assert size_and_warning(make, data, distributed(827, ranks, 32)) == (827, False)
    assert size_and_warning(make, data, distributed(826, 2, 32)) == (826, False)


def test_masks():
    data = *label_maps(21, 3, (16, 16)), GROUP
    for ranks in (distributed(21, 2, 4), distributed(21, 8, 1), accelerated(21, 4, 2), [[list(range(21))]] * 2):
        assert size_and_warning(lambda: DiceGap(num_classes=3, **SYNCED), data, ranks) == (21, False)


def test_empty_masks_prove_nothing():
    masks = label_maps(22, 2, (16, 16))
    for mask in masks:
        mask[[0, 21]] = 0
    data = *masks, torch.arange(22) % 3
    assert size_and_warning(lambda: DiceGap(**SYNCED), data, distributed(22, 2, 4))[0] == 22


@pytest.mark.parametrize("data", [DECISIONS, HALF, (PREDS.round(decimals=1), TARGET, GROUP)])
def test_coarse_scores_prove_nothing_and_are_counted(make, data):
    assert size_and_possible(make, data, distributed(21, 2, 4)) == (22, 1)
    assert size_and_possible(make, data, distributed(21, 8, 4)) in [(21, 0), (24, 3)]
    assert size_and_possible(make, data, accelerated(21, 2, 8)) in [(21, 0), (32, 11)]
    assert size_and_warning(make, data, [[list(range(2000))]] * 2) in [(2000, False), (4000, True)]


def test_sorted_batches_and_pooled_loaders_lose_no_row(make):
    by_score = [[sorted(batch, key=PREDS.__getitem__) for batch in rank] for rank in distributed(21, 2, 4)]
    assert size_and_warning(make, DATA, by_score) in [(21, False), (22, False)]
    second = [[[row + 21 for row in batch] for batch in rank] for rank in distributed(30, 2, 4)]
    twice = [first + more for first, more in zip(distributed(21, 2, 4), second, strict=True)]
    assert size_and_warning(make, DATA, twice) == (52, False)


def test_a_sample_that_the_data_holds_twice_is_kept(make):
    rows = torch.tensor([*range(13), 4, *range(13, 21)])
    assert size_and_warning(make, [column[rows] for column in DATA], distributed(22, 2, 4)) == (22, False)


def ecg(labels):
    table = real_data("ecg.csv")
    columns = table.filter(regex=f"prob_{labels}").astype("float32"), table.filter(regex=f"y_{labels}")
    return [torch.tensor(np.array(column)).squeeze(1) for column in columns] + [torch.tensor(table.sex.factorize()[0])]


KINDS = {
    "float32": lambda: DATA,
    "logits": lambda: (PREDS.logit(), TARGET, GROUP),
    "near 0": lambda: (PREDS**12, TARGET, GROUP),
    "untrained": lambda: (0.52 + 1e-4 * PREDS, TARGET, GROUP),
    "near 1": lambda: (1 - PREDS**10, TARGET, GROUP),
    "bfloat16": lambda: HALF,
    "sigmoid of bfloat16": lambda: (PREDS.logit().bfloat16().float().sigmoid(), TARGET, GROUP),
    "two decimals": lambda: (PREDS.round(decimals=2), TARGET, GROUP),
    "a tree's leaves": lambda: (PREDS[(PREDS * 30).long()], TARGET, GROUP),
    "decisions": lambda: DECISIONS,
    "one label of the ECGs": lambda: ecg("RBBB"),
}


def random_runs(data, runs, padded):
    """The samples in a random order, how many there are, and each rank's batches of them."""
    random = np.random.default_rng(0)
    for _ in range(runs):
        ranks, share = int(random.choice([2, 2, 3, 4, 8])), int(random.choice([2, 5, 12, 40, 100]))
        n = ranks * share - padded * int(random.integers(1, ranks))
        order = torch.from_numpy(random.permutation(len(data[0]))[:n])
        yield [column[order] for column in data], n, distributed(n, ranks, 64)


@pytest.mark.parametrize("kind", KINDS)
def test_unpadded_runs_are_quiet_and_exact(make, kind):
    for data, n, ranks in random_runs(KINDS[kind](), 25, padded=False):
        assert size_and_warning(make, data, ranks) == (n, False)


@pytest.mark.parametrize("kind", KINDS)
def test_a_repeat_is_left_out_or_counted(kind):
    for data, n, ranks in random_runs(KINDS[kind](), 15, padded=True):
        size, possible = size_and_possible(STATES["rows"], data, ranks)
        assert n <= size <= n + possible
        assert size == n or kind not in ("float32", "logits", "near 0")


@pytest.mark.parametrize("noise", [0, 1e-6])
def test_padded_runs_of_the_ecg_scores_are_exact(noise):
    torch.manual_seed(0)
    for data, n, ranks in random_runs(ecg(""), 50, padded=True):
        metrics = [AUCGap(num_labels=6, **SYNCED) for _ in ranks]
        for metric, batches in zip(metrics, ranks, strict=True):
            preds, *rest = (column[list(itertools.chain(*batches))] for column in data)
            metric.update(preds * (1 - noise * torch.rand(preds.shape)), *rest)
        assert pool(metrics)[0].samples() == n


def test_a_crowded_score_beside_true_repeats_is_kept(make):
    """Samples 0 and 1 are repeated. Dealt in batches of two, sample 8 would be a repeat of sample 3 as well."""
    scores = PREDS[:10].clone()
    scores[[3, 8]] = 0
    data = scores, torch.zeros(10, dtype=torch.int64), torch.zeros(10, dtype=torch.int64)
    assert size_and_possible(make, data, distributed(10, 3, 4)) == (10, 1)


def test_a_fine_score_is_proof_among_few_rows_with_many_ties(make):
    scores = torch.tensor([0.021447718, *[0, 0, 2**-25, 2**-24] * 5])
    assert size_and_possible(make, (scores, TARGET, GROUP), distributed(21, 2, 4)) == (21, 0)


@pytest.mark.parametrize("scores", [[1, 0, 1, 0], [0.9, 0.8, 0.2, 0.1], PREDS[:4].tolist()])
def test_shares_that_merely_look_alike_are_kept(make, scores):
    data = torch.tensor(scores * 10), torch.tensor([1, 0] * 20), torch.tensor([0, 0, 1, 1] * 10)
    assert size_and_warning(make, data, [[list(range(20))], [list(range(20, 40))]])[0] == 40


@pytest.mark.parametrize("n", [21, N])
@pytest.mark.parametrize("noise", [0, 3e-7])
def test_ranks_with_the_same_samples_in_any_order(make, n, noise):
    torch.manual_seed(0)
    assert size_and_warning(make, DATA, [torch.randperm(n).split(500) for _ in range(3)], noise) == (n, False)


def test_copies_of_padded_shares(make):
    first, second = distributed(21, 2, 4)
    for ranks in ([first, first, second, second], [first, second, first, second]):
        joined, warned = pool([fed(make, DATA, batches) for batches in ranks])
        assert (joined.samples(), joined.info.repeats, warned) == (21, 23, False)


@pytest.mark.parametrize("data", [DATA, DECISIONS])
def test_a_state_that_every_rank_loaded_counts_once_whatever_follows(make, data):
    saved = feed(make(), *data, rows=torch.arange(40, 47))
    saved.persistent(True)
    metrics = [make(), make()]
    for metric in metrics:
        metric.load_state_dict(saved.state_dict())
    joined, warned = pool(metrics)
    assert (joined.samples(), warned) == (7, False)
    for metric, rows in zip(metrics, torch.arange(40).split([25, 15]), strict=True):
        feed(metric, *data, rows=rows)
    assert_holds(pool(metrics)[0], make, data, 47)


def in_a_trainer(make, data, n, ranks, training=False, **loader_options):
    """Each rank's metric, told about its loader as a Trainer's hooks tell it."""
    metrics, seen = [], set()
    for rank in range(ranks):
        loader = DataLoader(range(n), sampler=DistributedSampler(range(n), ranks, rank), **loader_options)
        sampling, metric = sampling_of(loader, (0, 0), len(loader), not training), make()
        for index, rows in enumerate(loader):
            job.current = job.Job(ranks, partial(sampling.at_batch, index))
            preds, *rest = (column[rows] for column in data)
            metric.update(torch.rand(len(rows)) if training else preds, *rest)
            seen.update(rows.tolist())
        metrics.append(metric)
    job.current = job.Job()
    return *pool(metrics), len(seen)


@pytest.mark.parametrize(("data", "training"), [(DATA, False), (DECISIONS, False), (HALF, False), (DATA, True)])
def test_a_trainer_s_sampler_settles_any_scores(make, data, training):
    for n, ranks, batch_size, drop in itertools.product((1, 3, 16, 21), (2, 8), (1, 2, 4), (False, True)):
        joined, warned, seen = in_a_trainer(make, data, n, ranks, training, batch_size=batch_size, drop_last=drop)
        assert (joined.samples(), warned) == (seen, False)


@pytest.mark.parametrize("data", [DATA, HALF, DECISIONS])
def test_in_a_trainer_a_sorted_batch_loses_only_a_repeat(make, data):
    def sorting(rows):
        return torch.tensor(sorted(rows, key=PREDS.__getitem__))

    for n, ranks in itertools.product(range(17, 24), (2, 4)):
        joined, warned, _ = in_a_trainer(make, data, n, ranks, batch_size=4, collate_fn=sorting)
        if data is not DATA and warned:
            assert joined.samples() > n
        else:
            assert not warned
            assert_holds(joined, make, data, n)
