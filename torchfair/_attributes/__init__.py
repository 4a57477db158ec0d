"""Tools for a table of metadata: groups from ids, and columns that give an attribute away."""
