"""From a config to agents and plugin instances: presets, `extends`, `without` and per-agent settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any

import pydantic

from hubbub.kernel import logs
from hubbub.kernel.catalog import PRESETS, Catalog, Plugin
from hubbub.kernel.config import AgentTable, Config, InstanceKeys
from hubbub.kernel.faults import Keys, joined, suggestion, trail
from hubbub.kernel.identity import Agent
from hubbub.kernel.needs import provided_by
from hubbub.schemas import InputError

_INHERITED = {"instructions", "command_prefix", "language", "without"}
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
    table: Mapping[str, Any]
    """What `config` was made from."""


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
    partial: bool = False  # a fault hides some of its plugins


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
            only = None
        recipes = {name: self._recipe(name, ()) for name in self._agents}
        shared = _Recipe(listed=dict.fromkeys(self._document.hubbub.plugins, "hubbub.plugins"))
        made = Composition(members={None: self._enable(shared, None)})
        if self._faults.at("hubbub.plugins") or len(made.members[None]) < len(shared.listed):
            made.incomplete |= {None, *recipes}
        for name, recipe in recipes.items():
            if only in (None, name):
                listed = recipe.listed | dict.fromkeys(enable, f"agents.{name}.plugins")
                recipe.listed = {k: path for k, path in listed.items() if k not in recipe.values.get("without", ())}
                members = made.members[name] = self._enable(recipe, name)
                recipe.partial |= name in made.incomplete or len(members) < len(recipe.listed)
                self._fall_back(members, made.members[None], recipe, name)
                made.incomplete |= {name, None} if recipe.partial else set()
                made.agents[name] = self._agent(name, recipe, members, owners)
        uses = {name: use for recipe in recipes.values() for name, use in recipe.uses.items()}
        for name in self._document.plugins:  # a misspelt table is enabled by nobody, and is a fault all the same
            if "use" in self._tables[name] or not self._faults.at(*(f"agents.{a}.extends" for a in recipes)):
                self._keys(name, _Recipe(uses=uses))
        self._check_unique("agents", {name: table.id or name for name, table in self._agents.items()})
        self._check_unique("plugins", {m.name: m.id for members in made.members.values() for m in members})
        return made

    def _recipe(self, name: str, descendants: tuple[str, ...]) -> _Recipe:
        table, path, recipe = self._agents[name], f"agents.{name}", _Recipe()
        try:
            recipe = self._inherited(table.extends, (*descendants, name)) if table.extends is not None else recipe
        except InputError as error:
            self._faults.add(f"{path}.extends", str(error))
        recipe.partial |= self._faults.at(f"{path}.extends", f"{path}.plugins")
        recipe.values |= table.model_dump(include=_INHERITED, exclude_unset=True)
        if "owners" in table.model_fields_set:
            recipe.values["owners"] = self._users(table.owners, f"{path}.owners")
        recipe.listed |= {instance: f"{path}.plugins[{i}]" for i, instance in enumerate(table.plugins)}
        named = {f"{path}.without[{i}]": instance for i, instance in enumerate(table.without)}
        for instance, settings in table.settings.items():
            named[place := f"{path}.settings.{instance}"] = instance
            recipe.settings.setdefault(instance, []).append((place, settings))
        for place, instance in named.items():
            if instance not in recipe.listed and not recipe.partial:
                self._faults.add(place, f"the agent has no plugin `{instance}`. {suggestion(instance, recipe.listed)}")
        return recipe

    def _inherited(self, parent: str, line: tuple[str, ...]) -> _Recipe:
        if parent in self._agents and parent not in line:
            return self._recipe(parent, line)
        if parent in (presets := self._catalog.names(PRESETS)):
            uses = dict(self._catalog.preset(parent).plugins)
            return _Recipe(listed=dict.fromkeys(uses, f"agents.{line[-1]}.extends"), uses=uses)
        if parent not in line:
            raise InputError(f"no preset or agent `{parent}`. {suggestion(parent, {*self._agents, *presets})}")
        if self._faults.at(*(f"agents.{name}.extends" for name in line)):
            return _Recipe(partial=True)
        raise InputError(f"a circle: {' -> '.join([*line[line.index(parent) :], parent])}.")

    def _enable(self, recipe: _Recipe, agent: str | None) -> list[Member]:
        return [member for name in recipe.listed if (member := self._member(name, recipe, agent))]

    def _keys(self, name: str, recipe: _Recipe) -> tuple[str, str] | None:
        """An instance's plugin and id. Nothing is imported."""
        path, table = f"plugins.{name}", self._tables.get(name, {})
        ours = {key: table[key] for key in InstanceKeys.model_fields if key in table}
        keys = self._faults.validate(InstanceKeys, ours, lambda keys: joined([path, *keys]))
        if (
            not keys
            or self._faults.at(f"{path}.use")
            or (name not in self._tables and self._faults.at(path, "plugins"))
        ):
            return None
        use, installed = keys.use or recipe.uses.get(name, name), self._catalog.names()
        if use in installed or (keys.use and use.endswith(".py")):
            return use, keys.id or name
        if keys.use:
            self._faults.add(f"{path}.use", f"no plugin `{use}` is installed. {suggestion(use, installed)}")
        else:
            advice = f"{suggestion(use, {*installed, *self._tables})} Or name one with `use` in [{path}]."
            self._faults.add(
                path if name in self._tables else recipe.listed[name], f"no plugin `{use}` is installed. {advice}"
            )
        return None

    def _member(self, name: str, recipe: _Recipe, agent: str | None) -> Member | None:
        if not (keys := self._keys(name, recipe)):
            return None
        (use, known_as), path, table = keys, f"plugins.{name}", self._tables.get(name, {})
        try:
            plugin = self._catalog.load(use)
        except InputError as error:
            self._faults.add(f"{path}.use" if "use" in table else path, str(error))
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
        table = {key: value for key, value in table.items() if key not in InstanceKeys.model_fields}
        origin = "environment" if name in self._tables.keys() - self._document.plugins else path
        config, table = self._settings(plugin, [(origin, table), *([] if shared else own)])
        member = Member(name, known_as, use, path, plugin, config, None if shared else agent, table) if config else None
        if shared:
            self._shared[name] = member
        return member

    def _settings(self, plugin: Plugin, layers: _Layers) -> tuple[pydantic.BaseModel | None, dict[str, Any]]:
        merged: dict[str, Any] = {}
        for _, table in layers:
            merged = _merge(merged, table, plugin.manifest.appends)
        where = partial(_origin, layers, plugin.manifest.appends)
        logs.hide(config := self._faults.validate(plugin.manifest.config, merged, where, InstanceKeys.model_fields))
        return config, merged

    def _fall_back(self, members: list[Member], agentless: list[Member], recipe: _Recipe, agent: str) -> None:
        wants = (pair for m in chain(agentless, members) for pair in m.plugin.manifest.fallbacks.items())
        for wanted, (name, make_table) in wants:  # lazily, since a fallback may have fallbacks
            if name in recipe.listed or any(_provides(member, wanted) for member in (*members, *agentless)):
                continue
            try:
                if name not in self._tables and not recipe.partial:
                    self._tables[name] = make_table(self._config.env)
            except InputError as error:
                self._faults.add("environment", str(error))
            member = self._member(name, recipe, agent) if name in self._tables else None
            recipe.partial |= not member
            members += [member] if member else []

    def _agent(self, name: str, recipe: _Recipe, members: list[Member], owners: Sequence[str]) -> Agent:
        table = self._agents[name]
        roles = {role: self._users(users, f"roles.{role}") for role, users in self._document.roles.items()}
        roles["owner"] = frozenset(
            [*roles.get("owner", ()), *recipe.values.get("owners", ()), *map(self._user, owners)]
        )
        return Agent(
            name=name,
            id=table.id or name,
            names=table.names or (name,),
            instructions=recipe.values.get("instructions", table.instructions),
            command_prefix=recipe.values.get("command_prefix", table.command_prefix),
            language=recipe.values.get("language", table.language),
            timezone=self._document.hubbub.timezone,
            plugins=tuple(member.id for member in members),
            members=roles,
        )

    def _users(self, users: Sequence[str], path: str) -> frozenset[str]:
        renamed = {str(table.get("use")) for table in self._tables.values()}
        listed = [name for table in self._agents.values() for name in table.plugins]
        valid = {*self._tables, *listed, *self._document.hubbub.plugins, *(self._catalog.names() - renamed)}
        for i, (adapter, _, rest) in enumerate(user.partition(":") for user in users):
            if not rest.strip():
                self._faults.add(f"{path}[{i}]", f"write {users[i]!r} as `adapter:id`, such as `onebot:10001`.")
            elif adapter.strip() not in valid:
                self._faults.add(f"{path}[{i}]", f"there is no adapter `{adapter}`. {suggestion(adapter, valid)}")
        return frozenset(map(self._user, users))

    def _user(self, written: str) -> str:
        """People are written with their adapter's name, and known by its id."""
        adapter, _, rest = map(str.strip, written.partition(":"))
        return f"{self._tables.get(adapter, {}).get('id', adapter)}:{rest}"

    def _check_unique(self, section: str, ids: Mapping[str, str]) -> None:
        first: dict[str, str] = {}
        for name, taken in ids.items():
            if first.setdefault(taken, name) != name:
                self._faults.add(f"{section}.{name}", f"`{first[taken]}` has the id `{taken}` too. Change one.")


def _provides(member: Member, wanted: type) -> bool:
    try:
        return any(wanted in provided_by(factory) for factory in member.plugin.declared("services", member.config))
    except Exception:
        return True  # it may; wiring reports the failure


def _origin(layers: _Layers, appends: Sequence[str], keys: Keys) -> str:
    """The path at which a merged value was written."""
    if len(keys) > 1 and (key := str(keys[0])) in appends and isinstance(keys[1], int):
        lists = [(path, table[key]) for path, table in layers if isinstance(table.get(key), list)]
        return joined([*[(path, key, i) for path, items in lists for i in range(len(items))][keys[1]], *keys[2:]])
    path = next((path for path, table in reversed(layers) if keys and len(trail(table, keys)) == len(keys)), None)
    return joined([path or layers[0][0], *keys])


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
