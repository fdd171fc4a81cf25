"""Thin scikit-learn faces over klaster's functions."""
