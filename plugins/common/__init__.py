"""What plugins of several groups share: serving HTTP, reaching addresses that someone else chose, and paging."""
