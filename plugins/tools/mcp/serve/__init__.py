"""What `hubbub mcp serve` does."""
