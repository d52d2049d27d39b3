"""What plugins of several groups share: serving HTTP, and reaching addresses that someone else chose."""
