"""A report: plain data built from an `Evaluation`, and the tables, text and pictures made from that data."""
