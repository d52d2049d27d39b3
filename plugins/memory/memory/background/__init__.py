"""Learning from a chat once it is quiet: facts, and a summary of each day."""
