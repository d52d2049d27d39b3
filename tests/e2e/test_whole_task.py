"""One hard task through the installed command: a skill, a question, a parallel plan, a kill, a replan and a replay."""

import json
import re
import threading

from fake_openai import Stream, call
from minds import COMPLEX, MET, UNMET, plan
from qq_bot import running_bot

CONFIG = """
[plugins.skills]
sources.team = "team"
[[plugins.sandbox.rules]]
action = "skill_install"
permission = "allow"
"""
SKILL = "---\nname: tea\ndescription: Brewing tea for a crowd.\n---\nUse 3 grams for each cup.\n"


class Planner:
    """Answers from what each request holds, as a model would."""

    def __init__(self):
        self.stalled, self.together = threading.Event(), threading.Barrier(2, timeout=30)

    def __call__(self, request):
        text, results = request.text, [m["content"] for m in request.messages if m["role"] == "tool"]
        if step := re.search(r'source="your step">\n(\w+)', text):
            return getattr(self, step[1])(text, results)
        answers = {
            "Describe the request": COMPLEX,
            "Assess the request": {"missing_skills": ["tea"]},
            "Plan the request": plan("learn", "enquire", "weigh learn enquire"),
            "Plan what is still to do": plan("double weigh"),
            "Judge the finished": MET if "Result: 36" in text else UNMET,
        }
        if found := next((answer for cue, answer in answers.items() if cue in text), None):
            return json.dumps(found)
        return "You need 36 grams." if "Now answer" in text else call("plan_task")

    def learn(self, text, results):
        if not results:
            self.together.wait()
        return re.search(r"\d+ grams", results[0])[0] if results else call("skill_install", name="tea")

    def enquire(self, text, results):
        if not results:
            self.together.wait()
        return re.search(r"\d+ cups", results[0])[0] if results else call("ask_user", question="How many cups?")

    def weigh(self, text, results):
        if not results:
            grams, cups = (int(re.search(rf"Result: (\d+) {unit}", text)[1]) for unit in ("grams", "cups"))
            return call("multiply", x=grams, y=cups)
        if not self.stalled.is_set():
            self.stalled.set()
            return Stream([{"content": "1"}, threading.Event()])
        return results[0].splitlines()[1]

    def double(self, text, results):
        return (
            results[0].splitlines()[1]
            if results
            else call("multiply", x=int(re.search(r"Result: (\d+)", text)[1]), y=2)
        )


async def test_a_hard_task_is_killed_midway_finishes_and_replays_identically(home, model):
    (skill := home.folder / "team" / "tea").mkdir(parents=True)
    (skill / "SKILL.md").write_text(SKILL)
    async with running_bot(home, model, CONFIG) as bot:
        model.default = planner = Planner()
        await bot.qq.say("How much tea do I need for two rounds?")
        await bot.until(lambda: bot.texts("private:201"))
        await bot.qq.say("6 cups")
        await bot.until(planner.stalled.is_set)
        await bot.end()

        await bot.start()
        await bot.until(lambda: "You need 36 grams." in bot.texts("private:201"))
        said = [text for text in bot.texts("private:201") if text != "Looking that up…"]
        assert (said, home.products) == (["How many cups?", "You need 36 grams."], [18, 36])

        result, asked = json.loads((await bot.beside("trace", "--json")).stdout), len(model.requests)
        assert (result["status"], result["cognition"]["plan"]["steps"][0]["id"]) == ("COMPLETED", "double")
        assert (await bot.beside("replay")).stdout.endswith("  identical\n")
        assert (len(model.requests), home.products) == (asked, [18, 36])
