"""Accumulating, merging, storing and syncing samples. A state is a value: adding to it makes a new one."""
