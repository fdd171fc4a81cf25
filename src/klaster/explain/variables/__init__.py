"""The structure of the columns: their tree, their factors, and fewer to stand for them."""
