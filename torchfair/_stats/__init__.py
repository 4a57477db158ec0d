"""From samples to numbers.

The files here give values: an `Evaluation` compares a `Statistic` of each group's `Samples`, as a `Definition` says.
The folders give their uncertainty, and each builds on those before it: variance, intervals, contrasts, models.
The subgroup search has a test of its own.
"""
