"""Each group against its reference: crude, adjusted for case mix, or as a change from a baseline."""
