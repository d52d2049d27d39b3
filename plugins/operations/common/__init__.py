"""What the operations plugins share."""
