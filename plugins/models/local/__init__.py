"""A real model on this machine, with no key and no server to set up."""

from hubbub.plugins.models.local.plugin import manifest, services

__all__ = ["manifest", "services"]
