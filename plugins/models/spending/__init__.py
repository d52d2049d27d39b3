"""The `spending` plugin: daily caps on tokens and money, and `/usage`."""
