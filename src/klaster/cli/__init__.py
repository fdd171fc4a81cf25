"""The command: options in, a workflow called, progress and a summary out."""
