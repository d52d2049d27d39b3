"""The `dashboard` plugin: set up, watch and fix a bot in a browser."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from hubbub.kernel import App, Instance, Manifest, hookimpl
from hubbub.plugins.common.operating import Playground
from hubbub.plugins.common.serving import serving
from hubbub.plugins.operations.common.health import ours_or_free
from hubbub.plugins.operations.dashboard.access import Access
from hubbub.plugins.operations.dashboard.browsing import Browsing
from hubbub.plugins.operations.dashboard.editor.editor import Editor
from hubbub.plugins.operations.dashboard.editor.routes import Configuring
from hubbub.plugins.operations.dashboard.keys import Keys
from hubbub.plugins.operations.dashboard.overview import Overview
from hubbub.plugins.operations.dashboard.plumbing import DoctorPage, StreamsPage
from hubbub.plugins.operations.dashboard.settings import Config
from hubbub.plugins.operations.dashboard.site import Site
from hubbub.plugins.operations.dashboard.statistics import Statistics, open_statistics
from hubbub.schemas import Bus, Finding, Probe, Store


@asynccontextmanager
async def open_site(keys: Keys, app: App, bus: Bus, store: Store, _opened: Statistics) -> AsyncIterator[Site]:
    config, instance = keys.config, keys.instance
    configuring = Configuring(app, Editor(app, instance, keys.clock))
    site = Site(app, bus, instance.log, Access(keys, store), Browsing(config, app, store), configuring)
    if instance.serving and keys.operators:  # if the token cannot be kept, this start fails, and no later request
        async with serving(site.asgi(), config.listen, instance):
            yield site
    else:
        yield site


@dataclass(frozen=True)
class Check(Probe):
    config: Config
    instance: Instance

    async def probe(self) -> Sequence[Finding]:
        return await ours_or_free(self.config.listen, self.instance)


@hookimpl
def manifest() -> Manifest:
    return Manifest(scope="process", config=Config, gateway=True, fallbacks={Playground: ("playground", lambda _: {})})


@hookimpl
def services() -> list[object]:
    return [Keys, open_statistics, Overview, StreamsPage, DoctorPage, open_site, Check]
