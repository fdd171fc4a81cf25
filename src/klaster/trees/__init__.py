"""Hierarchical clustering: distances, linkage, divisive methods and the Tree."""
