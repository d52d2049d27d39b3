"""`hubbub knowledge`: the tools as commands, for an operator, who reads every document."""

import json
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hubbub.kernel.cli import Options, common_options, inputs, printable, text_of
from hubbub.plugins.memory.common.terminal import bar, typed

if TYPE_CHECKING:
    from hubbub.plugins.memory.knowledge.mirror import Mirror
    from hubbub.schemas import Document, Ingested, Passage, Scope

BAD_INPUT = 2
EXCERPT = 400


def _scopes(purpose: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        for kind, form in (("role", "ROLE"), ("user", "ADAPTER:ID"), ("chat", "ADAPTER:ID")):
            told = f"{purpose.format(kind)} Repeatable."
            command = click.option(f"--{kind}", multiple=True, callback=typed, metavar=form, help=told)(command)
        return command

    return decorate


def _named(given: dict[str, tuple[str, ...]]) -> list["Scope"]:
    from hubbub.schemas import Scope

    return [Scope(kind, name) for kind in ("chat", "user", "role") for name in given[kind]]


@click.group()
def knowledge() -> None:
    """Add, search, list, read and delete an agent's documents."""


@knowledge.command()
@click.argument("path", nargs=-1)
@click.option("--title", callback=typed, help="With --content, add that text in place of files.")
@click.option("--content", callback=typed, metavar="TEXT")
@click.option("--metadata", metavar="JSON", help="An object to keep with --content.")
@click.option("--category", callback=typed)
@click.option("--tag", "tags", multiple=True, callback=typed, help="Repeatable.")
@_scopes("Let only this {} read them.")
@click.option("--everyone", is_flag=True, help="Open to every chat what had readers before.")
@click.option("--prune", is_flag=True, help="Delete softly what has gone from these paths.")
@common_options
def add(options: Options, path: tuple[str, ...], title: str, content: str, metadata: str | None, **how: Any) -> None:
    """Add or update files and folders. With `-`, read one path a line."""
    import trio

    from hubbub.plugins.memory.knowledge.ingest import Filing, Ingestion, files_under
    from hubbub.plugins.memory.knowledge.service import KnowledgeBase
    from hubbub.schemas import Ingested, Scope

    if bool(path) == bool(content) or bool(title) != bool(content) or (metadata and not content):
        raise click.UsageError("Give either a PATH, or --title and --content with any --metadata.")
    if "" in path:  # as from an unset variable, and it would stand for the whole working folder
        raise click.UsageError("A PATH is empty.")
    if how["prune"] and content:
        raise click.UsageError("--prune goes with a PATH.")
    if how["everyone"] and _named(how):
        raise click.UsageError("--everyone does not go with --chat, --user or --role.")
    counts, kept, extracts = Counter[str](), _object(metadata), False

    def report(one: Ingested) -> None:
        counts[one.status] += 1
        if options.json:
            options.show(one, "")
        if one.error or (not options.json and (one.note or one.status in ("missing", "pruned"))):
            click.echo(printable(_told(one)), err=True)

    async def work(base: KnowledgeBase) -> None:
        nonlocal extracts
        readers = [Scope("agent", base.shelf.agent.id)] if how["everyone"] else _named(how)
        if content:
            filed = {"category": how["category"], "tags": how["tags"], "metadata": kept}
            document = await base.add(title, content, readers=readers, **filed)
            options.show(Ingested(path="", status="added", id=document.id), f"Added {document.id}.")
        else:
            names = [name async for name in inputs(path) if name] if path == ("-",) else path
            roots, filing = [*map(Path, names)], Filing(readers, how["category"], how["tags"], how["prune"])
            files = await trio.to_thread.run_sync(files_under, roots)
            with bar("Reading files", len(files)) as advance:
                await Ingestion(base.shelf, base.mirror.instance, filing, report).run(roots, files, advance)
            click.echo(_summary(counts), err=options.json)  # they are stored, whatever becomes of the index
        await _index(base.mirror, counts["added"] + counts["updated"])
        extracts = base.shelf.config.extract

    options.serve("knowledge", work, KnowledgeBase)
    if extracts:
        _extract(options)
    sys.exit(BAD_INPUT if counts["failed"] else 0)


@knowledge.command()
@click.argument("query", nargs=-1, required=True)
@click.option("--top", default=5, type=click.IntRange(1, 1000), help="Show this many documents.")
@click.option("--category", callback=typed)
@click.option("--tag", "tags", multiple=True, callback=typed, help="Repeatable; a document needs all.")
@click.option("--threshold", default=0.0, type=click.FloatRange(0, 1), help="The least score.")
@_scopes("Find only what this {} may read.")
@click.option("--explain", is_flag=True, help="Show the parts of each score. --json always has them.")
@common_options
def search(options: Options, query: tuple[str, ...], explain: bool, **how: Any) -> None:
    """Find the best passage of each document, best first. With `-`, read one query a line."""
    from hubbub.plugins.memory.knowledge.service import KnowledgeBase
    from hubbub.schemas import OPERATOR, Audience, Scope

    async def work(base: KnowledgeBase) -> None:
        base.shelf.check_readers(scopes := _named(how))
        audience = Audience(frozenset({*scopes, Scope("agent", base.shelf.agent.id)})) if scopes else OPERATOR
        filters = {name: how[name] for name in ("top", "category", "tags", "threshold")}
        await _index(base.mirror)
        async for asked in inputs(query):
            passages = await base.search(asked, audience, **filters)
            options.show(passages, "\n".join(_passage(one, explain) for one in passages) or "No passage matches.")

    options.serve("knowledge", work, KnowledgeBase)


@knowledge.command("list")
@click.option("--category", callback=typed)
@click.option("--limit", default=50, type=click.IntRange(min=1))
@click.option("--offset", default=0, type=click.IntRange(min=0))
@click.option("--deleted", is_flag=True, help="List those that can be restored.")
@common_options
def list_documents(options: Options, category: str, limit: int, offset: int, deleted: bool) -> None:
    """List the documents, with who may read each."""
    from hubbub.schemas import OPERATOR, Knowledge

    async def work(base: Knowledge) -> None:
        found = await base.documents(OPERATOR, category=category, limit=limit + 1, offset=offset, deleted=deleted)
        for document in found[:limit]:
            options.show(document, _document(document))
        if not found or len(found) > limit:
            click.echo(f"There are more: --offset {offset + limit}" if found else "There are none.", err=True)

    options.serve("knowledge", work, Knowledge)


@knowledge.command()
@click.argument("document", nargs=-1, required=True)
@common_options
def read(options: Options, document: tuple[str, ...]) -> None:
    """Print documents."""
    from msgspec.structs import asdict

    from hubbub.schemas import OPERATOR, Knowledge

    async def show(base: Knowledge, name: str) -> bool:
        if found := await base.read(name, OPERATOR):
            options.show({**asdict(found[0]), "text": found[1]}, printable(found[1]))
        return bool(found)

    _for_each(options, document, show, "`hubbub knowledge list`")


@knowledge.command()
@click.argument("document", nargs=-1, required=True)
@click.option("--hard", is_flag=True, help="For good. Otherwise `restore` brings it back.")
@common_options
def delete(options: Options, document: tuple[str, ...], hard: bool) -> None:
    """Delete documents."""
    from hubbub.schemas import OPERATOR, Knowledge

    async def remove(base: Knowledge, name: str) -> bool:
        if done := await base.delete(name, OPERATOR, hard=hard):
            options.show({"id": name, "deleted": True, "hard": hard}, f"Deleted {name}{' for good' * hard}.")
        return done

    _for_each(options, document, remove, "`hubbub knowledge list`")


@knowledge.command()
@click.argument("document", nargs=-1, required=True)
@common_options
def restore(options: Options, document: tuple[str, ...]) -> None:
    """Bring back documents that were deleted softly."""
    from hubbub.schemas import OPERATOR, Knowledge

    async def bring_back(base: Knowledge, name: str) -> bool:
        if done := await base.restore(name, OPERATOR):
            options.show({"id": name, "deleted": False}, f"Restored {name}.")
        return done

    _for_each(options, document, bring_back, "`hubbub knowledge list --deleted`")


@knowledge.command()
def contract() -> None:
    """Print the default extraction contract, to save and edit."""
    click.echo(Path(__file__).with_name("contract.toml").read_bytes(), nl=False)


def _for_each(options: Options, ids: Sequence[str], act: Callable[..., Any], listing: str) -> None:
    from hubbub.schemas import Knowledge

    unknown: list[str] = []

    async def work(base: Knowledge) -> None:
        for name in [name async for name in inputs(ids) if name] if [*ids] == ["-"] else map(text_of, ids):
            if not await act(base, name):
                unknown.append(name)
                click.echo(f"There is no document `{name}` in {listing}.", err=True)

    options.serve("knowledge", work, Knowledge)
    sys.exit(BAD_INPUT if unknown else 0)


async def _index(mirror: "Mirror", documents: int = 0) -> None:
    with bar("Indexing documents", documents or None) as advance:
        await mirror.catch_up(advance)
    with bar("Embedding passages") as advance:
        await mirror.embed(advance)


def _extract(options: Options) -> None:
    """Apart from the rest, which so starts no chat model and is done whatever becomes of this."""
    from hubbub.plugins.memory.knowledge.extraction import Extractor

    async def work(extractor: Extractor) -> None:
        with bar("Extracting from passages") as advance:
            await extractor.run(advance)
        await _index(extractor.mirror)

    options.serve("knowledge", work, Extractor)


def _object(written: str | None) -> dict[str, Any]:
    try:
        if isinstance(value := json.loads(written or "{}"), dict):
            return value
    except (ValueError, RecursionError):
        pass
    raise click.BadParameter('should be a JSON object, such as {"author": "me"}', param_hint="--metadata")


def _summary(counts: Counter[str]) -> str:
    told = ", ".join(f"{count:,} {status}" for status, count in counts.items()) or "There is no file there"
    return f"{told}." + " --prune deletes what is missing." * bool(counts["missing"])


def _told(one: "Ingested") -> str:
    if one.error or one.note:
        return f"{one.path}: {one.error or f'{one.status}: {one.note}'}"
    return f"{one.path}: {one.status}" + f": {one.id}" * (one.id != one.path)


def _document(document: "Document") -> str:
    readers = [f"{scope.kind} {scope.id}" for scope in document.readers if scope.kind != "agent"]
    notes = [document.category, *(f"#{tag}" for tag in document.tags), f"for {', '.join(readers)}" * bool(readers)]
    return printable("  ".join(filter(None, [document.id, document.title, *notes])))


def _passage(passage: "Passage", explain: bool) -> str:
    place = ", ".join(filter(None, [passage.title, passage.section, f"p. {passage.page}" * bool(passage.page)]))
    text = " ".join(passage.text.split())
    reasons = [f"{reason.points:+.2f} {reason.signal}: {reason.detail}" for reason in passage.explanation if explain]
    lines = [f"{passage.score:.2f} {passage.id}: {place}", text[:EXCERPT] + "…" * (len(text) > EXCERPT), *reasons]
    return printable("\n     ".join(lines))
