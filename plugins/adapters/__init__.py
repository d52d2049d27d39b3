"""Adapters join a chat platform to the bus."""
