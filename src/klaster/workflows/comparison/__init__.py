"""Several methods on one table, beside each other, another grouping and random ones."""
