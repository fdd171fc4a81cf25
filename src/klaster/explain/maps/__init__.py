"""Maps: rows as points on a few axes."""
