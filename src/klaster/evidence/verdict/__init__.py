"""Whether the clusters are real, and how many there are."""
