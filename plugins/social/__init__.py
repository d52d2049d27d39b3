"""Plugins that make an agent a member of its group."""
