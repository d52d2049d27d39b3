"""Documents, and finding the passages that answer a question."""
