"""What callers get back, whatever the transport."""

from typing import Self

from pydantic import BaseModel, Field

from gestured.cards import Card
from gestured.engines import Tensor


class Classification(BaseModel):
    model: str = Field(examples=["cabin"])
    version: int = Field(examples=[1])
    label: str = Field(description="The most likely label.", examples=["swipe_left"])
    confidence: float = Field(description="Its probability.", examples=[0.96])
    probabilities: dict[str, float] = Field(examples=[{"none": 0.04, "swipe_left": 0.96}])
    timings_ms: dict[str, float] = Field(examples=[{"decode": 21.0, "encoder": 6.5, "head": 0.4}])

    @classmethod
    def of(cls, card: Card, probabilities: Tensor, seconds: dict[str, float]) -> Self:
        by_label = dict(
            zip(card.labels, probabilities.astype(float).round(6).tolist(), strict=True)
        )
        label = card.labels[probabilities.argmax()]
        return cls(
            model=card.name,
            version=card.version,
            label=label,
            confidence=by_label[label],
            probabilities=by_label,
            timings_ms={stage: round(value * 1000, 2) for stage, value in seconds.items()},
        )
