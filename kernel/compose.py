"""From a config to agents and plugin instances: presets, `extends`, `without` and per-agent settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pydantic

from hubbub.kernel import logs
from hubbub.kernel.catalog import PRESETS, Catalog, Plugin, describe_failure
from hubbub.kernel.config import AgentTable, Config, InstanceKeys
from hubbub.kernel.faults import suggestion
from hubbub.kernel.identity import Agent
from hubbub.kernel.needs import provided_by
from hubbub.schemas import InputError

_Layers = list[tuple[str, Mapping[str, Any]]]  # each table with its TOML path


@dataclass(eq=False)
class Member:
    """An enabled plugin instance. `agent` is None if it is per process."""

    name: str
    id: str
    use: str
    path: str
    plugin: Plugin
    config: pydantic.BaseModel
    agent: str | None


@dataclass
class Composition:
    agents: dict[str, Agent] = field(default_factory=dict)
    members: dict[str | None, list[Member]] = field(default_factory=dict)
    """Each agent's instances, and under None those that need no agent."""
    incomplete: set[str | None] = field(default_factory=set)
    """Agents with a plugin that failed to load. What they lack may be that plugin's, so it goes unreported."""


@dataclass
class _Recipe:
    """An agent's table merged over all that it extends."""

    values: dict[str, Any] = field(default_factory=dict)
    listed: dict[str, str] = field(default_factory=dict)  # instance name: the path that lists it
    uses: dict[str, str] = field(default_factory=dict)
    settings: dict[str, _Layers] = field(default_factory=dict)


