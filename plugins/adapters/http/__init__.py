"""The `http` adapter."""
