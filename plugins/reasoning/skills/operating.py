"""What an operator may do and a chat may not: take a skill from any path or URL."""

import os
import re

from pydantic import ValidationError

from hubbub.plugins.reasoning.skills.package import check_hash
from hubbub.plugins.reasoning.skills.scripts import declared
from hubbub.plugins.reasoning.skills.settings import ARCHIVES, BUILTIN, Source, is_remote
from hubbub.plugins.reasoning.skills.shelf import Shelf
from hubbub.plugins.reasoning.skills.skill import ENTRY, Skill
from hubbub.plugins.reasoning.skills.sources import SHIPPED, Sources
from hubbub.schemas import InputError


def sources_for(shelf: Shelf, given: str) -> tuple[Sources, str]:
    """And the name of the one to use, if any."""
    named = {**shelf.config.sources, BUILTIN: SHIPPED}
    if given and given not in named and (os.path.exists(given) or not re.fullmatch(r"[\w-]+", given)):
        place = given if is_remote(given) else os.path.abspath(given)
        if os.path.isfile(place) and os.path.basename(place).lower() == ENTRY:
            place = os.path.dirname(place)
        given = re.sub(r"(?<=://)[^/]*@|\?.*", "", place) if is_remote(place) else place
        try:
            named = {given: Source.model_validate(place)}
        except ValidationError as error:
            raise InputError(f"{given}: {error.errors()[0]['msg'].removeprefix('Value error, ')}.") from None
    return Sources(shelf.config, shelf.instance, named), given


async def install(shelf: Shelf, name: str, source: str, sha256: str) -> Skill:
    """`name` may be a path or a URL that holds just one."""
    is_place = not source and _is_place(name)
    sources, only = sources_for(shelf, name if is_place else source)
    wanted = name
    if is_place:
        offers, faults = await sources.offers(only)
        if len(offers) != 1:
            advice = " Choose one: `hubbub skills install NAME --source …`." if offers else ""
            raise InputError(faults[0] if faults else f"{only} holds {len(offers)} skills.{advice}")
        wanted = offers[0].name
    try:
        package = await sources.fetch(wanted, only)
    except InputError as error:
        if is_place or source or not os.path.isdir(name):  # noqa: ASYNC240
            raise
        raise InputError(f"{error} For the folder of that name, write ./{name}") from None
    if sha256:
        check_hash(package.digest, sha256, f"`{package.name}`")
    return await shelf.install(package)


def warnings_of(shelf: Shelf, skill: Skill) -> list[str]:
    warnings = declared(skill)[1]
    if not skill.error and (first := shelf.usable[skill.name.casefold()]) is not skill:
        alias = next((each.name for each in shelf.usable.values() if each.path == skill.path), "")
        warnings.append(f"its name is taken by {first.path}, so it {f'goes by `{alias}`' if alias else 'is left out'}")
    return warnings


def _is_place(name: str) -> bool:
    """A bare word is a skill's name, whatever lies in the current folder."""
    return "/" in name or os.sep in name or name.lower() in (".", "..", ENTRY) or name.lower().endswith(ARCHIVES)
