"""The rows on two axes, with labels that never overlap."""
