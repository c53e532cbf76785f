"""Commands that ask for gestures."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gestured.cli import options
from gestured.errors import GesturedError, InvalidRequestError, NotFoundError, UnavailableError

if TYPE_CHECKING:
    from gestured.answers import Classification
    from gestured.v1.gestured_pb2 import RecognizeResponse

commands = typer.Typer()
Classifier = Callable[[Path], "Classification"]


def _in_process(model: str | None, models: Path | None, mirrored: bool) -> Classifier:
    import time

    from gestured.answers import Classification
    from gestured.engines.catalog import DEFAULT_MODEL, Catalog, open_engine
    from gestured.inputs.clips import open_clip
    from gestured.inputs.pictures import View
    from gestured.recognition import clips, jobs

    catalog = Catalog(open_engine(None, models, model or DEFAULT_MODEL))
    catalog.refresh()
    card = catalog.find(model)

    def classify(path: Path) -> Classification:
        started = time.perf_counter()
        with open_clip(path, card.input, View(mirrored)) as clip:
            probabilities = jobs.run(catalog.engine, clips.classify(card, clip))
        return Classification.of(card, probabilities, {"total": time.perf_counter() - started})

    return classify


def _remote(
    server: str, model: str | None, mirrored: bool, api_key: str | None, authority: Path | None
) -> Classifier:
    import ssl

    import httpx

    from gestured.answers import Classification

    base = server if "://" in server else f"http://{server}"
    client = httpx.Client(
        base_url=base,
        headers={"Authorization": f"Bearer {api_key}"} if api_key else {},
        params={"mirrored": mirrored, **({"model": model} if model else {})},
        verify=base.startswith("https") and ssl.create_default_context(cafile=authority),
        timeout=httpx.Timeout(600, connect=10),
    )

    def classify(path: Path) -> Classification:
        try:
            with path.open("rb") as file:
                response = client.post("/v1/classify", content=file)
            if response.headers.get("content-type") == "application/problem+json":
                raise GesturedError(response.json()["detail"], response.json()["code"])
            return Classification.model_validate(response.raise_for_status().json())
        except httpx.HTTPError as error:
            raise UnavailableError(f"{base} did not answer: {error}") from error

    return classify


@commands.command()
def classify(
    files: Annotated[list[Path], typer.Argument(help="Videos, or zips or folders of frames.")],
    model: options.Model = None,
    server: Annotated[
        str | None, typer.Option(help="A gateway's URL; by default, in this process.")
    ] = None,
    mirrored: options.Mirrored = False,
    as_json: options.Json = False,
    models: options.Models = None,
    api_key: options.ApiKey = None,
    authority: options.Authority = None,
) -> None:
    """Name the gesture in each clip, one a line."""
    ask = (
        _remote(server, model, mirrored, api_key, authority)
        if server
        else _in_process(model, models, mirrored)
    )
    failed = False
    for path in files:
        try:
            answer = ask(path)
        except (GesturedError, OSError) as error:
            print(f"gestured: {path}: {getattr(error, 'strerror', error)}", file=sys.stderr)
            failed = True
            continue
        plain = f"{path}: {answer.label} ({answer.confidence:.2f})"
        print(
            json.dumps({"file": str(path), **answer.model_dump()}) if as_json else plain, flush=True
        )
    raise typer.Exit(failed)


def _show(message: "RecognizeResponse", labels: list[str], as_json: bool) -> None:
    event, kind = message.event, message.WhichOneof("kind")
    if kind == "event" and not event.replayed:
        numbers = {
            name: round(getattr(event, name), 4) for name in ("confidence", "start_s", "end_s")
        }
        plain = f"{event.end_s:8.2f} s  {event.label} ({event.confidence:.2f})"
        fields = {"sequence": event.sequence, "label": event.label, **numbers}
        if event.HasField("hand"):
            fields["hand"] = {"x": round(event.hand.x, 4), "y": round(event.hand.y, 4)}
            plain += f" at {event.hand.x:.2f}, {event.hand.y:.2f}"
        line = json.dumps(fields) if as_json else plain
    elif kind == "hands":
        time_s = message.hands.time_s
        hands = [
            {"id": hand.id, "points": [[round(p.x, 4), round(p.y, 4)] for p in hand.points]}
            for hand in message.hands.hands
        ]
        plain = f"{time_s:8.2f} s    hands: {len(hands)}"
        line = json.dumps({"time_s": time_s, "hands": hands}) if as_json else plain
    elif kind == "probabilities":
        step = message.probabilities
        values = {label: round(value, 6) for label, value in zip(labels, step.values, strict=True)}
        top = max(values, key=values.__getitem__)
        plain = f"{step.time_s:8.2f} s    {top} {values[top]:.2f}"
        line = json.dumps({"time_s": step.time_s, "probabilities": values}) if as_json else plain
    else:
        if kind in ("event", "skipped", "gap", "picture"):
            remark = "too old to act on" if kind == "event" else kind
            print(
                f"gestured: {remark}: {' '.join(str(getattr(message, kind)).split())}",
                file=sys.stderr,
            )
        return
    print(line, flush=True)


@commands.command()
def stream(
    source: Annotated[str, typer.Argument(help="A file, or a camera: 0, or /dev/video0.")],
    server: Annotated[
        str, typer.Option(help="HOST:PORT of gRPC; several, with commas.")
    ] = "localhost:50051",
    model: options.Model = None,
    realtime: Annotated[
        bool, typer.Option("--realtime", help="Send a file as a live camera would.")
    ] = False,
    mirrored: options.Mirrored = False,
    threshold: Annotated[float, typer.Option(min=0, max=1, help="By default the model's.")] = 0,
    label: Annotated[
        list[str] | None, typer.Option(help="Report only this gesture; repeatable.")
    ] = None,
    crop: Annotated[
        tuple[float, float, float, float] | None,
        typer.Option(help="Left, top, width, height; 0 to 1."),
    ] = None,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Print every step.")
    ] = False,
    hands: Annotated[bool, typer.Option("--hands", help="Print every step's hands.")] = False,
    as_json: options.Json = False,
    api_key: options.ApiKey = None,
    tls: Annotated[bool, typer.Option("--tls", help="Implied by the other TLS options.")] = False,
    authority: options.Authority = None,
    tls_cert: Annotated[
        Path | None, typer.Option(exists=True, help="Your PEM certificate.")
    ] = None,
    tls_key: Annotated[Path | None, typer.Option(exists=True, help="Its key.")] = None,
) -> None:
    """Stream a file or a camera to a gateway, and print each gesture."""
    from gestured.client import Client, Tls, pb, sources

    path = Path(source)
    is_camera = path.is_char_device() or (source.isdecimal() and not path.exists())
    if not is_camera and not path.exists():
        raise NotFoundError(f"{source} does not exist.")
    if crop and min(crop[2:]) < 0.1:
        raise InvalidRequestError("A crop's width and height are at least 0.1.")
    pems = [file.read_bytes() if file else None for file in (authority, tls_key, tls_cert)]
    with Client(server.split(","), api_key, Tls(*pems) if tls or any(pems) else None) as client:
        listing = client.models()
        offered = {offer.name: offer for offer in listing.models}
        if (chosen := offered.get(name := model or listing.default_model)) is None:
            raise NotFoundError(f"There is no model {name}. There are: {', '.join(offered)}.")
        config = pb.Configuration(
            model=chosen.name,
            version=chosen.version,
            encoding=sources.encoding_for(chosen),
            mirrored=mirrored,
            crop=crop and pb.Crop(left=crop[0], top=crop[1], width=crop[2], height=crop[3]),
            threshold=threshold,
            labels=label,
            probabilities=probabilities or not chosen.none_label,
            hands=hands,
            replay=not (is_camera or realtime),
        )
        if is_camera:
            frames = sources.from_camera(
                int(source) if source.isdecimal() else source, chosen, config.crop
            )
        else:
            frames = sources.from_file(path, chosen, config.crop)
        for message in client.recognize(sources.paced(frames) if realtime else frames, config):
            _show(message, list(chosen.labels), as_json)
