"""Entities and relations from a model, kept only as far as the contract and the text bear them out."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import msgspec
import trio
from msgspec.structs import replace

from hubbub.plugins.memory.common.asking import ask
from hubbub.plugins.memory.knowledge.chunks import chunked
from hubbub.plugins.memory.knowledge.contract import Contract
from hubbub.plugins.memory.knowledge.mirror import Mirror
from hubbub.plugins.memory.knowledge.names import normal
from hubbub.plugins.memory.knowledge.records import FINDINGS, Entity, Findings, Relation, digest
from hubbub.plugins.memory.knowledge.settings import Config
from hubbub.schemas import (
    OPERATOR,
    Batch,
    Block,
    Inference,
    MalformedOutput,
    RequestTooLong,
)

ANSWER_TOKENS = 1000


class _Answer(msgspec.Struct):
    entities: list[Entity] = []
    relations: list[Relation] = []


@dataclass
class Extractor:
    config: Config
    mirror: Mirror
    inference: Inference | None

    def __post_init__(self) -> None:
        self._shelf, self._done = self.mirror.shelf, ("", 0)

    async def run(self, progress: Callable[[int], object] = int) -> None:
        """Each chunk commits by itself, so it goes on from there after a `ModelError`, a `Denied` or a `Conflict`."""
        contract, newest = self.mirror.contract, await self._shelf.newest_change()
        if not (self.config.extract and self.inference and contract.entities and newest):
            return
        edition = digest(contract.edition, self.config.parent_tokens)
        changes = await self._shelf.changes_from(self._done[1]) if self._done[0] == edition else []
        if changes and (changes[0].version, changes[-1].version) == (self._done[1], newest.version):
            names = [name for change in changes[1:] for name in change.value.documents]
        else:
            names = [card.document.id async for card in self._shelf.cards(OPERATOR) if card.extracted != edition]
        for name in dict.fromkeys(names):
            await self._extract(self.inference, name, contract, edition, progress)
        self._done = edition, newest.version

    async def _extract(
        self, inference: Inference, name: str, contract: Contract, edition: str, progress: Callable[[int], object]
    ) -> None:
        shelf, found = self._shelf, await self._shelf.card(name, OPERATOR)
        if not found or found.value.extracted == edition or found.value.document.deleted:
            return
        card, known, text = found.value, await shelf.findings(name), await shelf.text(found.value) or ""
        parents = await trio.to_thread.run_sync(chunked, text, self.config.parent_tokens, self.config.child_tokens)
        chunks = {digest(parent.text): parent.text for parent in parents}
        for chunk, passage in chunks.items():
            if chunk not in known or known[chunk].edition != contract.edition:
                findings = await self._ask(inference, contract, f"{card.document.title}\n{passage}")
                shelf.hold(batch := Batch(), found)  # or it would outlive a document that was erased meanwhile
                batch.put(FINDINGS, (*found.key, chunk), findings, provenance=card.provenance)
                await shelf.store.commit(batch, durable=False)
                progress(1)
        shelf.amend(batch := Batch(), found, replace(card, extracted=edition))
        for chunk in known.keys() - chunks.keys():
            batch.delete(FINDINGS, (*found.key, chunk))
        await shelf.store.commit(shelf.note(batch, [name]), durable=False)

    async def _ask(self, inference: Inference, contract: Contract, passage: str) -> Findings:
        blocks, most = [Block("passage", passage)], min(ANSWER_TOKENS, inference.profile("extraction").answer_tokens)
        try:
            answer = await ask(inference, "extraction", _instructions(contract), blocks, most, _schema(contract))
            return _validated(msgspec.json.decode(answer, type=_Answer), contract, passage)
        except (MalformedOutput, RequestTooLong, msgspec.DecodeError) as error:
            self.mirror.instance.log.warning("the model extracted nothing from a passage", extra={"error": error})
            return Findings(contract.edition)


def _validated(answer: _Answer, contract: Contract, passage: str) -> Findings:
    words, limits = f" {normal(passage)} ", contract.extraction
    named = {
        normal(e.name): e for e in answer.entities if e.type in contract.entities and f" {normal(e.name)} " in words
    }
    entities = dict([*named.items()][: limits.max_entities])
    relations = []
    for relation in answer.relations:
        kind = contract.relations.get(relation.type)
        one, other = entities.get(normal(relation.subject)), entities.get(normal(relation.object))
        if kind and one and other and one != other and one.type in kind.subjects and other.type in kind.objects:
            relations.append(Relation(one.name, relation.type, other.name))
    return Findings(contract.edition, (*entities.values(),), (*dict.fromkeys(relations),)[: limits.max_relations])


def _instructions(contract: Contract) -> str:
    relations = (
        f"- {name}: {kind.description} (from {' or '.join(kind.subjects)} to {' or '.join(kind.objects)})"
        for name, kind in contract.relations.items()
    )
    template = (files(__package__) / "prompts" / "extraction.md").read_text("utf-8").strip()
    return template.format(
        entities="\n".join(f"- {name}: {kind.description}" for name, kind in contract.entities.items()),
        relations="\n".join(relations) or "none",
        instructions=contract.extraction.instructions,
    )


def _schema(contract: Contract) -> dict[str, Any]:
    def listing(most: int, kinds: list[str], *names: str) -> dict[str, Any]:
        fields = {name: {"type": "string"} for name in names} | {"type": {"type": "string", "enum": kinds}}
        return {
            "type": "array",
            "maxItems": most,
            "items": {"type": "object", "properties": fields, "required": [*fields]},
        }

    parts = {"entities": listing(contract.extraction.max_entities, [*contract.entities], "name")}
    if contract.relations:
        parts["relations"] = listing(contract.extraction.max_relations, [*contract.relations], "subject", "object")
    return {"type": "object", "properties": parts, "required": [*parts]}
