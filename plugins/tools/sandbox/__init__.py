"""Allow, deny or ask, for each tool call."""
