"""Shorthands for tests that talk to a whole bot."""

from hubbub.contrib.testing import FakeChat
from hubbub.schemas import Capabilities, Chat, Inbox, Journal

AT_ONCE = """
[plugins.bundler]
quiet_seconds = 0
[plugins.send_queue]
min_interval_seconds = 0
"""
NO_PRE_REPLY = "[plugins.turns]\npre_reply_seconds = 0\n"
PATIENT = "[plugins.brain]\nheartbeat_timeout_seconds = 600\n"
OPEN = AT_ONCE + '[plugins.sandbox]\ndefault = "allow"\n'


def editing_chat():
    return FakeChat(Capabilities(operations=("send", "edit", "delete"), edit_interval_seconds=1))


def chat_of(event):
    return Chat(adapter="chat", id=event.chat_id, thread=event.thread, private=event.private)


async def fate_of(bot, event, agent="bot"):
    return await (await bot.app.get(Inbox, agent)).fate(agent, chat_of(event), event.message_id)


async def result_of(bot, event):
    return await (await bot.app.get(Journal)).result((await fate_of(bot, event)).turn_id)


def prompt_text(request):
    return "\n".join(message.content for message in request.messages)


def _question_at(request):
    return max(at for at, message in enumerate(request.messages) if message.role == "user")


def briefing(request):
    """The summary, per-turn sections, chatter and setting. A greeting stands between it and the question."""
    return request.messages[_question_at(request) - 2].content


def conversation(request):
    """The history, the question and its rounds: all but the system prompt, the briefing and the greeting."""
    at = _question_at(request)
    return [*request.messages[1 : at - 2], *request.messages[at:]]


def tool_results(request):
    return ["\n".join(message.content.split("\n")[1:-1]) for message in request.messages if message.role == "tool"]
