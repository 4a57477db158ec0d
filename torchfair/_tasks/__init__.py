"""Each kind of data: how its batches are read, and its statistics."""
