"""Finding past messages."""
