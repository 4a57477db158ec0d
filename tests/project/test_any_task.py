"""What a new task relies on."""

from dataclasses import replace

import pytest

import torchfair
from torchfair._options import Settings
from torchfair._stats.comparison import disparity
from torchfair._tasks.catalog import TASKS, task_type
from torchfair._tasks.contents import Contents
from torchfair._tasks.regression import REGRESSION


@pytest.mark.parametrize("task", TASKS)
def test_each_statistic_reads_a_column_that_no_earlier_task_has(task):
    """Otherwise `Disparity` would read its arguments as the earlier task's."""
    for statistic in (*task.catalog.by_group, *task.catalog.others):
        assert task_type(disparity(statistic, "gap")) is task, statistic


@pytest.mark.parametrize(("task", "phrase"), [("interval", "an interval metric"), ("ranking", "a ranking metric")])
def test_a_message_fits_the_name_of_any_task(task, phrase):
    with pytest.raises(ValueError, match=f"'auc_gap' is not {phrase}"):
        Contents.of(replace(REGRESSION, task=task), Settings(metrics=["auc_gap"]))


def test_missing_groups_are_not_explained_with_another_task_s_arguments():
    with pytest.raises(TypeError, match="groups is required") as raised:
        torchfair.Disparity("c_index").update([2, 1], [1, 2], [1, 0])
    assert "preds" not in str(raised.value)
