"""Reading, writing and finding files in a workspace."""
