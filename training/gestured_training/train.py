"""From a recipe and data to a finished run."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from gestured.cards import Card, Score
from gestured.console import console
from gestured.errors import InvalidRequestError
from gestured.repository import is_run
from gestured_training.calibration import fit_temperature, predict
from gestured_training.checkpoints import (
    VALIDATION_INPUTS,
    VALIDATION_WINDOWS,
    Checkpoint,
    card_for,
    network_for,
)
from gestured_training.credits import credits_for
from gestured_training.data.cache import Cache
from gestured_training.data.discover import find_recordings
from gestured_training.data.labels import Labels
from gestured_training.data.recordings import NONE, Recording
from gestured_training.data.splits import assign_splits
from gestured_training.data.takes import CachedClip
from gestured_training.data.windows import Windows, examples_in, leaves_gaps
from gestured_training.examples import Example
from gestured_training.fit import Hardware, WindowLearner, fit
from gestured_training.metrics import ClipScores, score_clips
from gestured_training.models import AnyNetwork
from gestured_training.models.hands import HandsNetwork
from gestured_training.models.network import Network
from gestured_training.recipe import Recipe
from gestured_training.runs import claim
from gestured_training.tracked.batches import Batches
from gestured_training.tracked.learner import SequenceLearner
from gestured_training.tracked.observed import Shards
from gestured_training.tracked.train import gather, validate

VALIDATION_SEEDS = 1_000_000
"""Rendered scenes are trained on from seed 0, and validated on from here."""
MAX_SAVED_BYTES = 256 * 2**20

Fitted = tuple[AnyNetwork, Card, dict[str, ClipScores], tuple[Example, ...]]


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    run: Path
    hardware: Hardware
    data: Path | None = None
    base: Checkpoint | None = None
    cache: Path | None = None
    test_people: Collection[str] = ()


def _digest(plan: Plan, recordings: Sequence[Recording]) -> str:
    """A run is resumed only with the recipe and the data that it was started with."""
    clips = sorted(
        repr((r.fingerprint, r.label, r.spans, r.split, r.mirrored, *filter(None, [r.rotate])))
        for r in recordings
    )
    settings = plan.recipe.model_dump_json(exclude_defaults=True)
    return hashlib.sha256(
        repr((settings, clips, plan.base and plan.base.card)).encode()
    ).hexdigest()


def _inherit(network: AnyNetwork, labels: Labels, base: Checkpoint) -> None:
    """Start from another model's weights, keeping the outputs for the labels it already has."""
    state, given = network.state_dict(), base.frozen.state_dict()
    outputs = network.output_names()
    for name in state.keys() - {"temperature", "bias", *outputs}:
        if name not in given or given[name].shape != state[name].shape:
            raise InvalidRequestError("The recipe's network is not that of the model in --from.")
        state[name] = given[name]
    for row, label in enumerate(labels.names):
        if label in base.frozen_labels:
            for name in outputs:
                state[name][row] = given[name][base.frozen_labels.index(label)]
    network.load_state_dict(state)


