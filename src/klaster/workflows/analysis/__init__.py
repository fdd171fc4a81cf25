"""The whole job: a table in, and clusters with their evidence and explanation out."""
