"""What the model is given when it loads a skill or one of its files."""

from itertools import islice

from hubbub.plugins.reasoning.skills.header import parse
from hubbub.plugins.reasoning.skills.scripts import declared
from hubbub.plugins.reasoning.skills.settings import Config
from hubbub.plugins.reasoning.skills.skill import Skill
from hubbub.plugins.reasoning.skills.text import SkillError, one_line

SHOWN_FILES = 60


def page_of(skill: Skill, file: str, page: int, config: Config) -> str:
    text = skill.text(file, config.max_text_bytes) if file else _instructions(skill, config)
    size = config.page_characters
    pages = max(1, -(-len(text) // size))
    if not 1 <= page <= pages:
        raise SkillError(f"Its pages are 1 to {pages}.")
    more = f"\n[Page {page} of {pages}. Load page {page + 1} for more.]" if page < pages else ""
    return text[(page - 1) * size : page * size] + more


def whole(skill: Skill, config: Config) -> str:
    """Its instructions and the files that they name. Empty if that is too long to give unasked."""
    text = parse(skill.text(skill.path.name, config.max_text_bytes)).body.replace("{baseDir}/", "")
    for name in [
        name for name in islice(skill.files(), SHOWN_FILES) if name in text and name.endswith((".md", ".txt"))
    ]:
        if len(text) <= config.preload_characters:
            text += f"\n\n{one_line(name, 200)}:\n{skill.text(name, config.max_text_bytes)}"
    return f"{skill.name}:\n{text.strip()}" if text.strip() and len(text) <= config.preload_characters else ""


def _instructions(skill: Skill, config: Config) -> str:
    body = parse(skill.text(skill.path.name, config.max_text_bytes)).body
    parts = [body.replace("{baseDir}/", "") or skill.description]
    if files := [one_line(name, 200) for name in islice(skill.files(), SHOWN_FILES + 1)]:
        names = ", ".join(files[:SHOWN_FILES]) + (", …" if files[SHOWN_FILES:] else "")
        running = "Run a script with run_skill_script." if config.scripts else "Scripts are turned off."
        parts.append(f"[Its files, which load_skill reads with `file`: {names}. {running}]")
    if config.scripts and (tools := declared(skill)[0]):
        parts.append(f"[Its tools: {', '.join(tool.spec.name for tool in tools)}]")
    return "\n\n".join(parts)
