"""The `proactive` plugin."""

from hubbub.kernel import Manifest, command, hookimpl
from hubbub.plugins.social.proactive.impulses import Impulses
from hubbub.plugins.social.proactive.manners import Manners, in_its_moment, never_late, only_looks
from hubbub.plugins.social.proactive.records import SWITCHES, Attempts, Records, open_records
from hubbub.plugins.social.proactive.settings import Config
from hubbub.schemas import CommandCall, Phrase

STATES = {
    True: Phrase(
        "I may speak first here. {prefix}proactive off stops that.",
        "我可能会在这里主动发言。发送 {prefix}proactive off 可以关闭。",
    ),
    False: Phrase(
        "I do not speak first here. An owner can change that with {prefix}proactive on.",
        "我不会在这里主动发言。主人可以发送 {prefix}proactive on 开启。",
    ),
}
OWNERS_ONLY = Phrase("Only an owner can do that.", "只有主人可以这样做。")


@command("proactive", zh="查看或设置（on、off）我是否会在这里主动发言。", every_agent=True)
async def proactive(call: CommandCall, records: Records) -> Phrase | None:
    """See or set (on, off) whether I may speak first here."""
    chat, wish = call.message.chat, {"on": True, "off": False}.get(call.arguments.lower())
    if wish is not None:
        if "owner" not in call.roles and (wish or not chat.private):  # anyone may have their peace in private
            return OWNERS_ONLY if call.first else None
        call.batch.put(SWITCHES, records.key(chat), wish)
    state = STATES[await records.is_on(chat) if wish is None else wish]
    return state.format(prefix=records.agent.command_prefix) if call.first else None


async def watch(impulses: Impulses) -> None:
    await impulses.run()


@hookimpl
def manifest() -> Manifest:
    return Manifest(config=Config, verify=Config.faults)


@hookimpl
def services() -> list[object]:
    return [open_records, Attempts, Manners, Impulses]


@hookimpl
def tasks() -> list[object]:
    return [watch]


@hookimpl
def middleware() -> list[object]:
    return [in_its_moment, only_looks, never_late]


@hookimpl
def commands() -> list[object]:
    return [proactive]
