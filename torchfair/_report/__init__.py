"""From an evaluation to what people read.

An `Analysis` has the samples. `values` and `intervals` make plain tables of it, and those are all that a file saves.
`Aggregates` looks them up for `summary`, `checks`, `paper`, `html` and `plots`, and `FairnessReport` is the public
face of it all. `compare` is for several reports.
"""
