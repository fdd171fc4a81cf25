"""Dendrograms, and the heat map in their order."""
