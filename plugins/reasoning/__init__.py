"""What happens inside a turn."""
