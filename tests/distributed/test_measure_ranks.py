"""Surface, lesion and survival measures on two real gloo processes."""

import pickle

from programs import measure_ranks
from support import run_python


def test_two_ranks_give_the_same_report(tmp_path):
    run_python(measure_ranks.__file__, tmp_path)
    expected, expected_cases = measure_ranks.results(range(measure_ranks.N), True)
    assert expected["overall"]["n_missed"] == 1
    for rank in range(2):
        (report, cases), padded, error, survival = pickle.loads((tmp_path / f"{rank}.pickle").read_bytes())
        assert report == expected
        assert cases.equals(expected_cases)
        assert (padded["by_class"], padded["intervals"]) == (expected["by_class"], expected["intervals"])
        assert "spacing is not a positive number" in error
        assert survival == measure_ranks.survival(range(measure_ranks.N))
