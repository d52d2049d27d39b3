"""What each person is like, as seen in one place."""
