"""Classifiers: their inputs, thresholds and statistics."""
