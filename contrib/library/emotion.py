"""`Emotions`: what texts seem to feel, for a program that has no agent."""

from collections.abc import Iterable, Sequence

from hubbub.contrib.library.standalone import Standalone, as_text
from hubbub.schemas import Appraiser, Emotion, InputError


class Emotions(Standalone):
    """It stores nothing. With `embeddings`, a model that it has weights for makes it more accurate."""

    _plugin = "emotion"
    _services = (Appraiser,)

    def appraise(self, text: str) -> Emotion:
        return self.appraise_all([as_text("text", text)])[0]

    def appraise_all(self, texts: Iterable[str]) -> Sequence[Emotion]:
        """One for each text, in order. With a model, this is quicker than one at a time."""
        if isinstance(texts, str | bytes) or not isinstance(texts, Iterable):
            raise InputError("texts: this should be a list of texts. For one, use `appraise`.")
        checked = [as_text("texts", text) for text in texts]

        async def appraise(appraiser: Appraiser) -> Sequence[Emotion]:
            return await appraiser.appraise(checked)

        return self._call(appraise, Appraiser)
