"""Commands that make models. They need the `train` extra."""

import json
import tempfile
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gestured.cli import options
from gestured.errors import InvalidRequestError

if TYPE_CHECKING:
    from gestured_training.metrics import ClipScores

commands = typer.Typer()
RecipeName = Annotated[str, typer.Argument(help="A built-in recipe's name, or a YAML file.")]
DATA_HELP = "A folder per class, a label sheet, a zip of either, or a public data set's folder."
Cores = Annotated[int | None, typer.Option(min=1, help="Cores to use; by default all.")]
CacheFolder = Annotated[Path | None, typer.Option(help="For decoded clips; by default in the run.")]


class Format(StrEnum):
    ONNX = "onnx"
    TORCHSCRIPT = "torchscript"


class Split(StrEnum):
    TRAIN = "train"
    VALIDATION = "validation"
    TEST = "test"


def _print_scores(scores: "ClipScores") -> None:
    from gestured.console import results
    from gestured_training.report import clip_table, headline

    results.print(clip_table(scores), f"Accuracy {headline(scores)}", sep="\n")


@commands.command()
def describe(
    recipe: RecipeName, settings: options.Settings = None, as_json: options.Json = False
) -> None:
    """Count a recipe's parameters, and its multiply-adds for one window."""
    from gestured_training import describe as counting
    from gestured_training.recipe import load_recipe

    facts = counting.describe(load_recipe(recipe, settings or ()))._asdict()
    lines = (
        f"{key:24}{f'{value:,}' if isinstance(value, int) else value}"
        for key, value in facts.items()
    )
    print(json.dumps(facts) if as_json else "\n".join(lines))


@commands.command()
def train(
    recipe: Annotated[
        str | None, typer.Argument(help="Built in, or a YAML file; optional with --from.")
    ] = None,
    data: Annotated[Path | None, typer.Option(help=DATA_HELP)] = None,
    out: Annotated[
        Path | None, typer.Option(help="The run's folder; by default runs/DATA.")
    ] = None,
    base: Annotated[
        str | None, typer.Option("--from", help="Teach this model or run new labels.")
    ] = None,
    settings: options.Settings = None,
    test_person: Annotated[
        list[str] | None, typer.Option(help="Keep this person out; repeatable.")
    ] = None,
    cores: Cores = None,
    devices: Annotated[
        int | None, typer.Option(min=1, help="Processes; by default one a GPU.")
    ] = None,
    cache: CacheFolder = None,
    models: options.Models = None,
) -> None:
    """Train a model. After an interruption, the same command goes on from the last epoch."""
    from gestured.machine import usable_cores
    from gestured_training import train as training
    from gestured_training.checkpoints import Checkpoint
    from gestured_training.data.recordings import tidy_person
    from gestured_training.fit import Hardware
    from gestured_training.recipe import load_recipe
    from gestured_training.report import headline

    if not recipe and not base:
        raise InvalidRequestError("Name a recipe, or a model to start --from.")
    start = Checkpoint.find(base, models) if base else None
    teaching = "teach-hands" if start and start.recipe.input.patch else "teach"
    chosen = load_recipe(
        recipe or teaching, settings or (), start.recipe if start and not recipe else None
    )
    run = out or Path("runs") / (data.resolve().stem if data else Path(recipe or "run").stem)
    hardware = Hardware(cores or usable_cores(), devices)
    people = [tidy_person(person) for person in test_person or ()]
    scores = training.train(training.Plan(chosen, run, hardware, data, start, cache, people))
    for name, found in scores.items():
        print(f"Held-out accuracy on {name}: {headline(found)}")
    if scores:
        print(f"Saved {run}. To serve it: gestured export {run} --name NAME")


@commands.command()
def evaluate(
    model: Annotated[str, typer.Argument(help="A run's folder, or a model: NAME or NAME.VERSION.")],
    data: Annotated[Path, typer.Option(help=DATA_HELP)],
    split: Annotated[Split | None, typer.Option(help="Only this split of the data.")] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Also score clips it was trained on.")
    ] = False,
    out: Annotated[
        Path | None,
        typer.Option(help="For report.json and confusion.png; by default the run, or here."),
    ] = None,
    triton: Annotated[str | None, typer.Option(help="Run a release on this Triton.")] = None,
    as_json: options.Json = False,
    models: options.Models = None,
) -> None:
    """Score a run or a release on clips and on continuous video."""
    from gestured.console import console, results
    from gestured_training import evaluate as scoring
    from gestured_training.checkpoints import is_run
    from gestured_training.data.discover import find_recordings
    from gestured_training.report import draw_confusion, stream_table

    checkpoint, engine, card = scoring.open_model(model, models, triton)
    with tempfile.TemporaryDirectory() as scratch:
        found = find_recordings(data, Path(scratch), checkpoint.recipe.protocol)
        if not (recordings := [r for r in found if split in (None, r.split)]):
            raise InvalidRequestError(f"{data} names no {split} split.")
        trained = frozenset() if everything else checkpoint.trained_clips
        report = scoring.evaluate(model, engine, card, recordings, trained)
    folder = out or Path(model if is_run(model) else "") / "evaluation"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "report.json").write_text(report.model_dump_json(indent=2), encoding="utf-8")
    if report.clips:
        draw_confusion(report.clips, folder / "confusion.png")
    if report.left_out:
        console.print(f"Left out {report.left_out} recordings that the model was trained on.")
    console.print(f"Wrote {folder}")
    if as_json:
        print(report.model_dump_json())
        return
    if report.clips:
        _print_scores(report.clips)
    if report.continuous:
        results.print(stream_table(report.continuous))


