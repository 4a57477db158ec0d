"""What can be measured of a classifier in each group. The catalog beside this folder makes metrics of these."""
