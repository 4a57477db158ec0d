"""How far a metric could be from the truth, and whether a fair model could have shown it."""

from torchfair._uncertainty.intervals import class_interval, group_intervals, metric_interval
from torchfair._uncertainty.methods import METHODS, REFERENCES
from torchfair._uncertainty.results import GroupIntervals, Interval, IntervalOptions

__all__ = [
    "METHODS",
    "REFERENCES",
    "GroupIntervals",
    "Interval",
    "IntervalOptions",
    "class_interval",
    "group_intervals",
    "metric_interval",
]
