"""The `rule_checker` plugin."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import Field, NonNegativeInt, PositiveInt

from hubbub.contrib.geo.inputs import Body, Names
from hubbub.contrib.geo.rules import Rules, Verdict, built_in_platforms, judge
from hubbub.kernel import Manifest, action, hookimpl, suggestion
from hubbub.schemas import Action, Actions, InputError


class Config(Rules):
    platforms: dict[str, Rules] = Field(default_factory=dict)


@dataclass(frozen=True)
class Checker(Actions):
    config: Config

    def actions(self) -> Sequence[Action]:
        return [action(self.check)]

    def check(
        self,
        text: Body,
        keywords: Names = (),
        platform: str = "",
        banned_words: Names = (),
        min_length: NonNegativeInt | None = None,
        max_length: PositiveInt | None = None,
    ) -> Verdict:
        """Check a text's length, keywords, banned words and readability, and a platform's rules.

        Args:
            text: Markdown. An opening heading is its title.
            keywords: Each must appear, and none too often.
            platform: Where it is to be published.
            banned_words: Besides those of the settings.
            min_length: In words or Chinese characters.
            max_length: The same.
        """
        known, name = [built_in_platforms(), self.config.platforms], platform.strip().lower()
        own = [rules for each in known for key, rules in each.items() if key.lower() == name]
        if name and not own:
            raise InputError(f"there is no platform `{platform}`. {suggestion(name, {*known[0], *known[1]})}")
        given = {"banned_words": banned_words, "min_length": min_length, "max_length": max_length}
        rules: Rules = self.config
        for layer in [*own, Rules.model_validate({key: value for key, value in given.items() if value is not None})]:
            rules = rules.under(layer)
        return judge(text, rules, keywords)


@hookimpl
def manifest() -> Manifest:
    return Manifest(config=Config)


@hookimpl
def services() -> list[object]:
    return [Checker]
