"""Checks intervals and tests on data whose truth is known: `python -m benchmarks.simulation`."""
