"""How far a metric could be from the truth, and whether a fair model could have shown it."""

from torchfair._uncertainty.intervals import class_interval, group_intervals, metric_interval
from torchfair._uncertainty.results import GroupIntervals, Interval, Plan

__all__ = ["GroupIntervals", "Interval", "Plan", "class_interval", "group_intervals", "metric_interval"]
