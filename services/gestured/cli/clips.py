"""Commands that ask about files."""

import csv
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gestured.cli import options
from gestured.errors import GesturedError, InvalidRequestError

if TYPE_CHECKING:
    from gestured import Classification, Event

commands = typer.Typer()
Row = dict[str, Any]
Files = Annotated[
    list[Path], typer.Argument(help="Videos, zips or folders of frames, or folders of those.")
]
Server = Annotated[str | None, typer.Option(help="A gateway's URL; by default, in this process.")]
Csv = Annotated[bool, typer.Option("--csv", help="Print CSV.")]
Fps = Annotated[float | None, typer.Option(help="The rate of capture, whatever the file says.")]
ABOUT_ONE_FILE = 413, 415, 422
"""Any other failure would be the same for every file."""


def _as_cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula, so such text gets an apostrophe."""
    if not isinstance(value, str):
        return round(value, 4) if isinstance(value, float) else value
    is_formula = value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith(("\t", "\r"))
    return f"'{value}" if is_formula else value


def _printer(
    columns: Sequence[str], plain: Callable[[Row], str], as_json: bool, as_csv: bool
) -> Callable[[Row], None]:
    if as_json and as_csv:
        raise InvalidRequestError("Choose --json or --csv.")
    # Quoted text stays in one cell where a spreadsheet also splits at semicolons.
    writer = csv.writer(sys.stdout, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    if as_csv:
        print(*columns, "error", sep=",")

    def show(row: Row) -> None:
        if as_csv:
            flat = row | {f"hand_{axis}": at for axis, at in row.get("hand", {}).items()}
            writer.writerow(_as_cell(flat.get(name, "")) for name in (*columns, "error"))
        elif as_json:
            print(json.dumps(row))
        else:
            print(
                f"{row['file']}: {f'failed ({code})' if (code := row.get('code')) else plain(row)}"
            )
        sys.stdout.flush()

    return show


def _clips(paths: Sequence[Path]) -> Iterator[Path]:
    from gestured.inputs.folders import clips_in

    for path in paths:
        yield from (list(clips_in(path)) if path.is_dir() else []) or [path]


def _answer_all(
    paths: Sequence[Path], ask: Callable[[Path], list[Row]], show: Callable[[Row], None]
) -> None:
    from concurrent.futures import ThreadPoolExecutor

    from gestured.machine import usable_cores

    def rows(path: Path) -> list[Row]:
        name = str(path).encode(errors="replace").decode()
        try:
            return [{"file": name, **row} for row in ask(path)]
        except OSError as error:
            return [{"file": name, "error": error.strerror, "code": "unreadable"}]
        except GesturedError as error:
            if error.http_status not in ABOUT_ONE_FILE:
                raise
            return [{"file": name, "error": error.detail, "code": error.code}]

    failed, pool = False, ThreadPoolExecutor(min(4, usable_cores()))
    try:
        for found in pool.map(rows, _clips(paths)):
            for row in found:
                if "error" in row:
                    failed = True
                    print(f"gestured: {row['file']}: {row['error']}", file=sys.stderr)
                show(row)
    finally:
        pool.shutdown(cancel_futures=True)
    raise typer.Exit(failed)


@commands.command()
def classify(
    files: Files,
    model: options.Model = None,
    server: Server = None,
    mirrored: options.Mirrored = False,
    rotate: options.Rotate = 0,
    crop: options.Crop = None,
    fps: Fps = None,
    as_json: options.Json = False,
    as_csv: Csv = False,
    models: options.Models = None,
    api_key: options.ApiKey = None,
    authority: options.Authority = None,
) -> None:
    """Name the gesture in each clip, one a line."""
    asked: Row = {"model": model, "mirrored": mirrored, "rotate": rotate, "crop": crop, "fps": fps}
    ask: Callable[[Path], Classification]
    if server:
        from gestured.client.uploads import Uploader

        ask = partial(Uploader(server, api_key, authority).classify, **asked)
    else:
        from gestured import library

        ask = partial(library.classify, models=models, **asked)
    columns = "file", "label", "confidence", "model", "version"
    show = _printer(columns, "{label} ({confidence:.2f})".format_map, as_json, as_csv)
    _answer_all(files, lambda path: [ask(path).model_dump()], show)


@commands.command()
def detect(
    files: Files,
    model: options.Model = None,
    server: Server = None,
    mirrored: options.Mirrored = False,
    rotate: options.Rotate = 0,
    crop: options.Crop = None,
    fps: Fps = None,
    threshold: options.Threshold = 0,
    labels: options.Labels = None,
    as_json: options.Json = False,
    as_csv: Csv = False,
    models: options.Models = None,
    api_key: options.ApiKey = None,
    authority: options.Authority = None,
) -> None:
    """List every gesture in each clip, one a line, as a live stream would report them."""
    asked: Row = {"model": model, "mirrored": mirrored, "rotate": rotate, "crop": crop, "fps": fps}
    asked |= {"threshold": threshold or None, "labels": labels or ()}
    ask: Callable[[Path], list[Event]]
    if server:
        from gestured.client.uploads import Uploader

        ask = partial(Uploader(server, api_key, authority).detect, **asked)
    else:
        from gestured import library

        ask = partial(library.detect, models=models, **asked)
    columns = "file", "sequence", "label", "confidence", "start_s", "end_s", "hand_x", "hand_y"
    plain = "{end_s:.2f} s  {label} ({confidence:.2f})".format_map
    show = _printer(columns, plain, as_json, as_csv)
    _answer_all(files, lambda path: [event.model_dump() for event in ask(path)], show)


@commands.command()
def explain(
    file: Annotated[Path, typer.Argument(help="A video, or a zip or folder of frames.")],
    out: Annotated[Path, typer.Option(help="The video to write: .mp4, .mov or .mkv.")],
    model: Annotated[str | None, typer.Option(help="A model, NAME.VERSION or a run.")] = None,
    mirrored: options.Mirrored = False,
    rotate: options.Rotate = 0,
    crop: options.Crop = None,
    fps: Fps = None,
    threshold: options.Threshold = 0,
    labels: options.Labels = None,
    models: options.Models = None,
) -> None:
    """Write a video of what the model saw, and why each event did or did not fire."""
    from gestured import explain as explaining
    from gestured import library
    from gestured.recognition.decisions import Options
    from gestured.repository import is_run

    if out.suffix.lower() not in (".mp4", ".mov", ".mkv"):
        raise InvalidRequestError("--out must end in .mp4, .mov or .mkv.")
    if out.exists() and out.samefile(file):
        raise InvalidRequestError("--out is the file that is being explained. Choose another.")
    asked = Options.of(
        crop, mirrored=mirrored, rotate=rotate, threshold=threshold or None, labels=labels or ()
    )
    if model and is_run(model):
        from gestured_training.evaluate import open_model

        _, engine, card = open_model(model, None, None)
    else:
        engine, card = library.load_model(model, models)
    unfinished = out.absolute().with_name(f".{out.name}")
    try:
        with library.open_source(file, card, asked, fps) as clip:
            verdicts = explaining.explain(engine, card, clip, asked, unfinished)
        unfinished.replace(out)
    finally:
        unfinished.unlink(missing_ok=True)
    for verdict in verdicts:
        print(f"{verdict.time_s:8.2f} s  {verdict}")
    print(f"Wrote {out}")
