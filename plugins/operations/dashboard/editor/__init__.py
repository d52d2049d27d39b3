"""Editing `plugins.toml` and `.env`."""
