"""Seeing, hearing and reading attachments, and sending them."""
