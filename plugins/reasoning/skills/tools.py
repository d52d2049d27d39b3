"""What the model can do with skills, and what its prompt says of them."""

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import replace
from functools import cache, partial
from importlib.resources import files
from typing import Any, TypeVar

import trio

from hubbub.kernel import tool
from hubbub.plugins.reasoning.skills.index import listing, matching
from hubbub.plugins.reasoning.skills.package import Package
from hubbub.plugins.reasoning.skills.reading import page_of
from hubbub.plugins.reasoning.skills.scripts import Declared, Runner, declared
from hubbub.plugins.reasoning.skills.settings import BUILTIN
from hubbub.plugins.reasoning.skills.shelf import Shelf
from hubbub.plugins.reasoning.skills.skill import Skill
from hubbub.plugins.reasoning.skills.sources import SHIPPED, Sources
from hubbub.plugins.reasoning.skills.text import SkillError, one_line
from hubbub.schemas import Block, Jail, Tool, ToolError, Turn

T = TypeVar("T")

FOUND = 10

_judged: ContextVar[Package | None] = ContextVar("judged", default=None)
"""The bytes whose hash the sandbox was given for this call. Only they are installed."""


class Toolset:
    def __init__(self, shelf: Shelf, jail: Jail | None) -> None:
        self._shelf, self._config, self._runner = shelf, shelf.config, Runner(shelf.config, jail)
        named = {**self._config.sources, **({BUILTIN: SHIPPED} if self._config.builtin else {})}
        self._sources = Sources(self._config, shelf.instance, named)

    def index(self) -> str:
        skills = [*self._shelf.usable.values()]
        parts = [_template("index"), Block("skills", listing(skills, self._config.index_characters)).fenced()]
        return "\n".join([*(parts if skills else ()), *([_template("install")] if self._config.installs else ())])

    def tools(self) -> list[Tool]:
        skills, reader = self._shelf.usable.values(), tool(action="search", read_only=True)
        whole = "list_skills" not in listing([*skills], self._config.index_characters)  # the prompt has them all
        made = [
            replace(reader(self.load_skill).bind(_nothing), cue=r"\bskills?\b|技能"),
            replace(reader(self.list_skills).bind(_nothing), listed=not whole),
        ]
        if self._config.installs:
            seconds = self._config.fetch_seconds + 15
            searcher = tool(action="search", read_only=True, timeout_seconds=seconds)(self.skill_search)
            installer = tool(action="skill_install", idempotent=True)(self.skill_install).bind(_nothing)
            # Naming sources is the operator's consent to be asked, and `default = "allow"` is none to install.
            made += [searcher.bind(_nothing), replace(installer, resolve=self._pin, permission="ask")]
        if skills and self._config.scripts:
            runner = tool(action="skill_exec", timeout_seconds=self._runner.timeout_seconds)(self.run_skill_script)
            made.append(replace(runner.bind(_nothing), resolve=self._script_target))
            for skill in skills:
                own, faults = declared(skill)
                made += [self._own_tool(skill, each) for each in own]
                for fault in faults:
                    self._shelf.instance.log.warning("%s: %s", skill.path, fault)
        return [_explained(each) for each in made]

    def _own_tool(self, skill: Skill, own: Declared) -> Tool:
        async def resolve(arguments: Mapping[str, Any], turn: Turn) -> Sequence[str]:
            return [self._runner.target(skill, own.script)]

        async def run(arguments: Mapping[str, Any], turn: Turn) -> str:
            return await self._runner.run(turn, skill, own.script, (), json.dumps(dict(arguments)))

        seconds = self._runner.timeout_seconds
        return Tool(
            spec=own.spec, validate=own.validate, run=run, resolve=resolve, action="skill_exec", timeout_seconds=seconds
        )

    async def list_skills(self, query: str = "") -> str:
        """List your skills, or those that match some keywords."""
        found = matching([*self._shelf.usable.values()], query)
        return listing(found[:FOUND] if query.strip() else found, self._config.page_characters) or "No skill matches."

    async def load_skill(self, name: str, file: str = "", page: int = 1) -> str:
        """Read a skill's instructions, or with `file` one of the files that they name."""
        return await trio.to_thread.run_sync(page_of, self._shelf.get(name), file, page, self._config)

    async def run_skill_script(
        self, turn: Turn, name: str, script: str, args: Sequence[str] = (), stdin: str = ""
    ) -> str:
        """Run a script of the skill `name`, such as scripts/a.py, in the workspace, with no shell or network."""
        return await self._runner.run(turn, self._shelf.get(name), script, args, stdin)

    async def _script_target(self, arguments: Mapping[str, Any], turn: Turn) -> Sequence[str]:
        return [self._runner.target(self._shelf.get(arguments["name"]), arguments["script"])]

    async def skill_search(self, query: str = "") -> str:
        """Find a skill that you lack, by keywords."""
        offers, faults = await self._sources.offers()
        lines = [
            f"{one_line(offer.name, 128)} (source {offer.source}"
            f"{', you have it' if offer.name.casefold() in self._shelf.usable else ''}): "
            f"{one_line(offer.description, 400)}"
            for offer in matching([offer for offer in offers if not offer.error], query)[:FOUND]
        ]
        return "\n".join([*(lines or ["No skill matches. Try other words, or none to see some."]), *faults])

    async def _pin(self, arguments: Mapping[str, Any], turn: Turn) -> Sequence[str]:
        """It runs again after an approval, which the sandbox holds to the same source and hash."""
        _judged.set(None)
        package = await self._sources.fetch(arguments["name"], arguments["source"])
        self._shelf.check_free(package.name)
        _judged.set(package)
        return [f"{package.source}/{package.name}@sha256:{package.digest}"]

    async def skill_install(self, name: str, source: str = "") -> str:
        """Install a skill that skill_search found, and read its instructions."""
        if not (package := _judged.get()) or package.name.casefold() != name.casefold():
            raise SkillError("Not installed: the sandbox has not judged this skill's hash.")
        skill = await self._shelf.install(package)
        return f"Installed `{skill.name}` from {skill.source}. Its instructions:\n\n{await self.load_skill(skill.name)}"


def _explained(made: Tool) -> Tool:
    """A fault of a skill or a source is this call's alone, and the model is told it."""
    return replace(made, run=partial(_explain, made.run), resolve=made.resolve and partial(_explain, made.resolve))


async def _explain(work: Callable[[Mapping[str, Any], Turn], Awaitable[T]], *given: Any) -> T:
    try:
        return await work(*given)
    except SkillError as error:
        raise ToolError(str(error)) from None


async def _nothing() -> Mapping[str, object]:
    return {}


@cache
def _template(name: str) -> str:
    return (files("hubbub.plugins.reasoning.skills") / "prompts" / f"{name}.md").read_text("utf-8").strip()
