"""What messages seem to feel, and each sender's mood over time."""
