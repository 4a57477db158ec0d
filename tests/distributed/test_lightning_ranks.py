"""Real Trainers on several ranks, with data that does not divide evenly among them."""

import json

import pytest
from replay import expected_auc_gap, expected_report, samples
from support import ROOT, run_python

pytestmark = pytest.mark.filterwarnings("ignore::torchfair.FairnessWarning")


def run(folder, package, strategy, devices):
    output = run_python(ROOT / "tests/programs/trainer_ranks.py", package, strategy, devices, folder, cwd=folder)
    assert "sync_dist" not in output
    return [json.loads(path.read_text()) for path in sorted(folder.glob("seen_*.json"))]


def assert_same_as_one_process(text, rows):
    assert text == expected_report(rows).to_json()


def assert_exact_fit(seen, devices, folder):
    loaders = [samples(), samples(devices * 8 + 1, seed=1)]
    assert seen["logged"]["train_gap"] == expected_auc_gap(samples(43, seed=2))
    assert seen["history"] == pytest.approx(list(map(expected_auc_gap, loaders)) * 2)
    for index, rows in enumerate(loaders):
        assert_same_as_one_process(seen["reports"][index], rows)
        assert seen["logged"][f"gap/dataloader_idx_{index}"] == expected_auc_gap(rows)
        assert seen["logged"][f"val_fairness/dataloader_{index}/sex/auc_gap"] == expected_auc_gap(rows)
        (file,) = folder.glob(f"fairness/val_dataloader_{index}_epoch=1_*.json")
        assert json.loads(file.read_text()) | {"intervals": None} == json.loads(seen["reports"][index]) | {
            "intervals": None
        }
    assert not any("sync_dist" in warning or "sample_ids" in warning for warning in seen["warnings"])


@pytest.mark.parametrize(("package", "strategy"), [("pytorch_lightning", "ddp_spawn"), ("lightning", "ddp_fork")])
def test_the_calling_process_gets_the_exact_report(tmp_path, package, strategy):
    (seen,) = run(tmp_path, package, strategy, 2)
    assert_exact_fit(seen["fit"], 2, tmp_path)
    assert seen["fit"]["verdicts"] == expected_report(samples()).verdicts().to_json()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("ddp")


@pytest.fixture(scope="module")
def ranks(folder):
    return run(folder, "lightning", "ddp", 3)


class TestThreeRanks:
    def test_fit_is_exact_on_every_rank(self, ranks, folder):
        assert len(ranks) == 3
        for seen in ranks:
            assert_exact_fit(seen["fit"], 3, folder)

    def test_hundreds_of_keys_cost_no_more_collectives(self, ranks):
        (few, cost_of_few), (many, cost_of_many) = ranks[0]["keys and collectives"]
        assert many > few + 200
        assert cost_of_many == cost_of_few > 0

    def test_plain_self_log_needs_no_callback(self, ranks):
        assert [seen["no callback"]["logged"] for seen in ranks] == [{"gap": expected_auc_gap(samples())}] * 3

    @pytest.mark.parametrize(
        ("name", "rows"),
        [
            ("validate after fit", slice(None)),
            ("subset", slice(5, 36)),
            ("shuffled", slice(None)),
            ("limited", slice(24)),
            ("sorted", slice(None)),
            ("backwards", slice(None)),
            ("own batches", slice(None)),
            ("hidden sampler", slice(None)),
            ("any order", slice(None)),
            ("opaque sampler", slice(None)),
            ("not split", slice(None)),
        ],
    )
    def test_each_sample_counts_once(self, ranks, name, rows):
        seen = ranks[0][name]
        assert_same_as_one_process(seen["reports"][0], samples()[rows])
        assert seen["logged"]["gap"] == expected_auc_gap(samples()[rows])
        assert not any("sample_ids" in warning for warning in seen["warnings"])

    def test_ids_work_with_any_order(self, ranks):
        assert ranks[0]["backwards with ids"]["logged"]["gap"] == expected_auc_gap(samples())

    def test_a_collate_function_that_filters(self, ranks):
        assert_same_as_one_process(ranks[0]["filtered"]["reports"][0], samples()[:3] + samples()[6:])

    @pytest.mark.parametrize(("name", "kept"), [("epoch end", 6), ("batch start", 41), ("decisions", 41)])
    def test_other_hooks_and_decisions_are_exact_too(self, ranks, name, kept):
        report = json.loads(ranks[0][name]["reports"][0])
        assert report["overall"]["n"] == kept
        assert not any("sample_ids" in warning for warning in report["warnings"])

    def test_sorted_decisions_lose_no_row_and_say_so(self, ranks):
        report = json.loads(ranks[0]["sorted decisions"]["reports"][0])
        assert report["overall"]["n"] == 42
        assert any("sample_ids" in warning for warning in report["warnings"])

    def test_an_update_that_is_not_one_row_a_sample_warns_once(self, ranks):
        seen = ranks[0]["two rows a sample"]
        assert seen["logged"]["gap"] == expected_auc_gap([*samples(), samples()[0]])
        assert sum("sample_ids" in warning for warning in seen["warnings"]) == 1
        assert_same_as_one_process(seen["reports"][0], samples())  # the callback's own update is regular
