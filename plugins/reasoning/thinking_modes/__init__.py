"""Four ways of thinking, weighted for each phase and task."""
