"""21 samples on four real processes, with no ids. `programs/four_ranks.py` runs the loops."""

import pickle

import pytest
import torch
from programs import four_ranks
from programs.four_ranks import DATA, GROUP, KINDS, PREDS, RANKS, TARGET, outcome
from sklearn.metrics import roc_auc_score
from support import feed, run_python, scored

from torchfair import functional as F

LEFT_OUT = {
    "torchrun": [3],
    "shuffled": [3],
    "one update": [3],
    "fabric": [3],
    "accelerate": [11],
    "gather_for_metrics": [63],
    "not split": [63],
    "loaded": [63],
    "model parallel": [22, 1],
}


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loops")
    run_python(four_ranks.__file__, folder)
    return [pickle.loads((folder / f"{rank}.pickle").read_bytes()) for rank in range(RANKS)]


def is_exact(ranks, kind, loop):
    make, data = KINDS[kind]
    assert all(seen[kind][loop] == ranks[0][kind][loop] for seen in ranks)
    return ranks[0][kind][loop][0] == outcome(feed(make(), *data))[0]


def is_warned(ranks, kind, loop):
    return any("sample_ids" in warning for warning in ranks[0][kind][loop][1])


@pytest.mark.parametrize("loop", LEFT_OUT)
@pytest.mark.parametrize("kind", ["rows", "counts", "label counts", "masks"])
def test_each_sample_counts_once_and_the_report_counts_the_rest(ranks, kind, loop):
    assert is_exact(ranks, kind, loop)
    assert not is_warned(ranks, kind, loop)
    assert ranks[0][kind][loop][2] == sum(LEFT_OUT[loop])


@pytest.mark.parametrize("kind", ["rows", "counts", "label counts", "masks"])
def test_sorted_batches_lose_no_sample(ranks, kind):
    assert ranks[0][kind]["sorted"][2] == 0 or is_exact(ranks, kind, "sorted")


@pytest.mark.parametrize("loop", LEFT_OUT)
def test_decisions_are_dropped_only_where_their_source_is_known(ranks, loop):
    is_known = loop in ("loaded", "model parallel")
    assert is_exact(ranks, "decisions", loop) == is_known
    assert is_warned(ranks, "decisions", loop) == (loop in ("gather_for_metrics", "not split"))
    assert ranks[0]["decisions"][loop][3] == (0 if is_known else sum(LEFT_OUT[loop]))


def test_one_rank_may_look_again(ranks):
    seen = ranks[0]["second looks"]
    aucs = {str(code): roc_auc_score(TARGET[code == GROUP], PREDS[code == GROUP]) for code in range(2)}
    assert seen["by group"] == [pytest.approx(aucs)] * 5
    assert "NaN" in seen["error"]


def test_an_update_with_no_rows_ends_the_cache_too(ranks):
    data = [torch.cat([column, more[:5]]) for column, more in zip(DATA, scored(6, 2, seed=1), strict=True)]
    expected = float(F.auc_gap(*data)), float(F.equalized_odds_score(*data))
    assert [seen["second looks"]["after an update"] for seen in ranks] == [expected] * RANKS


def test_a_subclass_s_own_state_is_synced(ranks):
    expected = float(F.auc_gap(*DATA)), 21
    assert ranks[0]["second looks"]["subclass again"] == expected
    for own, seen in zip([6, 5, 5, 5], (seen["second looks"] for seen in ranks), strict=True):
        assert seen["subclass"] == (expected, own)
        assert seen["subclass synced"] == seen["subclass on step"] == expected
        assert seen["subclass forward"] == own


def test_after_the_group_is_closed_only_a_share_is_refused(ranks):
    assert ranks[0]["alone afterwards"] == F.auc_gap(*DATA)
    assert "4 ranks but no torch.distributed process group" in ranks[0]["too late"]
