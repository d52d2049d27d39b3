"""Packages built on the public API alone."""
