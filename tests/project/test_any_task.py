"""What a new task relies on."""

from dataclasses import dataclass, replace

import pytest

import torchfair
from torchfair._evaluate import _report
from torchfair._options import Settings, option
from torchfair._stats.comparison import disparity
from torchfair._tasks.catalog import TASKS, task_type
from torchfair._tasks.contents import Contents
from torchfair._tasks.regression import REGRESSION, Regression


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


@dataclass(frozen=True, kw_only=True)
class Ranges(Settings):
    levels: list | None = option(None, "Any list.", same_in=["models"])


class ErrorsOnly(Regression):
    """Its samples lack the target, which is one of its facts."""

    settings: Ranges

    def _read_samples(self, batch, cohort):
        batch = super()._read_samples(batch, cohort)
        errors = {name: column for name, column in cohort.whole.columns.items() if "error" in name}
        cohort.everyone = cohort.whole = replace(cohort.whole, columns=errors)
        return batch


def test_models_are_paired_only_where_the_declared_facts_and_options_agree():
    def report(target, levels):
        return _report(
            ErrorsOnly, {"preds": [1, 2, 4, 8], "target": target, "groups": list("aabb")}, {"levels": levels}
        )

    baseline = report([1, 2, 3, 4], [0.5])
    assert (report([1, 2, 3, 4], [0.5]).contrasts(baseline=baseline)["difference"] == 0).all()
    with pytest.raises(ValueError, match="the target differs in 1 sample"):
        report([1, 2, 3, 5], [0.5]).contrasts(baseline=baseline)
    with pytest.raises(ValueError, match=r"levels differs: \[0.9\] here and \[0.5\] there"):
        report([1, 2, 3, 4], [0.9]).contrasts(baseline=baseline)
