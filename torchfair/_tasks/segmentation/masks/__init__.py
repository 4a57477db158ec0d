"""Masks in memory -> voxel counts, and the rules by which their shapes and values are read."""
