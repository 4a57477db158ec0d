"""A report as JSON: the format, those of earlier releases, and the files."""
