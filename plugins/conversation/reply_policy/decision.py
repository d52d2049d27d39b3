"""The reply policy as one pure function, which the plugin and `hubbub simulate` share."""

from collections.abc import Sequence
from datetime import tzinfo
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from hubbub.plugins.conversation.reply_policy import loops
from hubbub.plugins.conversation.reply_policy.features import Scene
from hubbub.plugins.conversation.reply_policy.records import Grant, Pace
from hubbub.plugins.conversation.reply_policy.settings import Rules
from hubbub.schemas import Verdict, span_at

AFTERTHOUGHT_SECONDS = 20
Question = Literal["meant", "join"]


class Situation(Struct, frozen=True, kw_only=True):
    """All that is known of a bundle. What cannot matter to it may be left out."""

    now: float
    zone: tzinfo | None
    """None if the time of day is unknown."""
    bot: str
    sender: str
    message_id: str = ""
    call: str = ""
    """How it addresses the bot, if it does: `private`, `mentioned`, `named` or `quoted`."""
    for_others: bool = False
    """It mentions or quotes someone else."""
    owner: bool = False
    flagged: bool = False
    """The platform says that the sender is a bot."""
    blocked: bool = False
    pace: Pace = Pace()
    elsewhere: Sequence[float] = ()
    """When the sender got replies in other lanes."""
    scene: Scene | None = None
    score: float = 0.0
    distress: float = 0.0
    """The sender's, which lowers the bar."""
    grants: Sequence[Grant] = ()
    """The chat's, newest first."""
    advice: Literal["yes", "no", "none"] | None = None
    """What the model said, once it has been asked."""


class Ruling(Struct, frozen=True):
    verdict: Verdict
    pace: Pace | None = None
    """The lane's new record, if it changes."""
    grant: Grant | None = None
    """For the chat's log."""
    ask: Question | None = None
    """Put this to the model, and decide again with its advice. Without a model, the verdict stands."""


def decide(rules: Rules, seen: Situation) -> Ruling:
    if seen.blocked and not seen.owner:
        return _refusal("blocked")
    quiet = span_at(rules.quiet_hours, seen.now, seen.zone) if rules.quiet_hours and seen.zone else ""
    if seen.call:
        if quiet and rules.quiet_when_called and not seen.owner:
            return _refusal("quiet_hours", quiet)
        return _within_limits(rules, seen, Verdict(reply=True, reason=seen.call), "called")
    if seen.for_others:
        return _refusal("for_someone_else")
    ruling = _guess(rules, seen, quiet) if rules.guess else _refusal("not_addressed")
    if rules.join_in and not quiet and ruling.verdict.reason == "not_addressed" and not ruling.ask:
        return _join(rules, seen) or ruling
    return ruling


def _guess(rules: Rules, seen: Situation, quiet: str) -> Ruling:
    """Answer what the scorer takes to be ours, unless something holds the bot back."""
    scene, score = seen.scene, seen.score
    afterthought = scene is not None and _afterthought(scene, seen.bot)
    band = rules.uncertain_band if rules.ask_model else 0
    threshold = max(rules.threshold - rules.concern * seen.distress, rules.threshold / 2)
    if not afterthought and (not score or score < threshold - band):
        return _refusal("not_addressed", f"{score:.2f} < {threshold:.2f}" if score else "", score or None)
    bar = threshold + _fatigue(rules, seen)
    figures, likely = f"{score:.2f} {'≥' if score >= bar else '<'} {bar:.2f}", afterthought or score >= bar
    unsure = not afterthought and bar - band <= score < bar + band
    doubt = "fatigue" if score >= threshold else "not_addressed"
    if not likely and not unsure:
        return _refusal(doubt, figures, score)
    if restraint := (("quiet_hours", quiet) if quiet else _restraint(rules, seen)):
        return _refusal(*restraint, score)
    if unsure and seen.advice == "no":
        return _refusal("model_declined", figures, score)
    reason = "afterthought" if afterthought else "model_agreed" if unsure and seen.advice == "yes" else "follow_up"
    reason = "concern" if reason == "follow_up" and score < rules.threshold + _fatigue(rules, seen) else reason
    verdict = Verdict(reply=True, reason=reason, score=score, optional=True, detail="" if afterthought else figures)
    ruling = _within_limits(rules, seen, verdict, "guessed")
    if not ruling.verdict.reply or not unsure or seen.advice == "yes":
        return ruling
    return replace(ruling if likely else _refusal(doubt, figures, score), ask=None if seen.advice else "meant")


