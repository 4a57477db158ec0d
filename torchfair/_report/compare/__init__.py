"""Several models on the same samples."""
