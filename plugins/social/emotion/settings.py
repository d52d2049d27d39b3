"""The settings of `emotion`."""

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from hubbub.kernel import Settings
from hubbub.plugins.social.emotion.labels import Label
from hubbub.schemas import Language


class Config(Settings):
    tone: bool = True
    empathy: NonNegativeFloat = 0.6
    short_half_life_minutes: PositiveFloat = 30
    long_half_life_days: PositiveFloat = 14
    max_waiting: PositiveInt = 1000
    patience_seconds: PositiveFloat = 10
    use_embeddings: bool = True
    classifier_weight: float = Field(0.5, gt=0, le=1)
    classifier_languages: tuple[Language, ...] = ()
    classifier_labels: dict[str, Label] = Field(default_factory=dict)
