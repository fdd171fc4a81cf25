"""What each cluster is like, what sets it apart, and a short rule that picks it out."""
