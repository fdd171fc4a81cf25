"""How good a partition is: statistics of its centres and of its pairs of rows."""
