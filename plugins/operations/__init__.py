"""What an operator uses to set up and inspect a bot."""
