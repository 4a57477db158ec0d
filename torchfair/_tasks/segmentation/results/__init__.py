"""Counts -> samples, and what a report says about them."""
