"""From partitions to findings, by summaries of all the rows and a sample of them."""
