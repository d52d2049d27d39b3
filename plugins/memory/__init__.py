"""What agents remember, and what they can look up."""
