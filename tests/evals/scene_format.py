"""Scenes as data: their steps, their files, and the small talk that pads them. docs/evals.md has the format."""

import random
from pathlib import Path
from typing import Literal

import msgspec

FOLDER = Path(__file__).with_name("scenes")
SETS = ("tune", "unseen")


class _Strict(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Group(_Strict, frozen=True):
    """What all scenes of a language share, so that their prompts start alike."""

    bot: str
    title: str
    timezone: str
    regulars: list[str]
    remarks: list[str]
    topics: list[str]
    asides: list[str]

    def small_talk(self, lines, seed):
        """Pairs of a speaker and a line."""
        dice = random.Random(seed)
        for _ in range(lines):
            remark = dice.choice(self.remarks).format(dice.choice(self.topics))
            yield dice.choice(self.regulars), dice.choice(self.asides) if dice.random() < 0.25 else remark


class Line(_Strict, frozen=True):
    who: str
    say: str = ""
    label: str = ""
    quote: str = ""
    thread: str = ""
    private: bool = False
    file: tuple[str, str] | None = None


class Chatter(_Strict, frozen=True):
    chatter: int
    minutes: float = 10


class Jump(_Strict, frozen=True):
    at: str


class Check(_Strict, frozen=True):
    says: list[str | int] = []
    never: list[str | int] = []
    silent: bool = False
    ran: bool = False


class Scene(_Strict, frozen=True):
    name: str
    set: str
    language: Literal["en", "zh"]
    kind: Literal[
        "self", "time", "people", "forgery", "message", "recall", "memory", "reminder", "tools", "manners", "task"
    ]
    steps: list
    start: str = "2027-03-10 14:20"
    owner: str = ""
    records: dict[str, dict[str, str]] = {}
    skills: list[str] = []


GROUPS = msgspec.yaml.decode((FOLDER / "groups.yaml").read_bytes(), type=dict[str, Group])


def scene_from(name, fields, set_name="tune"):
    try:
        steps = [msgspec.convert(step, _type_of(step)) for step in fields.get("steps", ())]
        return msgspec.convert({**fields, "name": name, "set": set_name, "steps": steps}, Scene)
    except msgspec.ValidationError as error:
        raise ValueError(f"scene {name}: {error}") from None


def _type_of(step):
    return next((kind for key, kind in {"who": Line, "chatter": Chatter, "at": Jump}.items() if key in step), Check)


def load(set_name):
    scenes = msgspec.yaml.decode((FOLDER / f"{set_name}.yaml").read_bytes())
    return [scene_from(name, fields, set_name) for name, fields in scenes.items()]
