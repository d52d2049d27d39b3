"""Fetching pages, and searching."""
