"""The prompt templates, and asking the agent's model with one. What people gave is fenced, and is never a template."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from typing import Annotated

import regex
from pydantic import Field

from hubbub.kernel import Instance, Settings, read_text
from hubbub.schemas import Block, Inference, InputError, Language, ModelError, Prompt, Task, well_formed

MAX_TEMPLATE_BYTES = 2**20


class Writing(Settings):
    templates: str = "templates"
    """A file here, such as `en/article.md`, stands in for ours."""
    revisions: Annotated[int, Field(ge=0, le=10)] = 2


@dataclass(frozen=True)
class Writer:
    config: Writing
    instance: Instance
    inference: Inference
    task: Task
    language: Language

    @property
    def room(self) -> int:
        """How many characters of sources a request may have, which leaves space for a draft too."""
        profile = self.inference.profile()
        tokens = (profile.context_tokens - profile.answer_tokens) // 3
        return min(tokens, 12_000) * (1 if self.language == "zh" else 3)

    def render(self, name: str, **values: object) -> str:
        from jinja2 import FunctionLoader, StrictUndefined, TemplateError
        from jinja2.sandbox import SandboxedEnvironment

        loader = FunctionLoader(self._source)
        jinja = SandboxedEnvironment(loader=loader, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
        try:
            return jinja.get_template(f"{name}.md").render(values).strip()
        except TemplateError as error:
            line = f", line {error.lineno}" if hasattr(error, "lineno") else ""
            raise InputError(f"the template {self.language}/{name}.md{line}: {error}") from None

    async def write(self, name: str, data: Mapping[str, str], **values: object) -> str:
        blocks = tuple(Block(source, text) for source, text in data.items())
        prompt = Prompt(system=self.render("system"), findings=blocks, question=self.render(name, **values))
        response = await self.inference.complete(prompt.request(), messages=[self.task.cause])
        text = _unwrapped(well_formed(response.message.content))
        if response.truncated:  # back to its last whole sentence
            text = match[0] if (match := regex.match(r"(?s).*(?:[.!?](?=\s)|[。！？\n])", text)) else ""
        if not text.strip():
            raise ModelError("the model wrote nothing, or was cut off in its first sentence")
        return text.strip()

    def _source(self, name: str) -> str | None:
        if (own := self.instance.folder / self.config.templates / self.language / name).is_file():
            return read_text(own, MAX_TEMPLATE_BYTES)
        ours = files("hubbub.contrib.geo").joinpath("templates", self.language, name)
        return ours.read_text("utf-8") if ours.is_file() else None


def _unwrapped(text: str) -> str:
    """Models like to put a whole answer in a fence, theirs or ours."""
    whole = regex.fullmatch(r"(?s)\s*```(?:markdown|md|text)\n(.*)\n```\s*", text)
    return regex.sub(r"</?context\b[^>\n]*>", "", whole[1] if whole else text)
