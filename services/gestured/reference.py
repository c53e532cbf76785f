"""What a release answers for a fixed test pattern, to check a server against its export."""

import numpy as np
from pydantic import Field

from gestured.cards import Card, InputSpec, Strict
from gestured.engines import Engine, Tensor
from gestured.recognition.jobs import Call, Job, encode, run
from gestured.stages import HEAD, Port, has_ensemble, stages_of

SAMPLED_FEATURES = 64
# Wide enough for FP16 on a GPU, and far below what a wrong weight or layout causes.
FEATURE_TOLERANCE, LOG_PROBABILITY_TOLERANCE = 0.05, 0.15


def ripples(rows: int, shape: tuple[int, ...]) -> Tensor:
    """Moving ripples, in whole numbers so that every machine makes the same ones."""
    t, y, x, c = np.indices((rows, *shape), sparse=True)
    return np.asarray(
        64 + np.abs((x * (5 + c) + y * 3 + x * y // 16 + t * 23) % 256 - 128), np.uint8
    )


def pattern(spec: InputSpec) -> Tensor:
    return ripples(spec.frames, spec.frame_shape)


def _sample(values: Tensor) -> tuple[float, ...]:
    picks = np.linspace(0, values.size - 1, SAMPLED_FEATURES).astype(int)
    return tuple(values.ravel()[picks].tolist())


def _alone(card: Card, name: str, takes: Port) -> Job[tuple[float, ...]]:
    """A stage's answer to a pattern of its own. Sorted, as near ties may come in any order."""
    if takes.dtype == "uint8":
        given = ripples(1, takes.shape)
    else:
        given = (ripples(1, (*takes.shape, 1))[..., 0] / 256).astype(takes.dtype)
    answer = yield Call(card, name, given)
    return _sample(np.sort(answer[0, :, 0] if answer.ndim == 3 else answer, axis=None))


class Reference(Strict):
    features: tuple[float, ...] = ()
    probabilities: tuple[float, ...] = ()
    stages: dict[str, tuple[float, ...]] = Field(default_factory=dict)
    """For a release whose stages do not feed one another directly."""

    @classmethod
    def measure(cls, engine: Engine, card: Card) -> Reference:
        def job() -> Job[Reference]:
            if not has_ensemble(card):
                answers = {}
                for name, stage in stages_of(card).items():
                    answers[name] = yield from _alone(card, name, stage.takes)
                return cls.model_construct(stages=answers)
            features = yield from encode(card, pattern(card.input))
            probabilities = yield Call(card, HEAD, features[None])
            return cls.model_construct(
                features=_sample(features), probabilities=tuple(probabilities[0].tolist())
            )

        return run(engine, job())

    def disagreement(self, found: Reference) -> str | None:
        pairs = {f"{name} outputs": (own, found.stages[name]) for name, own in self.stages.items()}
        for name, (own, other) in (pairs or {"features": (self.features, found.features)}).items():
            share = np.abs(np.subtract(own, other)).max() / (np.abs(own).max() + 1e-6)
            if not share <= FEATURE_TOLERANCE:
                return f"its {name} differ by {share:.1%}"
        logs = np.log(np.add([self.probabilities, found.probabilities], 1e-4))
        if not (gap := np.abs(logs[0] - logs[1]).max(initial=0)) <= LOG_PROBABILITY_TOLERANCE:
            return f"its log-probabilities differ by {gap:.2f}"
        return None
