"""`action`: a function, its signature and its docstring become one of an agent's capabilities."""

import inspect
import re
from collections.abc import Callable
from functools import partial
from typing import Any, get_type_hints

import pydantic
import trio

from hubbub.kernel.signatures import describe, faults_of, untitled
from hubbub.schemas import Action, ActionSpec, InputError, Task


def action(function: Callable[..., Any], *, name: str | None = None) -> Action:
    """Its parameters are its inputs, but one typed `Task` gets the task. A sync function runs in a thread.

    A dict, a dataclass or a pydantic model that it returns is its outputs. Anything else is the output `result`.
    """
    if not re.fullmatch(r"[\w-]{1,64}", name := name or function.__name__) or name == "text":
        raise ValueError(f"an action's name is up to 64 letters, digits, _ and -, and is not `text`: {name!r}")
    hints = get_type_hints(function, include_extras=True)
    task_names = {parameter for parameter, hint in hints.items() if hint is Task}
    description, model = describe(function, hints, task_names)
    shown = [parameter for parameter in inspect.signature(function).parameters if parameter not in task_names]
    returns: pydantic.TypeAdapter[Any] = pydantic.TypeAdapter(hints.get("return", Any))

    async def run(task: Task) -> dict[str, Any]:
        try:
            given = {key: value for key, (_, value) in zip(shown, model.model_validate(task.input_data), strict=True)}
        except pydantic.ValidationError as error:
            raise InputError(f"the inputs of `{name}` are wrong: {faults_of(error)}") from None
        call = partial(function, **given, **dict.fromkeys(task_names, task))
        if inspect.iscoroutinefunction(function):
            value = await call()
        else:
            value = await trio.to_thread.run_sync(call, abandon_on_cancel=True)
        outputs = returns.dump_python(value, mode="json")
        return outputs if isinstance(outputs, dict) else {} if outputs is None else {"result": outputs}

    outputs = untitled(returns.json_schema(mode="serialization"))
    if outputs.get("type", "object") != "object":
        definitions = {"$defs": outputs.pop("$defs")} if "$defs" in outputs else {}
        outputs = {"type": "object", "properties": {"result": outputs}, **definitions}
    spec = ActionSpec(name=name, description=description, inputs=untitled(model.model_json_schema()), outputs=outputs)
    return Action(spec=spec, run=run)
