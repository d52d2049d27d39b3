"""What comes in from the adapters."""
