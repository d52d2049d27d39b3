"""The starter config."""
