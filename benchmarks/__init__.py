"""Speed and accuracy studies. Each module with a ``run`` function is a suite."""
