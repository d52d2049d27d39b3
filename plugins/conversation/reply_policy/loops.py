"""The loop guard. A program answers every reply, and soon; a person pauses, or takes time to type."""

from msgspec.structs import replace

from hubbub.plugins.common.spans import DAY
from hubbub.plugins.conversation.reply_policy.features import Scene
from hubbub.plugins.conversation.reply_policy.records import Run
from hubbub.plugins.conversation.reply_policy.settings import Rules

RUN_SECONDS = 900
"""A silence that ends a run, whoever keeps it."""
STRIKE_SECONDS = 3600
"""How long after a pause it is remembered."""
PROBATION = 5
"""The quick replies that a sender gets after a pause."""
FLAGGED_WEIGHT = 4
TYPED_WORDS_PER_SECOND = 2
REPEAT = 0.95


def forgotten_at(run: Run) -> float:
    return max(run.last + RUN_SECONDS, run.held_until + STRIKE_SECONDS * bool(run.strikes))


def in_doubt(rules: Rules, run: Run, time: float) -> bool:
    """Whether it takes the chat's last lines to tell a pause from a slow answer, ours or theirs."""
    return run.last + rules.loop_gap_seconds < time < forgotten_at(run) and not run.cut


def pause_before(rules: Rules, run: Run, scene: Scene | None, bot: str) -> float:
    """The seconds from our reply to a line that came late and could be a person's: no repeat, nor too long to type."""
    if not scene or not in_doubt(rules, run, (line := scene.line).time):
        return 0
    replies = (scene.back[d] for d in scene.spoke.get(bot, ()))
    gap = line.time - max([run.last, *(reply.time for reply in replies if line.sender in reply.to or not reply.to)])
    repeats = line.length > 1 and scene.repetition >= REPEAT
    return gap if gap > rules.loop_gap_seconds and line.length <= gap * TYPED_WORDS_PER_SECOND and not repeats else 0


def advance(rules: Rules, run: Run, now: float, *, pause: float, flagged: bool) -> Run:
    """The run after one more reply, or, if that would be one too many, held for a time that grows with each strike."""
    if now >= forgotten_at(run):
        run = Run()
    elif pause and not flagged:
        run = replace(run, heat=run.heat * 0.5 ** (pause / rules.loop_gap_seconds), strikes=max(run.strikes - 1, 0))
    if run.heat + 1 <= rules.loop_replies:
        return replace(run, heat=run.heat + (FLAGGED_WEIGHT if flagged else 1), last=now, cut=False)
    hold = min(rules.loop_pause_seconds * 4 ** min(run.strikes, 10), max(rules.loop_pause_seconds, DAY))
    heat = max(rules.loop_replies - PROBATION, 0)
    return Run(heat=heat, last=run.last, cut=True, strikes=run.strikes + 1, held_until=now + hold)