class Composer:
    def __init__(self, config: Config, catalog: Catalog) -> None:
        self._config = config
        self._document = config.document
        self._faults = config.faults
        self._catalog = catalog
        self._tables = dict(config.document.plugins)
        self._agents = config.document.agents or {"assistant": AgentTable(extends="standard")}
        self._shared: dict[str, Member | None] = {}

    def compose(self, only: str | None, enable: Sequence[str], owners: Sequence[str]) -> Composition:
        if only is not None and only not in self._agents:
            self._faults.add("agents", f"there is no agent `{only}`. {suggestion(only, self._agents)}")
        made = Composition()
        agentless = _Recipe(listed=dict.fromkeys(self._document.hubbub.plugins, "hubbub.plugins"))
        made.members[None] = self._enable(agentless, None)
        for name, table in self._agents.items():
            if only in (None, name):
                recipe = self._recipe(name, ())
                recipe.listed |= dict.fromkeys(enable, f"agents.{name}.plugins")
                members = made.members[name] = self._enable(self._pruned(recipe, name), name)
                if len(members) == len(recipe.listed):
                    self._fall_back(members, made.members[None], recipe, name)
                if len(members) < len(recipe.listed):
                    made.incomplete |= {name, None}
                made.agents[name] = self._agent(name, table, recipe, members, owners)
        self._check_unique("agents", {name: agent.id for name, agent in made.agents.items()})
        self._check_unique("plugins", {m.name: m.id for members in made.members.values() for m in members})
        return made

    def _recipe(self, name: str, descendants: tuple[str, ...]) -> _Recipe:
        table, path, recipe = self._agents[name], f"agents.{name}", _Recipe()
        if (parent := table.extends) is None:
            pass
        elif parent in self._agents and parent not in (name, *descendants):
            recipe = self._recipe(parent, (*descendants, name))
        elif preset := self._catalog.preset(parent):
            recipe = _Recipe(listed=dict.fromkeys(preset.plugins, f"{path}.extends"), uses=dict(preset.plugins))
        elif parent in self._agents:
            self._faults.add(f"{path}.extends", f"a circle: {' -> '.join([*descendants, name, parent])}.")
        else:
            valid = [*self._agents, *self._catalog.names(PRESETS)]
            self._faults.add(f"{path}.extends", f"no preset or agent `{parent}`. {suggestion(parent, valid)}")
        recipe.values |= table.model_dump(
            include={"instructions", "command_prefix", "owners", "without"}, exclude_unset=True
        )
        recipe.listed |= dict.fromkeys(table.plugins, f"{path}.plugins")
        for instance, settings in table.settings.items():
            recipe.settings.setdefault(instance, []).append((f"{path}.settings.{instance}", settings))
        return recipe

    def _pruned(self, recipe: _Recipe, name: str) -> _Recipe:
        known = set(recipe.listed)
        for instance in recipe.values.get("without", ()):
            if instance not in known:
                problem = f"the agent has no plugin `{instance}`. {suggestion(instance, known)}"
                self._faults.add(f"agents.{name}.without", problem)
            recipe.listed.pop(instance, None)
        for instance, layers in recipe.settings.items():
            if instance not in known:
                self._faults.add(layers[-1][0], f"the agent has no such plugin. {suggestion(instance, known)}")
        return recipe

    def _enable(self, recipe: _Recipe, agent: str | None) -> list[Member]:
        return [member for name in recipe.listed if (member := self._member(name, recipe, agent))]

    def _member(self, name: str, recipe: _Recipe, agent: str | None) -> Member | None:
        table, path = dict(self._tables.get(name, {})), f"plugins.{name}"
        ours = {key: table.pop(key) for key in InstanceKeys.model_fields if key in table}
        if not (keys := self._faults.validate(InstanceKeys, ours, lambda _: path)):
            return None
        use = keys.use or recipe.uses.get(name, name)
        if not keys.use and use not in self._catalog.names():
            where = path if name in self._tables else recipe.listed[name]
            valid = (self._catalog.names() | set(self._tables)) - {name}
            hint = f"Or name one with `use` in [{path}]."
            self._faults.add(where, f"no plugin `{use}` is installed. {suggestion(use, valid)} {hint}")
            return None
        try:
            plugin = self._catalog.load(use)
        except InputError as error:
            self._faults.add(f"{path}.use" if keys.use else path, str(error))
            return None

        own = recipe.settings.get(name, [])
        shared = plugin.manifest.scope == "process"
        if shared and own:
            self._faults.add(own[-1][0], f"`{use}` is shared by the whole process. Set this in [{path}].")
        if not shared and agent is None:
            self._faults.add("hubbub.plugins", f"`{name}` works for one agent. List it in that agent's plugins.")
            return None
        if shared and name in self._shared:
            return self._shared[name]
        config = self._settings(plugin, [(path, table), *([] if shared else own)])
        member = Member(name, keys.id or name, use, path, plugin, config, None if shared else agent) if config else None
        if shared:
            self._shared[name] = member
        return member

    def _settings(self, plugin: Plugin, layers: _Layers) -> pydantic.BaseModel | None:
        merged: dict[str, Any] = {}
        for _, table in layers:
            merged = _merge(merged, table, plugin.manifest.appends)
        origins = {key: path for path, table in layers for key in table}
        config = self._faults.validate(
            plugin.manifest.config, merged, lambda key: origins.get(key, layers[0][0]), InstanceKeys.model_fields
        )
        logs.hide(config)
        return config

    def _fall_back(self, members: list[Member], agentless: list[Member], recipe: _Recipe, agent: str) -> None:
        for wanted, (name, make_table) in [pair for m in members for pair in m.plugin.manifest.fallbacks.items()]:
            if name in recipe.listed or any(self._provides(m, wanted) for m in (*members, *agentless)):
                continue
            try:
                if name not in self._tables:
                    self._tables[name] = make_table(self._config.env)
            except InputError as error:
                self._faults.add(f"agents.{agent}", str(error))
                continue
            members += filter(None, [self._member(name, recipe, agent)])

    def _provides(self, member: Member, wanted: type) -> bool:
        try:
            return any(wanted in provided_by(factory) for factory in member.plugin.declared("services", member.config))
        except Exception as error:
            self._faults.add(member.path, f"its `services` hook failed: {describe_failure(error)}")
            return True

    def _agent(
        self, name: str, table: AgentTable, recipe: _Recipe, members: list[Member], owners: Sequence[str]
    ) -> Agent:
        roles = {role: self._users(users, f"roles.{role}") for role, users in self._document.roles.items()}
        own = self._users(recipe.values.get("owners", ()), f"agents.{name}.owners")
        roles["owner"] = roles.get("owner", frozenset()) | own | frozenset(owners)
        return Agent(
            name=name,
            id=table.id or name,
            names=table.names or (name,),
            instructions=recipe.values.get("instructions", table.instructions),
            command_prefix=recipe.values.get("command_prefix", table.command_prefix),
            timezone=self._document.hubbub.timezone,
            plugins=tuple(member.id for member in members),
            members=roles,
        )

    def _users(self, users: Sequence[str], path: str) -> frozenset[str]:
        """People are written with their adapter's name, and known by its id."""
        known = set()
        for user in users:
            adapter, _, rest = user.partition(":")
            if not rest:
                self._faults.add(path, f"write {user!r} as `adapter:id`, such as `onebot:{user}`.")
            elif adapter not in (valid := {*self._tables, *self._catalog.names()}):
                self._faults.add(path, f"there is no adapter `{adapter}`. {suggestion(adapter, valid)}")
            known.add(f"{self._tables.get(adapter, {}).get('id', adapter)}:{rest}")
        return frozenset(known)

    def _check_unique(self, section: str, ids: Mapping[str, str]) -> None:
        first: dict[str, str] = {}
        for name, taken in ids.items():
            if first.setdefault(taken, name) != name:
                self._faults.add(f"{section}.{name}", f"`{first[taken]}` has the id `{taken}` too. Change one.")


def _merge(base: Mapping[str, Any], over: Mapping[str, Any], appends: Sequence[str] = ()) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        old = merged.get(key)
        if isinstance(old, dict) and isinstance(value, dict):
            merged[key] = _merge(old, value)
        elif key in appends and isinstance(old, list) and isinstance(value, list):
            merged[key] = old + value
        else:
            merged[key] = value
    return merged
