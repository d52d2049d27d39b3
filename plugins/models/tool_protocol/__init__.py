"""Tools and structured output with any model."""
