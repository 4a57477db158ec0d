"""The search for the subgroups that a model serves worst."""
