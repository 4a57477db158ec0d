"""Masks that are stored in files."""
