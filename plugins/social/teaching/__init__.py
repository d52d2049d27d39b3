"""Changing the character by talking to it."""
