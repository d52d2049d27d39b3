"""The `content_generator` plugin."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import regex
import trio
from pydantic import Field

from hubbub.contrib.geo.inputs import Name, Names
from hubbub.contrib.geo.particulars import unsourced
from hubbub.contrib.geo.rules import title_of
from hubbub.contrib.geo.sources import Excerpt, Library, fitting
from hubbub.contrib.geo.text import LanguageChoice, language_of, length, paragraphs, sentences
from hubbub.contrib.geo.topics import Topic, ranked
from hubbub.contrib.geo.writer import Writer, Writing
from hubbub.kernel import Instance, Manifest, action, hookimpl
from hubbub.schemas import Action, Actions, Documents, Inference, InputError, Language, ModelError, Task

ContentType = Literal["article", "qa", "guide", "comparison", "data_report"]

LENGTHS: dict[ContentType, tuple[int, int]] = {
    "article": (800, 2000),
    "qa": (150, 1200),
    "guide": (400, 2000),
    "comparison": (400, 2000),
    "data_report": (300, 2000),
}
MAX_CONTINUATIONS = 8
REPEAT_FROM = 12  # words or characters: a shorter paragraph may be a label


class Config(Writing):
    rules: str = ""
    documents: tuple[str, ...] = ()


@dataclass(frozen=True)
class Choice:
    topic: str
    topics: list[Topic]


@dataclass(frozen=True)
class Content:
    title: str
    text: str
    content_type: ContentType
    language: Language
    length: int
    sources: list[str]
    unsourced: list[str]
    """Figures, links and appeals to a source that are in none of the inputs."""
    problems: list[str]


@dataclass(frozen=True)
class Generator(Actions):
    config: Config
    instance: Instance
    inference: Inference
    library: Library

    def actions(self) -> Sequence[Action]:
        return [action(self.select_topic), action(self.generate)]

    async def select_topic(
        self,
        task: Task,
        brand: Name,
        keywords: Names = (),
        count: Annotated[int, Field(ge=1, le=30)] = 5,
        documents: Names = (),
        language: LanguageChoice = "auto",
    ) -> Choice:
        """Propose topics for a brand and keywords, and score them. The best is `topic`.

        Args:
            count: How many to give.
            documents: The brand's own files and folders, in place of those of the settings.
        """
        query = " ".join([brand, *keywords])
        writer = Writer(self.config, self.instance, self.inference, task, language_of(query, language))
        sources = _joined(await self._sources(writer, documents, query))
        data = {"documents": sources, "brand": brand, "keywords": "\n".join(keywords)}
        if not (topics := ranked(await writer.write("topics", data, count=2 * count), keywords, sources)[:count]):
            raise ModelError("the model proposed no topic")
        return Choice(topics[0].title, topics)

    async def generate(
        self,
        task: Task,
        topic: Name,
        content_type: ContentType = "article",
        brand: str = "",
        keywords: Names = (),
        rules: str = "",
        documents: Names = (),
        language: LanguageChoice = "auto",
    ) -> Content:
        """Write an article, questions and answers, a guide, a comparison or a data report, in Markdown.

        Args:
            rules: A file of writing rules, in place of that of the settings.
            documents: The brand's own files and folders, in place of those of the settings.
        """
        writer = Writer(self.config, self.instance, self.inference, task, language_of(topic, language))
        excerpts = await self._sources(writer, documents, " ".join([topic, *keywords]))
        if content_type == "data_report" and not excerpts:
            raise InputError("a data report needs `documents` to take its figures from.")
        files = await self.library.read([*filter(None, [rules or self.config.rules])], self._open_to(task))
        data = {"documents": _joined(excerpts), "brand": brand, "keywords": "\n".join(keywords), "topic": topic}
        shortest, longest = LENGTHS[content_type]
        terms = {"rules": "\n\n".join(file.text for file in files), "shortest": shortest, "longest": longest}

        text = await writer.write(content_type, data, **terms)
        for _ in range(MAX_CONTINUATIONS):
            if length(text) >= shortest:
                break
            wanted = max(shortest - length(text), 200)
            more = await writer.write("continue", data | {"draft": _ending(text, writer.room)}, **terms, wanted=wanted)
            said = "\n".join([text, *data.values()])  # a weak model gives its request back
            if not (new := [part for part in dict.fromkeys(_parts(more)) if part not in said and not title_of(part)]):
                break
            text = "\n\n".join([text, *new])

        known = "\n".join(data.values())
        for _ in range(self.config.revisions):
            if not (doubtful := unsourced(text, known)) or len(text) > 2 * writer.room:
                break
            revised = await writer.write("revise", data | {"draft": text, "unsourced": "\n".join(doubtful)}, **terms)
            if length(revised) < min(shortest, length(text)) or len(unsourced(revised, known)) >= len(doubtful):
                break
            text = revised

        text = _cut(text if title_of(text) else f"# {' '.join(topic.split())}\n\n{text}", shortest, longest)
        size, doubtful = length(text), unsourced(text, known)
        problems = [f"it has {size:,} words or Chinese characters, and should have {shortest:,}"] * (size < shortest)
        problems += [f"no document has: {', '.join(doubtful)}"] * bool(doubtful)
        if repeats := sum(n - 1 for part, n in Counter(_parts(text)).items() if length(part) >= REPEAT_FROM):
            problems.append(f"{repeats} of its paragraphs repeat an earlier one")
        titles = [excerpt.title for excerpt in excerpts]
        return Content(title_of(text), text, content_type, writer.language, size, titles, doubtful, problems)

    async def _sources(self, writer: Writer, documents: Sequence[str], query: str) -> list[Excerpt]:
        found = await self.library.read(documents or self.config.documents, self._open_to(writer.task))
        found += await self.library.recall(query, writer.task)
        return await trio.to_thread.run_sync(fitting, found, query, writer.room)

    def _open_to(self, task: Task) -> Sequence[str] | None:
        """An operator may name any file, and people in a chat only what the operator has."""
        return [*filter(None, [self.config.rules, *self.config.documents])] if task.via else None


def _joined(excerpts: Sequence[Excerpt]) -> str:
    return "\n\n".join(f"[{excerpt.title}]\n{excerpt.text}" for excerpt in excerpts)


def _parts(text: str) -> list[str]:
    return [text[slice(*span)] for span in paragraphs(text)]


def _ending(text: str, room: int) -> str:
    """If it does not fit, its headings and its end."""
    headings = "\n".join(line for line in text[:-room].splitlines() if line.startswith("#"))
    return text if len(text) <= room else f"{headings}\n…{text[-room:]}"


def _cut(text: str, shortest: int, longest: int) -> str:
    """At a paragraph's end if that leaves enough, or else at a sentence's, or anywhere. No heading is left last."""
    if length(text) <= longest:
        return text
    for ends in ([span.end for span in paragraphs(text)], [span.end for span in sentences(text)], range(len(text))):
        fit = bisect_right(ends, longest, key=lambda end: length(text[:end]))
        cut = regex.sub(r"(?:\n+#[^\n]*)+$", "", text[: ends[fit - 1]] if fit else "")
        if length(cut) >= shortest:
            break
    return cut.rstrip()


@hookimpl
def manifest() -> Manifest:
    return Manifest(config=Config, fallbacks={Documents: ("documents", lambda _: {})})


@hookimpl
def services() -> list[object]:
    return [Library, Generator]
