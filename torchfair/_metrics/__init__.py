"""The `torchmetrics.Metric` classes."""
