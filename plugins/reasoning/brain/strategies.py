"""The built-in strategies: which phases a task gets."""

from hubbub.schemas import Mind, Outcome, Strategy


class Auto(Strategy):
    name = "auto"

    async def run(self, mind: Mind) -> Outcome:
        return await mind.respond(may_escalate=True)


class Fast(Strategy):
    name = "fast"

    async def run(self, mind: Mind) -> Outcome:
        return await mind.respond()


class Classify(Strategy):
    name = "classify"

    async def run(self, mind: Mind) -> Outcome:
        return await (mind.respond() if (await mind.perceive()).complexity == "simple" else mind.cycle())


class Full(Strategy):
    name = "full"

    async def run(self, mind: Mind) -> Outcome:
        return await mind.cycle()


BUILT_IN = {strategy.name: strategy for strategy in (Auto(), Fast(), Classify(), Full())}
