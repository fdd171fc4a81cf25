"""From a table to a file that opens well, and never to half of one."""
