"""Commands that make models. They need the `train` extra."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from gestured.cli import options
from gestured.errors import InvalidRequestError

commands = typer.Typer()
CacheFolder = Annotated[Path | None, typer.Option(help="For decoded clips; by default in the run.")]


class Format(StrEnum):
    ONNX = "onnx"
    TORCHSCRIPT = "torchscript"


@commands.command()
def describe(
    recipe: options.RecipeName, settings: options.Settings = None, as_json: options.Json = False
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
    data: Annotated[Path | None, typer.Option(help=options.DATA_HELP)] = None,
    out: Annotated[
        Path | None, typer.Option(help="The run's folder; by default runs/DATA.")
    ] = None,
    base: Annotated[
        str | None, typer.Option("--from", help="Teach this model or run new labels.")
    ] = None,
    drop: Annotated[
        list[str] | None, typer.Option(help="Leave out this gesture of --from; repeatable.")
    ] = None,
    either_hand: Annotated[
        list[str] | None, typer.Option(help="Also teach this label's mirror image; repeatable.")
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Fine-tune all of --from, on the data's labels.")
    ] = False,
    settings: options.Settings = None,
    test_person: Annotated[
        list[str] | None, typer.Option(help="Keep this person out; repeatable.")
    ] = None,
    cores: options.Cores = None,
    devices: Annotated[
        int | None, typer.Option(min=1, help="Processes; by default one a GPU.")
    ] = None,
    cache: CacheFolder = None,
    models: options.Models = None,
) -> None:
    """Teach a model your gestures, or train one. Interrupted, the same command goes on."""
    from gestured.machine import usable_cores
    from gestured_training.checkpoints import Checkpoint
    from gestured_training.data.recordings import tidy, tidy_person
    from gestured_training.recipe import load_recipe
    from gestured_training.report import headline
    from gestured_training.teaching import report, teach

    if not recipe and not base:
        raise InvalidRequestError("Name a recipe, or a model to start --from.")
    start = Checkpoint.find(base, models) if base else None
    run = out or Path("runs") / (data.resolve().stem if data else Path(recipe or "run").stem)
    people, cores = [tidy_person(person) for person in test_person or ()], cores or usable_cores()
    if start and not recipe and not replace and teach.can_be_taught(start.card):
        if data is None:
            raise InvalidRequestError("Teaching needs clips: give --data.")
        dropped, either = ({tidy(name) for name in names or ()} for names in (drop, either_hand))
        request = teach.Request(start.with_settings(settings or ()), data, run, cores)
        request = request._replace(drop=dropped, either_hand=either, test_people=people)
        print(*report.describe(teach.teach(request)), sep="\n")
    elif drop or either_hand:
        raise InvalidRequestError(
            "--drop and --either-hand are for teaching: --from a model that has an encoder and "
            "`none`, with no recipe and no --replace."
        )
    else:
        from gestured_training import train as training
        from gestured_training.fit import Hardware

        under = start.recipe.model_copy(update={"teaching": None}) if start and not recipe else None
        tuning = "teach-hands" if start and start.recipe.input.patch else "teach"
        chosen = load_recipe(recipe or tuning, settings or (), under)
        plan = training.Plan(chosen, run, Hardware(cores, devices), data, start, cache, people)
        if not (scores := training.train(plan)):
            return
        for name, found in scores.items():
            print(f"Held-out accuracy on {name}: {headline(found)}")
    print(f"Saved {run}. To serve it: gestured export {run} --name NAME")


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
    share: Annotated[
        float, typer.Option(help="Try it on this per cent of callers, until promote or rollback.")
    ] = 100,
    force: Annotated[
        bool, typer.Option("--force", help="Publish it even if it is worse than the one serving.")
    ] = False,
) -> None:
    """Check a run's export against PyTorch, and publish it. A running service picks it up."""
    from gestured.repository import own_repository
    from gestured_export import release

    repository = to or own_repository()
    card, gap = release.export(run, name, repository, runtime.value, int8, share, force)
    print(f"Published {name} version {card.version} in {repository}, within {gap:.1e} of PyTorch.")
    if card.trial:
        print(
            f"It answers {card.trial.share:g}% of callers. "
            f"End the trial with `gestured promote {name}` or `gestured rollback {name}`."
        )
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
