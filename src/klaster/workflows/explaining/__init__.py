"""The commands that explain a table or its groups: each from a file to a report and its rows."""
