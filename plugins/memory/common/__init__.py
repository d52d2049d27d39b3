"""What `memory` and `knowledge` share."""
