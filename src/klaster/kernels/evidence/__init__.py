"""Kernels of the evidence: sums over pairs of rows, and the dip."""
