"""The adapter's parts, put together. Only a process that serves imports them."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext

import trio

from hubbub.kernel import Instance
from hubbub.plugins.adapters.common import Link
from hubbub.plugins.adapters.common.web import platform_client
from hubbub.plugins.adapters.telegram.api import Api
from hubbub.plugins.adapters.telegram.config import Config
from hubbub.plugins.adapters.telegram.health import Health
from hubbub.plugins.adapters.telegram.intake import Intake
from hubbub.plugins.adapters.telegram.keyboards import Keyboards
from hubbub.plugins.adapters.telegram.outbound import Outlet, capabilities
from hubbub.plugins.adapters.telegram.people import People
from hubbub.plugins.adapters.telegram.places import NAMESPACE, Places
from hubbub.plugins.adapters.telegram.polling import Poller
from hubbub.plugins.adapters.telegram.webhook import Hook
from hubbub.plugins.common.serving import serving
from hubbub.schemas import Bus, Clock, Store, TurnChanged


@asynccontextmanager
async def running(config: Config, instance: Instance, bus: Bus, clock: Clock, store: Store) -> AsyncIterator[None]:
    await store.open(NAMESPACE)
    async with platform_client(config.timeout_seconds) as client:
        api, link = Api(config, client), Link(bus, clock, instance, capabilities(config))
        places, health = Places(store, instance.id), Health(link, instance.log)
        intake = Intake(config, api, link, places, People(api, instance.log), instance.log)
        hook, poller = Hook(config, api, intake, health), Poller(config, api, intake, health)
        keyboards = Keyboards(instance.id, api, store, clock, instance.log)
        async with (
            bus.subscribe("turn.*.ended", TurnChanged, keyboards.remove),
            bus.subscribe("turn.*.cancelled", TurnChanged, keyboards.remove),
            link.open(Outlet(config, api, places, keyboards, link.attachments).send, api.fetch),
            serving(hook.answer, config.listen, instance) if config.listen else nullcontext(),
            trio.open_nursery() as nursery,
        ):
            nursery.start_soon(health.persist, hook.run if config.listen else poller.run)
            yield
            nursery.cancel_scope.cancel()
