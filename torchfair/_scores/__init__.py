"""Numbers that each sample has: scores computed elsewhere, and a regression's errors."""
