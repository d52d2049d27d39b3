"""One sender's burst of messages becomes one bundle."""
