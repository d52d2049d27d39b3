"""What the stores and indexes share."""
