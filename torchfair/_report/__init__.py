"""A report: plain data built from an `Analysis`, and the tables, text and pictures made from that data."""