def _validation_seeds(recipe: Recipe) -> range:
    return range(VALIDATION_SEEDS, VALIDATION_SEEDS + min(400, -(-recipe.render.scenes // 25)))


def _gather(
    plan: Plan, recordings: Sequence[Recording], folder: Path
) -> dict[str, list[CachedClip]]:
    """Decode and render everything, by split. Test clips are only checked."""
    render, cache = (
        plan.recipe.render,
        Cache(folder, plan.recipe.input, plan.hardware.cores, plan.recipe.compress_cache),
    )
    takes: dict[str, list[CachedClip]] = {"train": [], "validation": [], "test": []}
    for recording, take in zip(recordings, cache.decode(recordings), strict=True):
        takes[recording.split or "train"].append(take)
    behind = [r for r in recordings if r.split == "train" and r.label == NONE]
    takes["train"] += cache.render(range(render.scenes), render.gestures, behind)
    takes["validation"] += cache.render(_validation_seeds(plan.recipe), render.gestures, ())
    return takes


def _labels(takes: dict[str, list[CachedClip]], recipe: Recipe) -> Labels:
    def named(split: str) -> set[str]:
        spans = {span.label for take in takes[split] for span in take.spans}
        return spans | {take.label for take in takes[split] if take.label}

    found = named("train")
    if any(leaves_gaps(take, recipe.input.window_s) for take in takes["train"]):
        found.add(NONE)
    if missing := named("validation") - found:
        raise InvalidRequestError(
            f"Only held-out people show {', '.join(sorted(missing))}, so it cannot be learnt. "
            "Record it from more people, or choose the split with a `split` column."
        )
    if len(found) < 2:
        raise InvalidRequestError("Training needs at least two labels.")
    return Labels.of(found, recipe)


def _calibrate(
    network: Network, plan: Plan, labels: Labels, windows: Windows
) -> dict[str, ClipScores]:
    """Set the temperature, and score real and rendered validation windows apart."""
    logits, truth = predict(network, windows, plan.hardware.loaders)
    network.temperature.fill_(fit_temperature(logits, truth))
    if labels.none:
        network.bias[labels.names.index(NONE)] = plan.recipe.none_bias
    answers = (logits / network.temperature.cpu() + network.bias.cpu()).argmax(1).tolist()
    pairs: dict[str, list[tuple[str, str]]] = {}
    for example, answer in zip(windows.examples, answers, strict=True):
        kind = "rendered validation scenes" if example.take.rendered else "validation clips"
        pairs.setdefault(kind, []).append((example.span.label, labels.names[answer]))
    return {kind: score_clips(labels.names, found) for kind, found in pairs.items()}


def _announce(plan: Plan, recordings: Sequence[Recording], labels: Labels, *counts: int) -> None:
    if not counts[1]:
        raise InvalidRequestError("Nothing is left to validate on: give two clips of a class.")
    claim(plan.run, _digest(plan, recordings))
    held_out = sorted({r.person for r in recordings if r.person and r.split != "train"})
    console.print(
        f"{counts[0]} examples to train on and {counts[1]} to validate on. "
        f"Labels: {', '.join(labels.names)}."
        + (f" People held out: {', '.join(held_out[:20])}." if held_out else "")
    )


def _start(plan: Plan, labels: Labels) -> AnyNetwork:
    torch.manual_seed(plan.recipe.seed)
    network = network_for(plan.recipe, labels)
    if plan.base:
        _inherit(network, labels, plan.base)
    return network


def _fit_windows(plan: Plan, recordings: Sequence[Recording], folder: Path) -> Fitted | None:
    recipe, takes = plan.recipe, _gather(plan, recordings, folder)
    labels = _labels(takes, recipe)
    training, validation = (
        Windows(
            [e for t in takes[s] for e in examples_in(t, recipe, bool(labels.none))], recipe, labels
        )
        for s in ("train", "validation")
    )
    _announce(plan, recordings, labels, len(training), len(validation))
    network = _start(plan, labels)
    assert isinstance(network, Network)
    learner = WindowLearner(network, recipe, training, plan.hardware.loaders)
    if not fit(learner, plan.run, plan.hardware):
        return None
    network.eval().to("cuda" if torch.cuda.is_available() else "cpu")
    scores = _calibrate(network, plan, labels, validation)
    # Export checks itself against these, even after the data has moved. Real clips come first.
    count = min(64, max(1, MAX_SAVED_BYTES // validation[0][0].nbytes), len(validation))
    np.save(plan.run / VALIDATION_WINDOWS, np.stack([validation[i][0] for i in range(count)]))
    return network, card_for(recipe, labels, network.cpu()), scores, ()


def _fit_sequences(plan: Plan, recordings: Sequence[Recording], folder: Path) -> Fitted | None:
    recipe, shards = plan.recipe, Shards(folder, plan.recipe.input, plan.hardware.cores)
    takes = gather(recipe, recordings, shards, _validation_seeds(recipe))
    labels = Labels.of(takes.labels(), recipe)
    _announce(plan, recordings, labels, len(takes.real + takes.scenes), len(takes.validation))
    network = _start(plan, labels)
    assert isinstance(network, HandsNetwork)
    batches = Batches(recipe, labels, takes.groups(recipe))
    learner = SequenceLearner(network, recipe, batches, plan.hardware.loaders)
    if not fit(learner, plan.run, plan.hardware):
        return None
    network.favour_none(recipe.none_bias)
    card = card_for(recipe, labels, network.eval().cpu())
    scores, inputs, examples = validate(network, card, takes.validation)
    np.savez(plan.run / VALIDATION_INPUTS, allow_pickle=False, **inputs)
    return network, card, scores, examples


def train(plan: Plan) -> dict[str, ClipScores]:
    """Train, or go on training, and return the validation scores."""
    recipe, folder, base = plan.recipe, plan.cache or plan.run / "cache", plan.base
    if recipe.teaching:
        raise InvalidRequestError("This recipe is a taught model's. Teach with --from alone.")
    if plan.data is None and not recipe.render.gestures:
        raise InvalidRequestError("This recipe needs clips: give --data.")
    found = find_recordings(plan.data, folder, recipe.protocol) if plan.data else []
    recordings = assign_splits(found, recipe.validation, recipe.seed, plan.test_people)
    fitted = (_fit_sequences if recipe.input.patch else _fit_windows)(plan, recordings, folder)
    if fitted is None:
        return {}
    network, card, scores, examples = fitted
    seen = [recording for recording in recordings if recording.split == "train"]
    trained = frozenset(r.fingerprint for r in seen) | (base.trained_clips if base else set())
    sources = credits_for(recipe, seen, base.card if base else None)
    measured = tuple(Score(data=k, clips=s.clips, accuracy=s.accuracy) for k, s in scores.items())
    card = card.model_copy(update={"trained_on": sources, "scores": measured})
    checkpoint = Checkpoint(network, recipe, card, trained, examples)
    if is_run(str(plan.run)):  # it had finished, and its thresholds may have been chosen since
        checkpoint = checkpoint.with_spotter(Checkpoint.load(plan.run).recipe.spotter)
    checkpoint.save(plan.run)
    return scores
