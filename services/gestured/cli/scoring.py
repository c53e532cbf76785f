"""Commands that score models. They need the `train` extra."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gestured.cli import options
from gestured.errors import InvalidRequestError

if TYPE_CHECKING:
    from gestured_training.checkpoints import Checkpoint
    from gestured_training.data.recordings import Recording
    from gestured_training.evaluate import Report
    from gestured_training.metrics import ClipScores


class Split(StrEnum):
    TRAIN = "train"
    VALIDATION = "validation"
    TEST = "test"


commands = typer.Typer()
Model = Annotated[str, typer.Argument(help="A run's folder, or a model: NAME or NAME.VERSION.")]
Data = Annotated[Path, typer.Option(help=options.DATA_HELP)]
OneSplit = Annotated[Split | None, typer.Option(help="Only this split of the data.")]
Everything = Annotated[bool, typer.Option("--all", help="Also score clips that were trained on.")]
RULE_OF_THREE = 3
"""With none seen, up to this many events might have been expected."""


def _print_scores(scores: ClipScores) -> None:
    from gestured.console import results
    from gestured_training.report import clip_table, headline

    results.print(clip_table(scores), f"Accuracy {headline(scores)}", sep="\n")


def _print_report(report: Report) -> None:
    from gestured.console import results
    from gestured_training.report import mistake_lines, stream_table, threshold_table

    if report.clips:
        _print_scores(report.clips)
    if report.continuous:
        results.print(stream_table(report.continuous))
    if report.thresholds:
        results.print(threshold_table(report.thresholds))
    for line in mistake_lines(report):
        print(line)


@contextmanager
def _recordings(data: Path, split: Split | None, protocol: str | None) -> Iterator[list[Recording]]:
    from gestured_training.data.discover import find_recordings

    with tempfile.TemporaryDirectory() as scratch:
        found = find_recordings(data, Path(scratch), protocol)
        if not (recordings := [r for r in found if split in (None, r.split)]):
            raise InvalidRequestError(f"{data} names no {split} split.")
        yield recordings


def _choose_thresholds(checkpoint: Checkpoint, report: Report, rate: float) -> Checkpoint:
    from gestured.console import console
    from gestured_training.thresholds import choose

    if not report.thresholds or not report.thresholds[0].gestures:
        raise InvalidRequestError(
            "Choosing thresholds needs a model with events, and video with gestures and without."
        )
    spotter = choose(checkpoint.card, report.thresholds, rate)
    chosen = ", ".join(f"{label} {value:g}" for label, value in spotter.label_thresholds.items())
    console.print(f"Thresholds: {chosen or 'none apart'}; otherwise {spotter.threshold:g}.")
    hours = report.thresholds[0].seconds / 3600
    if rate * hours < RULE_OF_THREE:
        console.print(
            f"{60 * hours:.1f} minutes of video cannot show a rate below "
            f"{RULE_OF_THREE / hours:.0f} an hour, so expect more than you asked for."
        )
    return checkpoint.with_spotter(spotter)


@commands.command()
def evaluate(
    model: Model,
    data: Data,
    split: OneSplit = None,
    everything: Everything = False,
    false_per_hour: Annotated[
        float | None,
        typer.Option(min=0, help="Choose each label's threshold for this rate, ready for export."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(help="For report.json and confusion.png; by default the run, or here."),
    ] = None,
    triton: Annotated[str | None, typer.Option(help="Run a release on this Triton.")] = None,
    as_json: options.Json = False,
    models: options.Models = None,
) -> None:
    """Score a run or a release on clips and on continuous video."""
    from gestured.console import console
    from gestured.repository import CARD_FILE, is_run
    from gestured_training import evaluate as scoring
    from gestured_training.confusion import draw_confusion
    from gestured_training.runs import EVALUATION, make_room

    checkpoint, engine, card = scoring.open_model(model, models, triton)
    folder = out or Path(model if is_run(model) else "") / EVALUATION
    with _recordings(data, split, checkpoint.recipe.protocol) as recordings:
        trained = frozenset() if everything else checkpoint.trained_clips
        report = scoring.evaluate(model, engine, card, recordings, trained)
        if false_per_hour is not None:
            checkpoint = _choose_thresholds(checkpoint, report, false_per_hour)
            card = card.model_copy(update={"spotter": checkpoint.card.spotter})
            report = scoring.evaluate(model, engine, card, recordings, trained)
            if (rate := report.thresholds[0].false_events_an_hour) > false_per_hour:
                console.print(f"The nearest that thresholds come is {rate:.1f} an hour.")
            if is_run(model) and not (Path(model) / CARD_FILE).exists():
                checkpoint.save_recipe(run := Path(model))
            else:  # a release never changes
                make_room(run := folder / "run")
                checkpoint.save(run)
            console.print(f"To serve these thresholds: gestured export {run} --name NAME")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "report.json").write_text(report.model_dump_json(indent=2), encoding="utf-8")
    if report.clips:
        draw_confusion(report.clips, folder / "confusion.png")
    if report.left_out:
        console.print(f"Left out {report.left_out} recordings that the model was trained on.")
    console.print(f"Wrote {folder}")
    if as_json:
        print(report.model_dump_json())
    else:
        _print_report(report)


@commands.command()
def compare(
    first: Model,
    second: Model,
    data: Data,
    split: OneSplit = None,
    everything: Everything = False,
    as_json: options.Json = False,
    models: options.Models = None,
) -> None:
    """Score two runs or releases on the labels that they share, and list the clips that changed."""
    from gestured.console import console, results
    from gestured_training import compare as comparing
    from gestured_training.evaluate import open_model
    from gestured_training.report import change_lines, comparison_table

    contenders, trained = [], frozenset[str]()
    for name in (first, second):
        checkpoint, engine, card = open_model(name, models, None)
        contenders.append(comparing.Contender(name, engine, card))
        trained |= frozenset() if everything else checkpoint.trained_clips
    with _recordings(data, split, checkpoint.recipe.protocol) as recordings:
        comparison = comparing.compare(contenders[0], contenders[1], recordings, trained)
    if comparison.trained_on:
        console.print(f"Left out {comparison.trained_on} recordings that one was trained on.")
    if comparison.unshared:
        console.print(f"Left out {comparison.unshared} recordings of labels that one lacks.")
    if as_json:
        print(comparison.model_dump_json())
    else:
        results.print(comparison_table(comparison))
        print(*change_lines(comparison), sep="\n")


@commands.command()
def crossvalidate(
    recipe: options.RecipeName,
    data: Annotated[Path, typer.Option(help="Data that names each clip's person.")],
    out: Annotated[Path, typer.Option(help="A folder for one run a person.")],
    settings: options.Settings = None,
    cores: options.Cores = None,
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
