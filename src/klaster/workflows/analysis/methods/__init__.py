"""Each clustering method, run for every k and brought to one form: a `Clustering`."""
