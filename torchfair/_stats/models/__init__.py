"""Several models on the same samples, and several runs of one model."""
