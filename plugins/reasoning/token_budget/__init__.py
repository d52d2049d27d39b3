"""Fitting each request to its model's window, and summarising what leaves it."""