@commands.command()
def crossvalidate(
    recipe: RecipeName,
    data: Annotated[Path, typer.Option(help="Data that names each clip's person.")],
    out: Annotated[Path, typer.Option(help="A folder for one run a person.")],
    settings: options.Settings = None,
    cores: Cores = None,
    as_json: options.Json = False,
) -> None:
    """Leave one person out at a time, and pool the scores."""
    from gestured.machine import usable_cores
    from gestured_training.crossvalidate import leave_one_person_out
    from gestured_training.fit import Hardware
    from gestured_training.recipe import load_recipe
    from gestured_training.train import Plan

    hardware = Hardware(cores or usable_cores(), devices=1)
    folds = leave_one_person_out(Plan(load_recipe(recipe, settings or ()), out, hardware, data))
    (out / "report.json").write_text(folds.model_dump_json(indent=2), encoding="utf-8")
    if as_json:
        print(folds.model_dump_json())
        return
    for person, accuracy in folds.people.items():
        print(f"{person}: {accuracy:.1%}")
    _print_scores(folds.pooled)


@commands.command()
def export(
    run: Annotated[Path, typer.Argument(help="A finished run's folder.")],
    name: Annotated[str, typer.Option(help="The model to make a new release of.")],
    to: options.Target = None,
    runtime: Annotated[Format, typer.Option("--format")] = Format.ONNX,
    int8: Annotated[
        Path | None,
        typer.Option(help="Add int8 graphs for CPUs, checked on these real labelled clips."),
    ] = None,
) -> None:
    """Check a run's export against PyTorch, and publish it. A running service picks it up."""
    from gestured.repository import own_repository
    from gestured_export import release

    repository = to or own_repository()
    card, gap = release.export(run, name, repository, runtime.value, int8)
    print(f"Published {name} version {card.version} in {repository}, within {gap:.1e} of PyTorch.")
    if card.int8:
        print(f"In int8, {card.int8.agreement:.1%} of {card.int8.clips} labels agree.")


@commands.command()
def render(
    out: Annotated[Path, typer.Argument(help="A new folder for the videos and their label sheet.")],
    script: Annotated[
        str, typer.Option(help="Gestures, with commas; by default random ones.")
    ] = "",
    count: Annotated[int, typer.Option(min=1, help="Videos.")] = 1,
    actions: Annotated[int, typer.Option(min=1, help="Random actions in each video.")] = 1,
    seed: Annotated[int, typer.Option(min=0, help="Of the first video.")] = 0,
    size: Annotated[tuple[int, int] | None, typer.Option(help="Even width and height.")] = None,
    fps: Annotated[int | None, typer.Option(min=1)] = None,
    plain: Annotated[bool, typer.Option("--plain", help="Steady, well lit and centred.")] = False,
) -> None:
    """Draw people gesturing. No shipped model has seen these scenes."""
    from gestured.settings import split_list
    from gestured_training.render.sheets import UNSEEN_SEEDS, write_scenes

    if size and (min(size) < 16 or size[0] % 2 or size[1] % 2):
        raise InvalidRequestError("Width and height must be even, and at least 16.")
    seeds = range(UNSEEN_SEEDS + seed, UNSEEN_SEEDS + seed + count)
    print(f"Wrote {write_scenes(out, seeds, split_list(script), actions, size, fps, plain)}")


@commands.command()
def simulate(
    out: Annotated[Path, typer.Argument(help="A new folder for the recordings and their sheet.")],
    people: Annotated[int, typer.Option(min=1)] = 10,
    takes: Annotated[int, typer.Option(min=1, help="Of each digit by each person.")] = 3,
) -> None:
    """Simulate ultrasound echoes of the ten digit gestures."""
    from gestured_training.echoes import write_recordings
    from gestured_training.recipe import load_recipe

    print(f"Wrote {write_recordings(out, load_recipe('ultrasound-lstm').input, people, takes)}")
