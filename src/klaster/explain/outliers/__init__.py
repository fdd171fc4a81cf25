"""Rows far from their cluster's centre, and the members of tiny remote clusters."""
