"""Work that outlives a turn, and passes between agents."""
