"""From samples to estimates: statistics, comparisons, variances, intervals and tests."""
