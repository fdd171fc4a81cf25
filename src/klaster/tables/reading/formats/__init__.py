"""One module for each kind of file: the library call that opens it, and its traps."""
