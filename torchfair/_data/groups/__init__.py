"""The `groups` argument and its options, read into attributes."""
