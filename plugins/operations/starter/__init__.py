"""What a newcomer starts from: a config, and the package of a plugin."""
