"""The `router` plugin."""

from hubbub.kernel import Manifest, hookimpl
from hubbub.plugins.models.router.pool import Pool
from hubbub.plugins.models.router.routing import ChainRouter
from hubbub.plugins.models.router.settings import Config, check_names


@hookimpl
def manifest() -> Manifest:
    return Manifest(config=Config, fallbacks={Pool: ("model_pool", lambda _: {})}, verify=check_names)


@hookimpl
def services() -> list[object]:
    return [ChainRouter]
