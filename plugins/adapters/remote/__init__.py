"""Adapters that run outside Hubbub, in any language, and speak on the NATS bus."""
