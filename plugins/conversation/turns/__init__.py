"""Turns: stored records that run, suspend, resume and end."""
