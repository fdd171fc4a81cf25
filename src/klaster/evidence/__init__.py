"""How good a partition is, whether its clusters are real, and how many there are."""
