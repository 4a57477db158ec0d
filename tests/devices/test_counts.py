"""The limits that `python -m benchmarks --device standin` prints. Counts do not vary, so tests can hold them."""

import pytest

from benchmarks.counts import all_counts

pytestmark = pytest.mark.standin
RACES = [count for count in all_counts() if count.peer == "MONAI" and "launches" in count.work]


@pytest.mark.parametrize("count", all_counts(), ids=lambda count: count.work)
def test_within_the_limit(count):
    value, causes = count.ours()
    assert value <= count.most, f"\n{causes}"


@pytest.mark.parametrize("count", RACES, ids=lambda count: count.work)
def test_dice_launches_no_more_than_monai(count):
    assert count.ours()[0] <= count.theirs()[0]
