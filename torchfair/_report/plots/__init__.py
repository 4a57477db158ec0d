"""A report's pictures. Only `panels` and `curves` work without matplotlib."""
