"""Whether empty space, and not just a cut, lies between clusters."""
