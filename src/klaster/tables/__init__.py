"""Files to tables and back, and tables to the matrices that methods take."""
