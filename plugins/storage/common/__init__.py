"""What the indexes share, so that each gives the same scores."""
