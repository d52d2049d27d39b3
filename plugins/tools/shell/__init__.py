"""Commands and Python, in a jail."""
