"""The dashboard: set up, watch and fix a bot in a browser."""
