"""Three real gloo processes. `programs/three_ranks.py` runs the scenarios; the expectations are here."""

import math
import pickle

import pytest
import torch
from programs import three_ranks
from programs.three_ranks import DATA, SAME_AS_ONE_PROCESS, SHARES
from support import feed, run_python

from torchfair import functional as F


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    run_python(three_ranks.__file__, folder)
    ranks = [pickle.loads((folder / f"{rank}.pickle").read_bytes()) for rank in range(3)]
    return {name: [rank[name] for rank in ranks] for name in ranks[0]}


def auc_gap(rows=slice(None)):
    return float(F.auc_gap(*(column[rows] for column in DATA)))


@pytest.mark.parametrize("name", SAME_AS_ONE_PROCESS)
def test_uneven_ranks_an_empty_rank_and_a_name_that_one_rank_sees(seen, name):
    make, data = SAME_AS_ONE_PROCESS[name]
    assert seen[name] == [three_ranks.result(feed(make(), *data))] * 3


def test_intervals_weights_subjects_volumes_and_labels(seen):
    assert seen["extras"] == [three_ranks.extras(feed)] * 3


def test_two_collectives_for_a_value_or_a_whole_report(seen):
    assert seen["collectives"] == [[2, 0, 2]] * 3  # a second look is answered from the cache


def test_without_a_cache_a_rank_with_no_new_update_still_takes_part(seen):
    assert seen["after one rank updates"] == [auc_gap(torch.arange(202) % 101)] * 3


def test_explicit_sync_counts_nothing_twice(seen):
    assert seen["synced"] == seen["unsynced"] == [float(F.disparate_impact(*DATA))] * 3


@pytest.mark.parametrize(("kind", "function"), [("rows", F.auc_gap), ("counts", F.disparate_impact)])
def test_bad_values_on_one_rank_fail_on_all_and_sync_still_works(seen, kind, function):
    assert all("preds is NaN for 2 samples" in message for message in seen[f"bad {kind}"])
    assert seen[f"{kind} after an error"] == [float(function(*DATA))] * 3


def test_ranks_that_disagree_all_fail(seen):
    assert all("other settings: threshold" in message for message in seen["other settings"])
    assert all("name 0" in message and "name 2" in message for message in seen["other attributes"])


def test_sample_ids_count_once_across_ranks(seen):
    assert seen["ids"] == [float(F.disparate_impact(*DATA))] * 3


def test_sync_options(seen):
    first, last = auc_gap(SHARES[0]), auc_gap(SHARES[2])
    assert seen["process group"] == [first, first, last]
    assert seen["no sync"] == pytest.approx([first, math.nan, last], nan_ok=True)
    assert seen["own function"] == seen["on step"] == [auc_gap()] * 3


def test_no_data_anywhere_is_undefined(seen):
    assert all(map(math.isnan, seen["nobody has data"]))


def test_collection(seen):
    assert seen["collection"] == [{"AUCGap": auc_gap(), "DisparateImpact": float(F.disparate_impact(*DATA))}] * 3
