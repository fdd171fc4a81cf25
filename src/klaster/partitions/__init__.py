"""Flat clustering: k-means, two-step and mixtures."""
