"""Samples -> a value for each group. No loop runs over samples or groups, and no result depends on their order."""
