// Finds a row by its label.
