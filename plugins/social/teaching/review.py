"""`/character`: seeing the character and its patches, and undoing them."""

from collections.abc import Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from hubbub.kernel import Agent, command
from hubbub.plugins.social.teaching.patches import Patch, Patches
from hubbub.plugins.social.teaching.settings import ROLE
from hubbub.schemas import Character, CommandCall, Language, Persona, Phrase

PAGE = 10

NOT_FOR_YOU = Phrase("Only an owner or a teacher can do that.", "只有主人或老师可以这样做。")
HOW = Phrase(
    "{prefix}character shows my character. After it, write history, undo or redo, and if you like a number.",
    "发送 {prefix}character 查看我的角色设定；后面可以加 history、undo 或 redo，以及编号。",
)
BLANK = Phrase("I have no character yet.", "我还没有角色设定。")
UNTAUGHT = Phrase("I have not been taught anything.", "还没有人教过我。")
OLDER = Phrase("Older ones: {prefix}character history {number}", "更早的改动：{prefix}character history {number}")
NO_SUCH = Phrase("There is no such patch that you can {verb}.", "没有你可以 {verb} 的这条改动。")
DONE = {"undo": Phrase("Undone:", "已撤销："), "redo": Phrase("In force again:", "已恢复：")}
VERBS = "history", *DONE
UNDONE = Phrase("(undone)", "（已撤销）")


@command("character", zh="查看我的角色设定和改动记录，或撤销一次改动（仅限主人和老师）。", every_agent=True)
async def character(
    call: CommandCall, agent: Agent, agents: Sequence[Agent], patches: Patches, persona: Persona
) -> str | Phrase | None:
    """See my character and its history, or undo a change (owners and teachers)."""
    words, language = call.arguments.lower().replace("#", "").split(), call.language
    named = _named(words[0], agents) if words and words[0] not in VERBS else []
    if not (agent.id in named if named else call.first):
        return None
    if call.roles.isdisjoint({"owner", ROLE}):
        return NOT_FOR_YOU
    if not (words := words[1:] if named else words):
        return _sheet(await persona.character()) or BLANK
    verb, numbers = words[0], [int(word) for word in words[1:] if word.isdecimal() and len(word) < 10]
    if verb not in VERBS or len(words) > 1 + bool(numbers):
        return HOW.format(prefix=agent.command_prefix)
    _, known = await patches.read()
    if verb == "history":
        return _history([patch for patch in known if not numbers or patch.number <= numbers[0]], agent, language)
    # What an owner has undone stays undone.
    fitting = [
        patch
        for patch in known
        if patch.undone == (verb == "redo") and numbers in ([], [patch.number])
        if "owner" in call.roles or (verb == "undo" and call.message.user in patch.teachers)
    ]
    if not fitting:
        return NO_SUCH.format(verb=verb)
    await patches.mark(call.batch, fitting[-1].number, undone=verb == "undo")
    return "\n".join([f"{DONE[verb].to(language)} #{fitting[-1].number}", *map(str, fitting[-1].edits)])


def _named(word: str, agents: Sequence[Agent]) -> list[str]:
    """A config's name comes first, since characters may share theirs."""
    by_config = [agent.id for agent in agents if word == agent.name.lower()]
    return by_config or [agent.id for agent in agents if word in map(str.lower, agent.names)]


def _sheet(character: Character) -> str:
    lines = [
        ", ".join(character.names),
        character.description,
        *(f"voice: {habit}" for habit in character.voice),
        *(f"examples: {example.user} → {example.reply}" for example in character.examples),
        *(f"lore [{', '.join(entry.keywords)}]: {entry.text}" for entry in character.lore),
    ]
    return "\n".join(filter(None, lines))


def _history(patches: Sequence[Patch], agent: Agent, language: Language) -> str:
    lines = []
    for patch in reversed(patches[-PAGE:]):
        when = f"{datetime.fromtimestamp(patch.time, ZoneInfo(agent.timezone)):%Y-%m-%d %H:%M}"
        heading = [f"#{patch.number}", when, *patch.teachers, *[UNDONE.to(language)] * patch.undone]
        lines += [" ".join(heading), *map(str, patch.edits)]
    if older := patches[:-PAGE]:
        lines.append(OLDER.format(prefix=agent.command_prefix, number=older[-1].number).to(language))
    return "\n".join(lines) or UNTAUGHT.to(language)
