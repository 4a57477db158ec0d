"""Samples, statistics and comparisons: what every task shares."""
