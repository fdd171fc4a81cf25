"""The layer that text files and workbooks share: from a grid of cells to a typed table."""