def _afterthought(scene: Scene, bot: str) -> bool:
    """Its sender called the bot a moment ago, and goes on before the bot has answered."""
    if scene.line.to - {bot} or not (theirs := scene.spoke.get(scene.line.sender)):
        return False
    before = scene.back[theirs[0]]
    answered = any(d < theirs[0] for d in scene.spoke.get(bot, ()))
    return bot in before.to and not answered and scene.line.time - before.time <= AFTERTHOUGHT_SECONDS


def _fatigue(rules: Rules, seen: Situation) -> float:
    return sum(
        (rules.chat_fatigue + rules.sender_fatigue * (grant.sender == seen.sender))
        * 0.5 ** (max(seen.now - grant.time, 0) / rules.fatigue_half_life_seconds)
        for grant in seen.grants
        if grant.kind != "asked"
    )


def _restraint(rules: Rules, seen: Situation) -> tuple[str, str] | None:
    """What stands against a reply that nobody called for, with its figures."""
    if seen.scene and seen.scene.line.length > 2 and seen.scene.echo >= loops.REPEAT:
        return "repeat", ""
    grants = [grant for grant in seen.grants if grant.kind != "asked"]
    lately = dict.fromkeys(grant.sender for grant in grants if seen.now - grant.time < rules.attention_seconds)
    followed = list(lately)[: rules.attention_size]
    uncalled = [grant for grant in grants if grant.kind != "called"]
    wait = _left(seen, [grant for grant in uncalled if grant.sender == seen.sender], rules.sender_cooldown_seconds)
    if seen.sender not in followed:
        if len(followed) == rules.attention_size:
            return "attention", f"{len(followed)}/{rules.attention_size}"
        wait = max(wait, _left(seen, uncalled, rules.chat_cooldown_seconds))
    return ("cooldown", _seconds(wait)) if wait else None


def _join(rules: Rules, seen: Situation) -> Ruling | None:
    """Let the model say whether to join in, if the bot would be free to."""
    asked, joined = ([grant for grant in seen.grants if grant.kind == kind] for kind in ("asked", "joined"))
    if _left(seen, joined, rules.join_cooldown_seconds) or _restraint(rules, seen):
        return None
    if rules.threshold + _fatigue(rules, seen) >= 1 or (not seen.advice and _left(seen, asked, rules.join_ask_seconds)):
        return None
    ruling = _within_limits(rules, seen, Verdict(reply=True, reason="joined", optional=True), "joined")
    if not ruling.verdict.reply or seen.advice == "none":
        return None
    if seen.advice:
        return ruling if seen.advice == "yes" else _refusal("model_declined")
    question = Grant(time=seen.now, sender=seen.sender, kind="asked", message_id=seen.message_id)
    return Ruling(Verdict(reply=False, reason="not_addressed"), grant=question, ask="join")


def _within_limits(
    rules: Rules, seen: Situation, verdict: Verdict, kind: Literal["called", "guessed", "joined"]
) -> Ruling:
    """The loop guard and the rate limit, which hold for every reply."""
    now, pace, run = seen.now, seen.pace, seen.pace.run
    if now < run.held_until:
        return _refusal("loop_guard", _seconds(run.held_until - now), verdict.score)
    replies = [time for time in pace.replies if time > now - 60]
    if len(replies) + sum(time > now - 60 for time in seen.elsewhere) >= rules.max_replies_per_minute:
        refusal = _refusal("rate_limited", f"{rules.max_replies_per_minute}/min", verdict.score)
        return refusal if run.cut else replace(refusal, pace=replace(pace, run=replace(run, cut=True)))
    pause = loops.pause_before(rules, run, seen.scene, seen.bot)
    run = loops.advance(rules, run, now, pause=pause, flagged=seen.flagged)
    if run.cut:
        refusal = _refusal("loop_guard", _seconds(run.held_until - now), verdict.score)
        return replace(refusal, pace=replace(pace, run=run))
    grant = Grant(time=now, sender=seen.sender, kind=kind, message_id=seen.message_id)
    return Ruling(verdict, Pace(replies=(*replies, now), run=run), grant)


def _left(seen: Situation, grants: Sequence[Grant], seconds: float) -> float:
    """What remains of a cool-down that the latest of some grants began."""
    return max([0, *(grant.time + seconds - seen.now for grant in grants)])


def _seconds(seconds: float) -> str:
    return f"{max(seconds, 1):.0f} s"


def _refusal(reason: str, detail: str = "", score: float | None = None) -> Ruling:
    return Ruling(Verdict(reply=False, reason=reason, score=score, detail=detail))
