"""A club's desk, as tools that answer from a scene's `records`. The runner copies this beside the config."""

import json
from pathlib import Path

from hubbub.kernel import hookimpl, tool
from hubbub.schemas import ToolError

RECORDS = json.loads(Path(__file__).with_name("records.json").read_bytes())


def _answer(tool_name, asked):
    for key, answer in RECORDS[tool_name].items():
        if key.casefold() in str(asked).casefold():
            return answer
    raise ToolError(f"There is no record of {asked!r}.")


@tool(action="club", read_only=True)
async def find_order(customer: str) -> str:
    """Find the code of a person's order, by their name."""
    return _answer("find_order", customer)


@tool(action="club", read_only=True)
async def track_order(code: str) -> str:
    """Tell where an order is, by its code."""
    return _answer("track_order", code)


@tool(action="club", read_only=True)
async def price_of(item: str) -> str:
    """Give the price of one item in the club's shop."""
    return _answer("price_of", item)


@tool(action="club", read_only=True)
async def loan_of(member: str) -> str:
    """Tell what a member has borrowed, and whether it is late."""
    return _answer("loan_of", member)


@tool(action="club", read_only=True)
async def free_room(people: int) -> str:
    """Find a free room for so many people."""
    return _answer("free_room", people)


@tool(action="club", idempotent=True)
async def book_room(room: str) -> str:
    """Book a free room, and give the booking's number."""
    return _answer("book_room", room)


@hookimpl
def tools():
    return [globals()[name] for name in RECORDS]
