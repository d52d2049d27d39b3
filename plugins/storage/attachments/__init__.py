"""Attachments, by hash, in the store."""
