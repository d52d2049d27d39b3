"""Following what a sender says while their turn runs. Whatever is in doubt waits."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import takewhile

from hubbub.plugins.conversation.turns.steering import Move, calls, may_finish, steer
from hubbub.plugins.conversation.turns.turn import RunningTurn
from hubbub.plugins.conversation.turns.waiting import Waiting
from hubbub.schemas import Message

MAX_RESTARTS = 5  # these three bound the model calls that one granted reply can cost
MAX_ADDED = 30
MAX_ASKED = 3

QUESTION = "An assistant is still working on the earlier messages. What does their sender want with the new one?"
MEANINGS: dict[Move, str] = {
    "wait": "it is a separate matter, or meant for someone else",
    "add": "it adds a detail to that request",
    "restart": "it corrects or replaces that request",
    "cancel": "it calls that request off",
}


class Listener:
    def __init__(self, turn: RunningTurn, waiting: Waiting, cancel: Callable[[Message], None]) -> None:
        self._turn, self._waiting, self._cancel = turn, waiting, cancel
        self._needs = turn.desk.needs
        self._moves: dict[int, Move] = {}  # by position
        self._asked = 0
        self.joining = 0
        """How many of the waiting messages a restart takes with it."""
        turn.additions = self._take

    def review(self) -> None:
        """Only the next message in line can join the turn, but any can call it off."""
        turn, heard, in_line = self._turn, list(self._turn.ledger.messages), True
        for count, message in enumerate(self._waiting.messages if turn.thinking else (), 1):
            if message.position not in self._moves:
                self._moves[message.position] = self._judge(message, heard, in_line and not turn.merged)
            if (move := self._moves[message.position]) == "cancel":
                return self._cancel(message)
            if in_line := in_line and move != "wait":
                heard.append(message)
                keeps_work = move == "add" and turn.used_tools
                if not keeps_work and self._waiting.restarts < MAX_RESTARTS and turn.start_again():
                    self.joining = count

    def _judge(self, message: Message, heard: Sequence[Message], may_join: bool) -> Move:
        mode = self._needs.config.mid_turn
        move = "wait" if mode == "wait" else steer(message, heard, self._needs.agent.names)
        if move == "cancel":
            open_ended = may_join and not self._turn.ledger.record.touched and may_finish(heard[-1], message)
            return "restart" if open_ended and self._waiting.continues(heard, message) else move
        if not may_join or heard[0].origin != "message" or len(heard) - len(self._turn.messages) >= MAX_ADDED:
            return "wait"
        if self._waiting.continues(heard, message):
            return "restart"
        if move is None and mode == "auto" and self._asked < MAX_ASKED:
            self._asked += 1
            self._turn.beside(partial(self._ask, message, tuple(heard)))
        return move or "wait"

    async def _ask(self, message: Message, heard: Sequence[Message]) -> None:
        if advisor := self._needs.advisor:
            question = "\n".join([QUESTION, *(f"{move}: {meaning}" for move, meaning in MEANINGS.items())])
            choice = await advisor.choose(question, list(MEANINGS), about=[message], after=heard)
            judged = {position: move for position, move in self._moves.items() if position < message.position}
            self._moves = judged | {message.position: next((move for move in MEANINGS if move == choice), "wait")}
            self.review()

    def _take(self) -> Sequence[Message]:
        added = list(takewhile(self._is_added, self._waiting.messages))
        self._waiting.remove(added)
        return added

    def _is_added(self, message: Message) -> bool:
        """A call is owed an answer, so it stays out of a turn that may choose silence."""
        owed = self._turn.optional and calls(message, self._needs.agent.names)
        return self._moves.get(message.position) in ("add", "restart") and not owed
