"""From `Estimates` to the intervals and tests of groups and of metrics."""
