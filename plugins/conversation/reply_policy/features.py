"""What the scorer knows of a line: who spoke to whom before it, how long ago, and a few cues in its text."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

from hubbub.plugins.conversation.reply_policy import words
from hubbub.plugins.conversation.reply_policy.lines import Line

NEVER = 99
"""The distance, in lines or minutes, of what did not happen."""


class Scene:
    """A line, and those before it. A distance counts lines back from it, starting at 1."""

    def __init__(self, earlier: Sequence[Line], line: Line) -> None:
        self.line, self.opening = line, words.opening(line.text)
        self.back = [line, *reversed(earlier)]
        self.spoke: dict[str, list[int]] = defaultdict(list)
        """The distances of each sender's lines, nearest first."""
        for distance in range(1, len(self.back)):
            self.spoke[self.back[distance].sender].append(distance)

    def features(self, bot: str, names: Sequence[str]) -> dict[str, float]:
        """For a bot that wrote one of the earlier lines."""
        line, back, sender = self.line, self.back, self.line.sender
        ours, theirs = self.spoke[bot], self.spoke.get(sender, [])
        last, their_last = back[ours[0]], _first(theirs)
        answers = [d for d in ours if sender in back[d].to or sender in back[d].about]
        calls = [d for d in theirs if bot in back[d].to or bot in back[d].about]
        rivals = [d for d in self._to_sender if back[d].sender != bot]
        their_addressees = next((back[d].to for d in theirs if back[d].to), frozenset())
        our_addressees = next((back[d].to for d in ours if back[d].to), frozenset())
        answer, edges = _first(answers), words.edges(line.text)
        open_lines = [d for d in ours if back[d].to <= {sender}]  # those that the sender could take up
        since_open = back[1 : open_lines[0]] if open_lines else back[1:]
        return self._of_line | {
            "to_bot": bot in line.to,
            "names_bot": bot in line.about,
            "nearly_names_bot": max((words.likeness(word, names) for word in edges), default=0),
            "shortens_bot": any(len(word) > 2 and name.startswith(word) for word in edges for name in names),
            "to_other": bool(line.to - {bot}),
            "names_other": bool(line.about - {bot}),
            "bot_distance": ours[0],
            "bot_minutes": self._minutes(ours[0]),
            "bot_lines": len(ours),
            "bot_length": last.length,
            "bot_symbol_first": not last.text[:1].isalnum(),
            "bot_naming": sum(bool(back[d].to) for d in ours) / len(ours),
            "open_distance": _first(open_lines),
            "open_rivals": len({other.sender for other in since_open if other.to <= {sender}} - {sender, bot}),
            "question_distance": next((d for d in open_lines if words.QUESTION.search(back[d].text)), NEVER),
            "bot_last_to": _side(last.to, sender),
            "bot_partner": _side(our_addressees, sender),
            "bot_lines_since_sender": sum(d < their_last for d in ours),
            "bot_after_sender": min((d - ours[0] for d in theirs if d > ours[0]), default=NEVER),
            "speakers_since_bot": len({back[d].sender for d in range(1, ours[0])} - {sender}),
            "answer_distance": answer,
            "answer_minutes": self._minutes(answer),
            "answers": len(answers),
            "answer_lead": _first(rivals) - answer,
            "sender_lines_since_answer": sum(d < answer for d in theirs) if answers else NEVER,
            "sender_lines_since_bot": sum(d < ours[0] for d in theirs),
            "call_distance": _first(calls),
            "calls": len(calls),
            "sender_last_to": _side(back[their_last].to, bot) if theirs else 0,
            "sender_partner": _side(their_addressees, bot),
            "rival_distance": _first(rivals),
            "turns_taken": (taken := self._turns_taken.get(bot, 0)),
            "turns_lead": taken - max((n for who, n in self._turns_taken.items() if who != bot), default=0),
            "topic": (topic := self._topic.get(bot, 0)),
            "topic_lead": topic - max((n for who, n in self._topic.items() if who != bot), default=0),
            "shared_terms": max(len(line.terms & back[d].terms) for d in ours[:3]),
        }

    @cached_property
    def echo(self) -> float:
        """How nearly the line repeats one of the last few."""
        return words.likeness(self.line.text, (line.text for line in self.back[1:4]))

    @cached_property
    def repetition(self) -> float:
        """How nearly it repeats one of its sender's."""
        return words.likeness(self.line.text, (self.back[d].text for d in self.spoke.get(self.line.sender, [])[:4]))

    @cached_property
    def _of_line(self) -> dict[str, float]:
        text, back, theirs = self.line.text, self.back, self.spoke.get(self.line.sender, [])
        others = [line for line in back[1:12] if line.sender != self.line.sender]
        return {
            "length": self.line.length,
            "question": bool(words.QUESTION.search(text)),
            "you": bool(words.YOU.search(text)),
            "me": bool(words.ME.search(text)),
            "link": "://" in text,
            "everyone": bool(words.EVERYONE.search(text)),
            "response": bool(words.RESPONSE.search(text)),
            "thanks": bool(words.THANKS.search(text)),
            "symbol_first": not text[:1].isalnum() and not self.line.to,
            "echo": self.echo,
            "repetition": self.repetition,
            "sender_distance": _first(theirs),
            "sender_minutes": self._minutes(_first(theirs)),
            "sender_lines": len(theirs),
            "sender_length": back[theirs[0]].length if theirs else -1,
            "sender_naming": sum(bool(back[d].to) for d in theirs) / len(theirs) if theirs else -1,
            "speakers": len({line.sender for line in others}),
        }

    @cached_property
    def _to_sender(self) -> list[int]:
        return [distance for distance, line in enumerate(self.back) if self.line.sender in line.to]

    @cached_property
    def _topic(self) -> dict[str, float]:
        """For each other speaker, the most that one of their lines shares with this one. Rare terms weigh more."""
        shared = [(other.sender, both) for other in self.back[1:] if (both := self.line.terms & other.terms)]
        uses, topic = Counter(term for _, both in shared for term in both), dict[str, float]()
        for who, both in shared:
            if who != self.line.sender:
                topic[who] = max(topic.get(who, 0), math.fsum(1 / uses[term] for term in both))
        return topic

    @cached_property
    def _turns_taken(self) -> dict[str, int]:
        """How often each person spoke right before or after the sender, with neither line meant for a third."""
        sender, taken = self.line.sender, defaultdict[str, int](int)
        for one, other in pairwise(self.back[1:]):
            if (one.sender == sender) != (other.sender == sender) and one.to | other.to <= {one.sender, other.sender}:
                taken[other.sender if one.sender == sender else one.sender] += 1
        return taken

    def _minutes(self, distance: int) -> float:
        return NEVER if distance == NEVER else min(max(self.line.time - self.back[distance].time, 0) / 60, NEVER)


def _first(distances: Sequence[int]) -> int:
    return distances[0] if distances else NEVER


def _side(addressees: frozenset[str], who: str) -> int:
    """1 for that person, -1 for others only, 0 for nobody."""
    return 1 if who in addressees else -bool(addressees)
