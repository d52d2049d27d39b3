"""Reminders, and work that is put off or repeated."""
