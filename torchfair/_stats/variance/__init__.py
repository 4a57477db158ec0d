"""From samples to `Estimates`: each value's variance, by its influence function or by resampling."""
