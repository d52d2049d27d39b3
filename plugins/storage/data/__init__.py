"""`hubbub data`: backups, and moving an installation to another store."""
