"""The reply policy over a chat log, with some of its people in the bot's place."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo

from msgspec import Struct
from msgspec import field as struct_field

from hubbub.plugins.conversation.reply_policy import words
from hubbub.plugins.conversation.reply_policy.decision import Situation, decide
from hubbub.plugins.conversation.reply_policy.features import Scene
from hubbub.plugins.conversation.reply_policy.lines import Transcript
from hubbub.plugins.conversation.reply_policy.records import MAX_GRANTS, Grant, Pace
from hubbub.plugins.conversation.reply_policy.report import excerpt
from hubbub.plugins.conversation.reply_policy.scorer import score
from hubbub.plugins.conversation.reply_policy.settings import Rules
from hubbub.schemas import LogLine


class Result(Struct, frozen=True):
    id: str | int
    nick: str = struct_field(name="as")
    addressed: bool = False
    """The scorer's verdict. What the whole policy would do is in the fields that follow."""
    score: float = 0.0
    reason: str = ""
    reply: bool = False
    detail: str = ""


@dataclass
class _Seat:
    """One nick as the bot, with what the store would hold for it."""

    nick: str
    bot: str
    names: list[str]
    spoke: float = float("-inf")
    paces: dict[str, Pace] = field(default_factory=dict)
    grants: deque[Grant] = field(default_factory=lambda: deque(maxlen=MAX_GRANTS))


def replay(
    log: Iterable[LogLine], nicks: Mapping[str, Sequence[str]], rules: Rules, zone: tzinfo
) -> Iterator[tuple[LogLine, list[Result]]]:
    """`nicks` gives each nick's further names. A nick's own lines in the log stand for the bot's."""
    seats = [_Seat(nick, words.fold(nick), [*map(words.fold, {nick, *names})]) for nick, names in nicks.items()]
    transcript = Transcript({})
    for entry in log:
        if entry.sender is None:
            yield entry, [Result(entry.id, seat.nick, reason="system") for seat in seats]
            continue
        line = transcript.read(words.fold(entry.sender), entry.text, entry.time)
        scene, text = Scene(transcript.lines, line), words.fold(entry.text)
        yield entry, [_judge(seat, entry, scene, text, rules, zone) for seat in seats]
        transcript.add(line, entry.sender)


def table(entry: LogLine, results: Iterable[Result]) -> str:
    name, said = excerpt(str(entry.id)), excerpt(f"{entry.sender or '*'}: {entry.text}")
    return "\n".join(
        f"{name:>6}  {r.nick}  {r.score:.2f}  {'reply' if r.reply else '-':5}  {r.reason:17} {said}" for r in results
    )


def _judge(seat: _Seat, entry: LogLine, scene: Scene, text: str, rules: Rules, zone: tzinfo) -> Result:
    sender = scene.line.sender
    if sender == seat.bot:
        seat.spoke = entry.time
        return Result(entry.id, seat.nick, reason="own_message")
    likelihood, pace = score(scene, seat.bot, seat.names), seat.paces.get(sender, Pace())
    named = any(words.find_name(text, name) >= 0 for name in seat.names)
    engaged = entry.time - max(seat.spoke, pace.run.last) < rules.attention_seconds
    engaged = engaged or seat.bot not in scene.spoke or seat.bot in scene.line.to
    seen = Situation(
        now=entry.time,
        zone=zone if entry.timed else None,
        bot=seat.bot,
        sender=sender,
        call="named" if named else "",
        for_others=bool(scene.line.to) and seat.bot not in scene.line.to,
        pace=pace,
        scene=scene,
        score=likelihood if engaged else 0,
        grants=seat.grants,
    )
    ruling = decide(rules, seen)
    if ruling.pace:
        seat.paces[sender] = ruling.pace
    if ruling.grant:
        seat.grants.appendleft(ruling.grant)
    verdict, addressed = ruling.verdict, likelihood >= rules.threshold
    reason = "would_ask_model" if ruling.ask else verdict.reason
    return Result(entry.id, seat.nick, addressed, round(likelihood, 4), reason, verdict.reply, verdict.detail)
