"""From a file as people bring it to a typed table, with every decision on record."""
