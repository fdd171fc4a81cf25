"""From a table to the matrix that is clustered: roles, scales, categories and missing values."""
