"""The public surface, as lines of text. `python tests/support/surface.py` rewrites the files made from it."""

import dataclasses
import inspect
import re
from importlib import import_module
from importlib.metadata import distribution
from pathlib import Path
from typing import get_args
from unittest.mock import Mock

import msgspec
import pydantic
import reference
import wire
from mcp.server import Server
from reference import manifest_of

from hubbub.kernel.config import Document, InstanceKeys
from hubbub.kernel.hooks import Hooks
from hubbub.plugins.adapters.http.api import OPERATIONS
from hubbub.plugins.operations.dashboard.site import Site
from hubbub.plugins.operations.metrics.plugin import Endpoints
from hubbub.plugins.orchestration.dispatcher.api import Api

ROOT = Path(__file__).parents[2]
MODULES = (
    *("hubbub.kernel", "hubbub.kernel.cli", "hubbub.schemas", "hubbub.contrib.library", "hubbub.contrib.testing"),
    "hubbub.schemas.pages",
    *(f"hubbub.contrib.testing.{suite}" for suite in ("adapters", "indexes", "models", "stores")),
)


def entry_points(group):
    return sorted(distribution("hubbub").entry_points.select(group=group), key=lambda point: point.name)


def show(default):
    return re.sub(r"<.*>", "…", repr(default))


def parameters(function):
    """Names, kinds and defaults: what a call depends on. Annotations print differently in each Python."""
    signature = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    text = str(signature.replace(parameters=bare, return_annotation=signature.empty))
    return re.sub(r"<[^>]*>", "…", text) + " async" * inspect.iscoroutinefunction(function)


def members(name, kind):
    if issubclass(kind, msgspec.Struct):
        for field in msgspec.structs.fields(kind):
            made = field.default_factory is not msgspec.NODEFAULT
            yield f"{name}.{field.name}" + ("" if field.required else " = " + ("…" if made else show(field.default)))
    elif dataclasses.is_dataclass(kind) or ("__init__" in vars(kind) and not getattr(kind, "_is_protocol", False)):
        yield f"{name}{parameters(kind)}"
    ours = (base for base in reversed(kind.__mro__) if base.__module__.startswith("hubbub."))
    for member, value in {member: value for base in ours for member, value in vars(base).items()}.items():
        if not member.startswith(("_", "test_")):  # a suite's tests may change
            if isinstance(value, property):
                yield f"{name}.{member}"
            elif inspect.isfunction(value := getattr(value, "__func__", value)):
                yield f"{name}.{member}{parameters(value)}"


def api():
    for module in map(import_module, MODULES):
        for name in sorted(module.__all__):
            value, full = getattr(module, name), f"{module.__name__}.{name}"
            yield full + (parameters(value) if inspect.isfunction(value) else "")
            if isinstance(value, type):
                yield from members(full, value)
    yield from members("hook", Hooks)
    fixtures = import_module("hubbub.contrib.testing.fixtures")
    for name, value in vars(fixtures).items():
        if hasattr(value, "__wrapped__") and not name.startswith("_"):
            yield f"pytest fixture {name}"


def keys(path, model):
    for name, field in model.model_fields.items():
        nested = list(models_in(field.annotation))
        default = "" if field.is_required() or field.default_factory or nested else f" = {show(field.default)}"
        yield f"{path}{name}{default}"
        for inner in nested:
            yield from keys(f"{path}{name}.", inner)


def models_in(annotation):
    if inspect.isclass(annotation) and not get_args(annotation) and issubclass(annotation, pydantic.BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from models_in(argument)


def config():
    yield from keys("", Document)
    yield from keys("plugins.", InstanceKeys)
    for point in entry_points("hubbub.plugins"):
        yield f"plugins.{point.name}"
        yield from keys(f"plugins.{point.name}.", manifest_of(point.load()).config)


def options(name, command):
    yield from (f"{name} {'/'.join(parameter.opts)}" for parameter in command.params)
    for word, inner in getattr(command, "commands", {}).items():
        yield from options(f"{name} {word}", inner)


def commands():
    for point in entry_points("hubbub.commands"):
        yield from options(f"hubbub {point.name}", point.load())
    for point in entry_points("hubbub.plugins"):
        yield from (f"chat /{command.name}" for command in getattr(point.load(), "commands", list)())
    for point in entry_points("hubbub.presets"):
        yield from (f"preset {point.name} {name}" for name in point.load().plugins)


def dashboard_routes():
    site = Site(*[Mock()] * len(dataclasses.fields(Site)))
    return [(method, route.path) for route in site.routes() for method in sorted(route.methods - {"HEAD"})]


def routes():
    """The dashboard's `/api` serves its own scripts alone, and is no part of the surface."""
    yield from (f"route dashboard {method} {path}" for method, path in dashboard_routes() if "/api/" not in path)
    yield from (f"route metrics GET {route.path}" for route in Endpoints(*[Mock()] * 4).routes())
    yield from (f"route http {operation.method} {operation.path}" for operation in OPERATIONS)
    yield "route http GET /openapi.json"
    yield from (f"route mcp_server {route.path}" for route in Server("any").streamable_http_app().routes)
    for route in Api(*[Mock()] * len(dataclasses.fields(Api))).app().routes:
        yield from (f"route dispatcher_http {method} {route.path}" for method in sorted(route.methods - {"HEAD"}))


def generated():
    """Each generated file, with what it should hold."""
    lines = [*api(), *(f"config {key}" for key in config()), *commands(), *routes()]
    files = {ROOT / "tests" / "surface.txt": "\n".join(lines) + "\n"}
    files |= wire.generated()
    return files | reference.pages({point.name: point.load() for point in entry_points("hubbub.plugins")})


if __name__ == "__main__":
    for path, text in generated().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, "utf-8")
