"""A model that plays each phase, for tests of the full cycle."""

import json
import re

from bots import tool_results

SIMPLE = {"request": "r", "intent": "i", "complexity": "simple", "needs_tools": False}
COMPLEX = SIMPLE | {"complexity": "complex", "needs_tools": True}
MET = {"goal_met": True, "credible": True, "replan": False}
UNMET = {"goal_met": False, "credible": False, "replan": True}


def plan(*steps):
    """Each step is its id, which is its goal too, and then the ids that it needs."""
    return {"steps": [{"id": name, "goal": name, "depends_on": needs} for name, *needs in map(str.split, steps)]}


def asked(request):
    return next(message.content for message in reversed(request.messages) if message.role == "user")


def playing(steps=None, **phases):
    """A script step. A phase's list gives one answer for each call, and then repeats the last.

    A plan step's list gives one answer for each tool result that it has had.
    """
    defaults = {"perceive": [COMPLEX], "assess": [{}], "plan": [plan("a")], "reflect": [MET], "reply": ["All done."]}
    answers = {stage: list(queue) for stage, queue in (defaults | phases).items()}

    def play(request):
        if request.stage in ("execute", "arguments"):
            goal = re.search(r'source="your step">\n(.*)', asked(request))[1]
            moves = (steps or {}).get(goal, [f"result of {goal}"])
            return moves[min(len(tool_results(request)), len(moves) - 1)]
        queue = answers[request.stage]
        answer = queue.pop(0) if len(queue) > 1 else queue[0]
        return json.dumps(answer) if isinstance(answer, dict) else answer

    return play


def stages(bot):
    return [request.stage for request in bot.model.requests]
