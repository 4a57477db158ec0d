"""What a result must say about how the ranks' samples were put together."""

from torchfair._table.table import PADDING_KEPT, SAME_ON_EVERY_RANK, TableInfo

_ALERTS = {
    PADDING_KEPT: (
        "DistributedSampler repeats samples to even out the ranks, and repeats may be counted here, because it is not "
        "certain which rows they are: the batches are reordered or filtered, or the metric did not get one update for "
        "each batch with one row for each sample. Pass sample_ids to count each sample once."
    ),
    SAME_ON_EVERY_RANK: (
        "Every rank holds the same samples, so each is counted once for each rank, and intervals are too narrow. "
        "Split the data among the ranks, or pass sample_ids or sync_on_compute=False."
    ),
}


def rank_alerts(info: TableInfo) -> list[str]:
    """For a warning from any metric, and for a report."""
    return [alert for flag, alert in _ALERTS.items() if flag in info.flags]


def rank_notes(info: TableInfo) -> list[str]:
    """For a report alone."""
    return []
