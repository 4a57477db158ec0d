"""The limits that `python -m benchmarks --device standin` prints. Counts do not vary, so tests can hold them."""

import pytest

from benchmarks.counts import all_counts

pytestmark = pytest.mark.standin


@pytest.mark.parametrize("count", all_counts(), ids=lambda count: count.work)
def test_within_the_limit(count):
    value, causes = count.ours()
    assert value <= count.most, f"\n{causes}"
