"""The kernels of k-means: nearest centres, exact sums, starts, and whole runs on small tables."""
