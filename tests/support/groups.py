"""Shorthands for tests of the reply policy in a group."""

from bots import AT_ONCE, fate_of


def policy(settings=""):
    return f"{AT_ONCE}[plugins.reply_policy]\n{settings}\n"


async def verdict_on(bot, content, sender="ann", *, after=8, group="g", **how):
    """Say something after so many seconds, and give the policy's verdict on it."""
    await bot.advance(after)
    return (await fate_of(bot, await bot.say(content, sender=sender, group=group, **how))).verdict


async def reason_for(bot, content, sender="ann", **how):
    return (await verdict_on(bot, content, sender, **how)).reason


async def served(bot, sender="ann", **how):
    """Someone calls the bot, and gets an answer."""
    bot.model.script(f"Green tea likes water at 80 degrees, {len(bot.chat.sent)} of us agree.")
    assert (await verdict_on(bot, "how do I brew green tea?", sender, mention=True, **how)).reply
