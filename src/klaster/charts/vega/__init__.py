"""Vega-Lite specs: their pieces, and their forms as Altair charts and pictures."""
