"""What `files`, `shell` and `web` share."""
