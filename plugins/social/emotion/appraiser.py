"""The `Appraiser`: the lexicon's view of a text, drawn towards that of each model which can read it."""

import struct
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

import trio

from hubbub.kernel import Instance
from hubbub.plugins.social.emotion.classes import meaning_of, weights_of
from hubbub.plugins.social.emotion.features import cue_features, word_features
from hubbub.plugins.social.emotion.labels import LEAST_VALENCE, Point, emotion_at, total
from hubbub.plugins.social.emotion.reading import Reading, read
from hubbub.plugins.social.emotion.settings import Config
from hubbub.plugins.social.emotion.weights import PROBE, Head, head, head_for
from hubbub.schemas import Appraiser, Classifier, Embedder, Emotion, Vector, language_of

# The heads were fitted on news and fiction, so the lexicon keeps a share of its own for the sake of chat.
WORDS_SHARE, VECTOR_SHARE = 0.85, 0.65
QUESTION_SHARE = 0.4
ENGLISH = 0.8  # the share of a text's letters that must be Latin for an English embedding model


class Appraisal:
    """One text's, while it is being formed."""

    def __init__(self, text: str) -> None:
        self.reading = read(text)
        self.point, self.weights = self.reading.point, self.reading.weights
        self.cues = cue_features(self.reading)
        if self.reading.english:
            fitted = head("words").judge(self.cues | word_features(self.reading))
            self.heed(fitted, WORDS_SHARE * self.reading.english)

    def heed(self, fitted: Point, share: float) -> None:
        """No head was fitted for stress. And a question's subject says little of how its asker feels."""
        share *= QUESTION_SHARE if self.reading.asks else 1
        self.point = self.point.towards(fitted._replace(stress=self.point.stress), share)

    def heed_classifier(self, weights: dict[str, float], share: float) -> None:
        judged = Point(*(max(-1, min(figure, 1)) for figure in total(weights.items())))
        self.point = self.point.towards(judged, share)
        self.weights = {
            label: (1 - share) * min(self.weights.get(label, 0), 1) + share * weights.get(label, 0)
            for label in self.weights | weights
        }

    def emotion(self) -> Emotion:
        """Whatever is both unpleasant and arousing adds to the stress that words name."""
        strain = max(-self.point.valence - LEAST_VALENCE, 0) * (1 + self.point.arousal) / 2
        return emotion_at(self.point._replace(stress=1 - (1 - self.point.stress) * (1 - strain)), self.weights)


@dataclass
class Appraisers(Appraiser):
    config: Config
    instance: Instance
    embedder: Embedder | None
    classifier: Classifier | None
    _heads: dict[str, Head | None] = field(default_factory=dict, init=False)
    _told: dict[str, str] = field(default_factory=dict, init=False)

    async def appraise(self, texts: Sequence[str], patience: float = float("inf")) -> Sequence[Emotion]:
        """A model that fails, or takes more than `patience` seconds, is left out."""
        appraisals = []
        for text in texts:
            appraisals.append(Appraisal(text))
            await trio.lowlevel.checkpoint()
        if worded := [each for each in appraisals if each.reading.worded]:
            await self._consult("the embedding model", self._embed, worded, patience)
            await self._consult("the classifier", self._classify, worded, patience)
        return [each.emotion() for each in appraisals]

    async def _consult(
        self, who: str, ask: Callable[[list[Appraisal]], Awaitable[None]], about: list[Appraisal], patience: float
    ) -> None:
        try:
            with trio.fail_after(patience):
                await ask(about)
        except Exception as error:
            reason = "no answer within `patience_seconds`" if isinstance(error, trio.TooSlowError) else str(error)
            self._warn(who, f"{who} failed, so emotion does without it: {reason}")

    async def _embed(self, appraisals: list[Appraisal]) -> None:
        if not (self.embedder and self.config.use_embeddings and (fitted := await self._head(self.embedder))):
            return
        legible = [each for each in appraisals if fitted.multilingual or each.reading.english >= ENGLISH]
        vectors = await self.embedder.embed([each.reading.prose for each in legible])
        for each, vector in zip(legible, vectors, strict=True):
            each.heed(fitted.judge(each.cues, _numbers(vector)), VECTOR_SHARE)

    async def _head(self, embedder: Embedder) -> Head | None:
        if (model := await embedder.model()) not in self._heads:
            self._heads = {model: head_for(_numbers(*await embedder.embed([PROBE])))}
            if not self._heads[model]:
                self._warn("head", "emotion has no weights for this embedding model, and does without it")
        return self._heads[model]

    async def _classify(self, appraisals: list[Appraisal]) -> None:
        if not self.classifier:
            return
        legible, own = [each for each in appraisals if self._classifiable(each.reading)], self.config.classifier_labels
        answers = await self.classifier.classify([each.reading.prose for each in legible])
        for each, probabilities in zip(legible, answers, strict=True):
            if unknown := ", ".join(sorted(name for name in probabilities if not meaning_of(name, own))):
                self._warn("labels", f"emotion ignores these labels until `classifier_labels` maps them: {unknown}")
            if weights := weights_of(probabilities, own):
                each.heed_classifier(weights, self.config.classifier_weight)

    def _classifiable(self, reading: Reading) -> bool:
        languages = self.config.classifier_languages
        return not languages or (language_of(reading.prose) or "en") in languages

    def _warn(self, topic: str, text: str) -> None:
        """Once, and not for each message."""
        if self._told.get(topic) != text:
            self._told[topic] = text
            self.instance.log.warning(text)


def _numbers(vector: Vector) -> tuple[float, ...]:
    return struct.unpack(f"<{len(vector) // 4}f", vector)
