"""Whole jobs, from a table to a document, built from the layers below."""
