"""An adapter that runs elsewhere and speaks on the bus. Listing it lets its messages in."""

from hubbub.kernel import Manifest, hookimpl


@hookimpl
def manifest() -> Manifest:
    return Manifest(scope="process")
