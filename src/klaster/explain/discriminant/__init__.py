"""Discriminant analysis: how known groups differ, and which of them a row belongs to."""
