"""Refusing a release that would be worse than the one that callers get now."""

import math
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import torch

from gestured.errors import GesturedError
from gestured.recognition import clips
from gestured.recognition.jobs import Call, Job, run
from gestured.stages import HEAD
from gestured_training.checkpoints import Checkpoint
from gestured_training.engine import TorchEngine, parts_of
from gestured_training.evaluate import judge_all
from gestured_training.examples import Example
from gestured_training.metrics import wilson_interval
from gestured_training.render.gestures import GESTURES
from gestured_training.render.sheets import render_clips

CHECK_SEEDS, SCENES_EACH = 1_600_000, 5
TOLERATED, TOLERATED_OF_A_LABEL = 0.03, 0.25
"""Shares of the checks that may be lost, however surely."""


class WorseReleaseError(GesturedError):
    code = "worse_release"


class Check(NamedTuple):
    label: str
    was_right: bool
    is_right: bool


def _share_encoder(old: Checkpoint, new: Checkpoint) -> bool:
    one, other = (checkpoint.frozen.encoder.state_dict() for checkpoint in (old, new))
    return (
        (old.card.input, old.card.feature_shape) == (new.card.input, new.card.feature_shape)
        and one.keys() == other.keys()
        and all(torch.equal(one[name], other[name]) for name in one)
    )


def _on_examples(checkpoint: Checkpoint, examples: Sequence[Example]) -> list[str]:
    card = checkpoint.card

    def job(example: Example) -> Job[str]:
        if card.input.patch:
            answer = yield from clips.likeliest(card, [tuple(part) for part in example.parts])
        else:
            (answer,) = yield Call(card, HEAD, example.parts[0][None])
        return card.labels[answer.argmax()]

    engine = TorchEngine(card, parts_of(checkpoint.network))
    return [run(engine, job(example)) for example in examples]


def _checks(old: Checkpoint, new: Checkpoint) -> list[Check]:
    """The old release's examples, if the new one can read them. If not, rendered clips."""
    if old.examples and _share_encoder(old, new):
        truths = [example.label for example in old.examples]
        answers = [_on_examples(checkpoint, old.examples) for checkpoint in (old, new)]
    elif GESTURES.keys() & set(old.card.labels) and not (
        old.card.input.probe or new.card.input.probe
    ):
        with tempfile.TemporaryDirectory() as folder:
            drawn = render_clips(
                Path(folder), old.card.labels, SCENES_EACH, CHECK_SEEDS, plain=True
            )
            scenes = [scene for scene in drawn if scene.label in old.card.labels]
            truths, answers = [scene.label or "" for scene in scenes], []
            for checkpoint in (old, new):
                engine = TorchEngine(checkpoint.card, parts_of(checkpoint.network))
                results = judge_all(engine, checkpoint.card, scenes)
                answers.append([result.answers[0].given for result in results])
    else:
        return []
    return [Check(t, was == t, now == t) for t, was, now in zip(truths, *answers, strict=True)]


def _clearly_worse(checks: Sequence[Check], tolerated: float) -> str | None:
    """By a sign test, at about two standard deviations."""
    lost = sum(check.was_right and not check.is_right for check in checks)
    gained = sum(check.is_right and not check.was_right for check in checks)
    if lost - gained <= max(2 * math.sqrt(lost + gained), tolerated * len(checks)):
        return None
    before = sum(check.was_right for check in checks)
    return f"{before - lost + gained} of {len(checks)} checks right, down from {before}"


def _faults(old: Checkpoint, new: Checkpoint) -> Iterator[str]:
    if lost := [label for label in old.card.labels if label not in new.card.labels]:
        yield f"it loses the labels {', '.join(lost)}"
        return
    checks = _checks(old, new)
    if fault := _clearly_worse(checks, TOLERATED):
        yield f"it gets {fault}"
    for label in old.card.labels:
        if fault := _clearly_worse([c for c in checks if c.label == label], TOLERATED_OF_A_LABEL):
            yield f"for {label} it gets {fault}"
    earlier = {score.data: score for score in old.card.scores}
    for score in () if checks else new.card.scores:
        if was := earlier.get(score.data):
            now, then = (
                wilson_interval(round(s.accuracy * s.clips), s.clips) for s in (score, was)
            )
            if now[1] < then[0]:
                change = f"{score.accuracy:.0%}, down from {was.accuracy:.0%}"
                yield f"its accuracy on {score.data} is {change}"


def check_against(serving: Path, new: Checkpoint) -> None:
    """`serving` is a release's head."""
    try:
        old = Checkpoint.load(serving)
    except GesturedError:  # anything is better than a release that cannot be read
        return
    if faults := list(_faults(old, new)):
        raise WorseReleaseError(
            f"Nothing was published. Beside {serving.stem}, {'; '.join(faults)}. "
            "Export it under another name, or add --force."
        )
