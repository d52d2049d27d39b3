"""From a teacher's words to a patch.

The model that answers a turn has read other people's words, so it only says *that* there is a lesson. What the
lesson is comes from a second call, which sees nothing but the character and the teacher's own text.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec import Struct
from msgspec.structs import replace

from hubbub.kernel import Agent, Injected, tool
from hubbub.plugins.social.common import template
from hubbub.plugins.social.teaching.edits import MAX_EDITS, Edit, checked
from hubbub.plugins.social.teaching.patches import Patch, Patches
from hubbub.plugins.social.teaching.settings import ROLE, Config
from hubbub.schemas import (
    Block,
    Character,
    Inference,
    InputError,
    ModelError,
    Persona,
    Prompt,
    ToolError,
    Turn,
    decode,
    encode,
    escaped,
    well_formed,
)

ANSWER_TOKENS = 1500
LESSON_SECONDS = 180


class _Lesson(Struct):
    edits: list[Edit]


@dataclass(frozen=True)
class Classroom:
    config: Config
    agent: Agent
    agents: Sequence[Agent]
    patches: Patches
    persona: Persona
    inference: Inference

    async def learn(self, turn: Turn) -> Patch:
        """One patch for a turn, however often it is asked. Raises `InputError`."""
        if ROLE not in turn.roles or any(message.origin != "message" for message in turn.messages):
            raise InputError("only a teacher's own message can do that")
        version, patches = await self.patches.read()
        if made := next((patch for patch in patches if patch.turn_id == turn.id), None):
            return made
        if sum(not patch.undone for patch in patches) >= self.config.max_patches:
            raise InputError(f"there are {self.config.max_patches} patches. An owner must undo some first")
        character = await self.persona.character()
        if not (edits := await self._edits(turn, character)):
            raise InputError(
                "the teacher's message does not itself say what to change. Tell them to write one that does"
            )
        taken = [name for other in self.agents if other.id != self.agent.id for name in other.names]
        while True:
            checked(character, edits, self.config, taken)
            if made := await self.patches.add(turn.provenance.sources, turn.id, edits, version):
                await self.persona.character()  # a new name holds at once
                return made
            version, character = (await self.patches.read())[0], await self.persona.character()

    async def _edits(self, turn: Turn, character: Character) -> list[Edit]:
        prompt = Prompt(
            system=template("teaching", "lesson"),
            findings=(
                Block("the operator's instructions", self.agent.instructions),
                Block("character", encode(character).decode()),
            ),
            question="The teacher wrote:\n" + escaped("\n".join(message.text for message in turn.messages)),
            output_schema=self._schema(),
        )
        request = replace(prompt.request(), stage="extraction", max_tokens=ANSWER_TOKENS, temperature=0.0)
        try:
            answer = (await self.inference.complete(request, turn=turn)).message.content
            return [edit.tidied() for edit in decode(well_formed(answer).encode(), _Lesson).edits]
        except (ModelError, ValueError):
            raise InputError("the model could not turn the lesson into edits") from None

    def _schema(self) -> dict[str, object]:
        text = {"type": "string"}
        choices = {"action": ["add", "remove"], "part": [*self.config.parts]}
        fields: dict[str, object] = {name: {**text, "enum": options} for name, options in choices.items()}
        fields |= {"text": text, "reply": text, "keywords": {"type": "array", "items": text}}
        edit = {"type": "object", "properties": fields, "required": ["action", "part", "text"]}
        edits = {"type": "array", "items": edit, "maxItems": MAX_EDITS}
        return {"type": "object", "properties": {"edits": edits}, "required": ["edits"]}


@tool(action="teach", idempotent=True, timeout_seconds=LESSON_SECONDS)
async def change_character(turn: Turn, classroom: Injected[Classroom]) -> str:
    """Learn, for good, what the last message teaches about your name, personality, way of talking or background."""
    try:
        patch = await classroom.learn(turn)
    except InputError as error:
        raise ToolError(f"Nothing has changed: {error}.") from None
    return "\n".join([f"Learnt as patch #{patch.number}, from the next message on:", *map(str, patch.edits)])
