"""What a result must say about how the ranks' samples were put together."""

from torchfair._table.table import PADDING_KEPT, SAME_ON_EVERY_RANK, TableInfo

_ALERTS = {
    PADDING_KEPT: (
        "A distributed sampler repeats a few samples to even out the ranks, and some may be counted twice here: the "
        "scores do not prove which rows are repeats, so those were kept. Pass sample_ids to count each sample once."
    ),
    SAME_ON_EVERY_RANK: (
        "Several ranks seem to hold the same samples, but the scores do not prove it, so all were kept. If they are "
        "the same, n is too large and intervals are too narrow. Split the data among the ranks, or pass sample_ids or "
        "sync_on_compute=False."
    ),
}


def rank_alerts(info: TableInfo) -> list[str]:
    """For a warning from any metric, and for a report."""
    return [alert for flag, alert in _ALERTS.items() if flag in info.flags]
