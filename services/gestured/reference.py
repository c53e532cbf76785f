"""What a release answers for a fixed test pattern, to check a server against its export."""

import numpy as np

from gestured.cards import Card, InputSpec, Strict
from gestured.engines import Engine, Tensor
from gestured.recognition.jobs import Call, Job, encode, run

SAMPLED_FEATURES = 64
# Wide enough for FP16 on a GPU, and far below what a wrong weight or layout causes.
FEATURE_TOLERANCE, LOG_PROBABILITY_TOLERANCE = 0.05, 0.15


def pattern(spec: InputSpec) -> Tensor:
    """Moving ripples, in whole numbers so that every machine makes the same ones."""
    t, y, x, c = np.indices((spec.frames, *spec.frame_shape), sparse=True)
    return np.asarray(
        64 + np.abs((x * (5 + c) + y * 3 + x * y // 16 + t * 23) % 256 - 128), np.uint8
    )


class Reference(Strict):
    features: tuple[float, ...]
    probabilities: tuple[float, ...]

    @classmethod
    def measure(cls, engine: Engine, card: Card) -> "Reference":
        def job() -> Job[Reference]:
            features = yield from encode(card, pattern(card.input))
            probabilities = yield Call(card, "head", features[None])
            picks = np.linspace(0, features.size - 1, SAMPLED_FEATURES).astype(int)
            return cls.model_construct(
                features=tuple(features.ravel()[picks].tolist()),
                probabilities=tuple(probabilities[0].tolist()),
            )

        return run(engine, job())

    def disagreement(self, found: "Reference") -> str | None:
        scale = np.abs(self.features).max() + 1e-6
        features = np.abs(np.subtract(self.features, found.features)).max() / scale
        logs = np.log(np.add([self.probabilities, found.probabilities], 1e-4))
        if not features <= FEATURE_TOLERANCE:
            return f"its features differ by {features:.1%}"
        if not (gap := np.abs(logs[0] - logs[1]).max()) <= LOG_PROBABILITY_TOLERANCE:
            return f"its log-probabilities differ by {gap:.2f}"
        return None
