"""Where a sample has several scores, as one for each organ, only those that every model has are compared."""

from collections.abc import Mapping

import numpy as np

from torchfair._data.host import HostBatch
from torchfair._data.roles import Role
from torchfair._report.analysis import Analysis
from torchfair._stats.evaluation import Evaluation
from torchfair._stats.models.shared_samples import SharedSamples


def with_shared_scores(
    analyses: Mapping[str, Analysis], shared: Mapping[str, SharedSamples]
) -> tuple[dict[str, Evaluation], int]:
    """Each model with NaN wherever another has it; and how many of the shared samples' scores that takes away."""
    batches = {name: _batch(analysis) for name, analysis in analyses.items()}
    rows = {name: _in_the_baseline_s_order(each) for name, each in shared.items()}
    roles = next(iter(analyses.values())).task.roles
    common = set.intersection(*(set(batch.columns) for batch in batches.values()))
    blanked: dict[str, dict[str, np.ndarray]] = {name: {} for name in analyses}
    left_out = 0
    for column in roles.select(common, Role.OUTPUT):
        scores = {name: batch.columns[column] for name, batch in batches.items()}
        if any(each.ndim > 1 for each in scores.values()):
            continue
        lacking = np.array([np.isnan(scores[name][rows[name]]) for name in analyses])
        differs = lacking.any(0) & ~lacking.all(0)
        if differs.any():
            left_out += int(differs.sum())
            for name in analyses:
                blanked[name][column] = scores[name].astype(np.result_type(scores[name], np.float32))
                blanked[name][column][rows[name][differs]] = np.nan
    if not left_out:
        return {name: analysis.evaluation for name, analysis in analyses.items()}, 0
    return {name: each.task.with_outputs(each.evaluation, blanked[name]) for name, each in analyses.items()}, left_out


def _batch(analysis: Analysis) -> HostBatch:
    assert analysis.cohort.batch is not None
    return analysis.cohort.batch


def _in_the_baseline_s_order(shared: SharedSamples) -> np.ndarray:
    rows = np.flatnonzero(shared.everyone.codes == 0)
    return rows[shared.place[rows].argsort()]
