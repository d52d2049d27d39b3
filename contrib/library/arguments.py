"""Checks on what a program passes to `Agent`, so that a slip is named where it is made."""

import dataclasses
import inspect
from collections import Counter
from collections.abc import Iterable, Mapping
from types import UnionType
from typing import Any

from hubbub.kernel import tool
from hubbub.schemas import InputError, Sender, Tool, well_formed

PROGRAM = Sender(id="@program")


def check(name: str, given: object, kind: type | UnionType, wanted: str) -> None:
    """None always passes, since it stands for the default."""
    if given is not None and not isinstance(given, kind):
        raise InputError(f"{name}: {given!r} should be {wanted}.")


def check_callback(name: str, given: object, returns: str) -> None:
    if given is not None and not takes(given, None):
        raise InputError(f"{name}: {given!r} should be a function that takes one argument and returns {returns}.")


def takes(function: Any, *args: object, **kwargs: object) -> bool:
    """Whether it can be called so."""
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except TypeError:
        return False
    except ValueError:  # some built-ins have no signature
        pass
    return True


def sender_of(given: str | Sender | None) -> Sender:
    if given is None:
        return PROGRAM
    sender = Sender(id=given, name=given) if isinstance(given, str) else given
    if not isinstance(sender, Sender) or not isinstance(sender.id, str) or sender.id != well_formed(sender.id):
        raise InputError(f"sender: {given!r} should be an id as text, or a Sender with one.")
    if sender.id in ("", PROGRAM.id):
        raise InputError(f"sender: an id may be neither empty nor {PROGRAM.id}.")
    return sender


def tools_of(given: object) -> list[Any]:
    """Each as a `Tool`, or as what `@tool` makes."""
    if not isinstance(given, Iterable) or isinstance(given, str | Mapping):
        raise InputError(f"tools: {given!r} should be a list of functions.")
    tools = [_declared(each) for each in given]
    names = Counter(each.spec.name if isinstance(each, Tool) else each.name for each in tools)
    if twice := next((name for name, count in names.items() if count > 1), None):
        raise InputError(f'tools: two are called `{twice}`. Rename one, as in tool(name="other")(function).')
    return tools


def _declared(given: Any) -> Any:
    if isinstance(given, Tool):
        return given
    made: Any = given if dataclasses.is_dataclass(given) and hasattr(given, "bind") else _from_function(given)
    if next(iter(inspect.signature(made.function).parameters), "") == "self":
        raise InputError(
            f"tools: `{made.name}` is a method without its object. Leave `@tool` off it, "
            f"and pass obj.{made.name} or tool(action=…)(obj.{made.name})."
        )
    return made


def _from_function(given: Any) -> Any:
    naming = 'Name it, as in tool(name="add")(function).'
    if not callable(given):
        raise InputError(f"tools: {given!r} is no function.")
    if not hasattr(given, "__name__"):
        raise InputError(f"tools: {given!r} has no name. {naming}")
    try:
        return tool(given)
    except ValueError as error:
        raise InputError(f"tools: {error}. {naming}") from None
