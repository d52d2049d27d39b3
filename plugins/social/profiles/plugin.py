"""The `profiles` plugin."""

from collections.abc import Awaitable

import trio

from hubbub.kernel import Instance, Manifest, hookimpl, prompt_section
from hubbub.plugins.social.common import territory_of
from hubbub.plugins.social.profiles.page import PeoplePage
from hubbub.plugins.social.profiles.records import TALLIES, Dossier, Profiles, open_profiles
from hubbub.plugins.social.profiles.settings import Config
from hubbub.plugins.social.profiles.tallying import Tallier
from hubbub.plugins.social.profiles.updating import Updater
from hubbub.schemas import OPERATOR, Conflict, Leases, ModelUnavailable, Turn, safe_name

HEADING = "Your impression of whom you are answering. Let it shape your answer, but do not recite it."
UPDATES_A_ROUND = 200


@prompt_section("profile", per_turn=True)
async def show_profile(turn: Turn, profiles: Profiles) -> str | None:
    lines = []
    for message in {message.user: message for message in turn.messages}.values():
        if texts := (await profiles.of(message, turn.audience)).texts(profiles.config.max_items):
            who = f"{safe_name(message.sender.name)} (id {safe_name(message.sender.id)})".strip()
            lines += [who, *(f"  {name}: {text}" for name, text in texts.items())]
    return "\n".join([HEADING, *lines]) if lines else None


async def keep_up(instance: Instance, profiles: Profiles, tallier: Tallier, updater: Updater, leases: Leases) -> None:
    """All progress is in the store, so a message's way pays nothing."""
    agent = profiles.agent
    async with territory_of(leases) as territory:
        while True:
            await trio.sleep(profiles.config.interval_seconds)
            for chat in await tallier.inbox.chats():
                if chat.adapter in agent.plugins:
                    await _alone(tallier.catch_up(chat, territory), instance)
            now = profiles.clock.now()
            try:
                for due in await profiles.store.due(
                    TALLIES, (agent.id,), now, limit=UPDATES_A_ROUND, audience=OPERATOR
                ):
                    await _alone(updater.update(due, territory), instance)
            except ModelUnavailable as error:
                instance.log.warning("profiles wait until the model answers", extra={"error": error})


async def _alone(work: Awaitable[None], instance: Instance) -> None:
    """One chat or person that fails harms no other."""
    try:
        await work
    except Conflict:
        pass  # someone was erased meanwhile, so the next round reads it again
    except ModelUnavailable:
        raise
    except Exception:
        instance.log.exception("a profile could not be updated")
    await trio.lowlevel.checkpoint()


@hookimpl
def manifest() -> Manifest:
    return Manifest(config=Config)


@hookimpl
def services() -> list[object]:
    return [open_profiles, Dossier, Tallier, Updater, PeoplePage]


@hookimpl
def prompt_sections() -> list[object]:
    return [show_profile]


@hookimpl
def tasks() -> list[object]:
    return [keep_up]
