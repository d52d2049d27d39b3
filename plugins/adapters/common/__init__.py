"""What the built-in adapters share. Only `Link` is imported from here: each other module has its own libraries."""

from hubbub.plugins.adapters.common.link import Link

__all__ = ["Link"]
