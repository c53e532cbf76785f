"""From a model and some clips to a finished run."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch

from gestured.cards import Card, Score
from gestured.errors import InvalidRequestError
from gestured_training.checkpoints import Checkpoint, spotter_for
from gestured_training.credits import credits_for
from gestured_training.data.discover import find_recordings
from gestured_training.data.labels import Labels
from gestured_training.data.recordings import NONE, Recording
from gestured_training.data.splits import named_splits
from gestured_training.engine import TorchEngine, parts_of
from gestured_training.evaluate import evaluate
from gestured_training.examples import Example
from gestured_training.metrics import ClipScores, score_clips
from gestured_training.recipe import Recipe, Teaching
from gestured_training.runs import make_room
from gestured_training.teaching.lessons import Outcome, fit_lessons
from gestured_training.teaching.takes import read_takes, render_examples

LEAST_TAKES, RENDERED_EACH = 2, 12


class Request(NamedTuple):
    base: Checkpoint
    data: Path
    run: Path
    cores: int
    drop: Collection[str] = ()
    either_hand: Collection[str] = ()
    test_people: Collection[str] = ()


class Result(NamedTuple):
    kept: list[str]
    """The gestures that the model had before, and still has."""
    outcomes: list[Outcome]
    scores: dict[str, ClipScores]


def can_be_taught(card: Card) -> bool:
    """A lesson needs each frame's features, and an answer that means no gesture."""
    return card.feature_shape is not None and card.labels[0] == NONE


def _check_names(request: Request, given: set[str]) -> None:
    known = set(request.base.card.labels) - {NONE}
    for flag, names, allowed in (
        ("--drop", request.drop, known),
        ("--either-hand", request.either_hand, given | known),
    ):
        if unknown := sorted(set(names) - allowed):
            raise InvalidRequestError(
                f"{flag} names {unknown[0]}. The gestures are: {', '.join(sorted(allowed))}."
            )
    if both := sorted(given & set(request.drop) & set(request.base.frozen_labels)):
        raise InvalidRequestError(f"{both[0]} is dropped, but has clips. Give them another label.")
    if not given - {NONE}:
        raise InvalidRequestError("There is no gesture to teach: every clip is `none`.")


def _check_counts(takes: Sequence[Example]) -> None:
    labels = [take.label for take in takes]
    if few := sorted({n for n in labels if labels.count(n) < LEAST_TAKES} - {NONE}):
        raise InvalidRequestError(f"There is only one take of {', '.join(few)}. Give about ten.")


def _recipe(request: Request, takes: Sequence[Example]) -> Recipe:
    base, recipe = request.base, request.base.recipe
    new = sorted({take.label for take in takes} - {*base.frozen_labels, *recipe.spotter.sustained})
    earlier = recipe.teaching.symmetric if recipe.teaching else ()
    symmetric = tuple(sorted({*earlier, *request.either_hand}))
    return recipe.model_copy(
        update={
            # A lesson goes on naming a gesture for as long as it is in view.
            "spotter": recipe.spotter.model_copy(
                update={"sustained": (*recipe.spotter.sustained, *new)}
            ),
            "teaching": Teaching(base_labels=base.frozen_labels, symmetric=symmetric),
            "description": f"Taught {', '.join(sorted({t.label for t in takes} - {NONE}))}.",
        }
    )


def _labels(names: set[str], recipe: Recipe, can_mirror: bool) -> Labels:
    assert recipe.teaching
    if recipe.symmetric_labels != "all":
        symmetric = (*recipe.symmetric_labels, *recipe.teaching.symmetric)
        recipe = recipe.model_copy(update={"symmetric_labels": symmetric})
    labels = Labels.of(names, recipe)
    return labels if can_mirror else replace(labels, mirrors={})


def learn(request: Request, examples: Sequence[Example]) -> tuple[Checkpoint, list[Outcome]]:
    base, takes = request.base, [example for example in examples if example.clip]
    recipe = _recipe(request, takes)
    names = (set(base.card.labels) - set(request.drop)) | {take.label for take in takes}
    labels = _labels(names, recipe, can_mirror=base.frozen.mirror is not None)
    changes = {
        "labels": labels.names,
        "mirror_pairs": labels.pairs,
        "spotter": spotter_for(recipe, labels.names),
        "description": recipe.description,
        "int8": None,
        "trial": None,
    }
    card = base.card.model_copy(update=changes)
    network, outcomes = fit_lessons(base.frozen, base.frozen_labels, card, labels, examples)
    trained = base.trained_clips | {take.clip for take in takes}
    return Checkpoint(network, recipe, card, trained, tuple(examples)), outcomes


def _examples(request: Request, recordings: Sequence[Recording]) -> list[Example]:
    """The new takes, then whatever else the model keeps."""
    base = request.base
    engine = TorchEngine(base.card, parts_of(base.frozen))
    takes = read_takes(engine, base.card, recordings, request.cores)
    again = {take.clip for take in takes}
    kept = [e for e in base.examples if e.clip not in again and e.label not in request.drop]
    _check_counts(takes + [example for example in kept if example.clip])
    if not base.examples:
        rendered = render_examples(engine, base.card, RENDERED_EACH, request.cores)
        kept = [example for example in rendered if example.label not in request.drop]
    return takes + kept


def teach(request: Request) -> Result:
    """Every clip is learnt from, unless its sheet or `test_people` holds it out."""
    base, run = request.base, request.run
    found = find_recordings(request.data, run / "cache", base.recipe.protocol)
    found = named_splits(found, request.test_people)
    recordings = [recording for recording in found if recording.split in (None, "train")]
    _check_names(request, {label for recording in recordings for label in recording.labels})
    torch.set_num_threads(1)  # clips are read side by side
    examples = _examples(request, recordings)
    checkpoint, outcomes = learn(request, examples)

    card, scores = checkpoint.card, {}
    for name, is_own in (("your clips", True), ("rehearsed scenes", False)):
        pairs = [(o.example.label, o.after) for o in outcomes if bool(o.example.clip) == is_own]
        scores[f"{name}, cross-validated"] = score_clips(card.labels, pairs)
    if validation := [recording for recording in found if recording.split == "validation"]:
        engine = TorchEngine(card, parts_of(checkpoint.network))
        if held_out := evaluate("", engine, card, validation, frozenset(), sweep=False).clips:
            scores["validation clips"] = held_out
    measured = tuple(Score(data=k, clips=s.clips, accuracy=s.accuracy) for k, s in scores.items())
    sources = credits_for(base.recipe, recordings, base.card)
    card = card.model_copy(update={"scores": measured, "trained_on": sources})
    make_room(run)
    replace(checkpoint, card=card).save(run)
    kept = [label for label in base.card.labels if label not in (NONE, *request.drop)]
    return Result(kept, outcomes, scores)
