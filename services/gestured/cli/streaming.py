"""Commands that follow live video."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gestured.cli import options
from gestured.errors import InvalidRequestError, NotFoundError

if TYPE_CHECKING:
    from gestured.client import Client, Tls
    from gestured.v1.gestured_pb2 import RecognizeResponse

commands = typer.Typer()


def _tls(wanted: bool, *files: Path | None) -> Tls | None:
    from gestured.client import Tls

    pems = [file.read_bytes() if file else None for file in files]
    return Tls(*pems) if wanted or any(pems) else None


def _client(server: str, api_key: str | None, tls: bool, *files: Path | None) -> Client:
    from gestured.client import Client

    return Client(server.split(","), api_key, _tls(tls, *files))


def _show(message: RecognizeResponse, labels: list[str], as_json: bool) -> None:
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
    name: Annotated[str, typer.Option(help="The stream's name on the gateway.")] = "",
    realtime: options.Realtime = False,
    mirrored: options.Mirrored = False,
    rotate: options.Rotate = 0,
    crop: options.Crop = None,
    threshold: options.Threshold = 0,
    labels: options.Labels = None,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Print every step.")
    ] = False,
    hands: Annotated[bool, typer.Option("--hands", help="Print every step's hands.")] = False,
    as_json: options.Json = False,
    api_key: options.ApiKey = None,
    tls: options.Tls = False,
    authority: options.Authority = None,
    certificate: options.Certificate = None,
    key: options.Key = None,
) -> None:
    """Stream a file or a camera to a gateway, and print each gesture."""
    from gestured.client import sources
    from gestured.inputs.cameras import local_camera
    from gestured.recognition.decisions import Options

    asked = Options.of(
        crop, mirrored=mirrored, rotate=rotate, threshold=threshold or None, labels=labels or ()
    )
    if (device := local_camera(source)) is None and not Path(source).exists():
        raise NotFoundError(f"{source} does not exist.")
    with _client(server, api_key, tls, authority, key, certificate) as client:
        chosen = client.model(model, name)
        config = sources.configuration(chosen, asked)
        config.name, config.hands, config.replay = name, hands, device is None and not realtime
        config.probabilities = probabilities or not chosen.none_label
        if device is None:
            frames = sources.from_file(Path(source), chosen, config.crop, rotate)
        else:
            frames = sources.from_camera(device, chosen, config.crop, rotate)
        for message in client.recognize(sources.paced(frames) if realtime else frames, config):
            _show(message, list(chosen.labels), as_json)


@commands.command()
def watch(
    sources: Annotated[
        list[str],
        typer.Argument(
            envvar="GESTURED_SOURCES",
            help="RTSP or HTTP URLs, cameras (0, /dev/video0) or files. Name one as NAME=SOURCE.",
        ),
    ],
    server: Annotated[
        str | None,
        typer.Option(envvar="GESTURED_SERVER", help="HOST:PORT of gRPC; by default, no gateway."),
    ] = None,
    mqtt: Annotated[
        str | None,
        typer.Option(envvar="GESTURED_MQTT", help="mqtt[s]://USER:PASSWORD@HOST:PORT/PREFIX"),
    ] = None,
    webhook: Annotated[
        str | None, typer.Option(envvar="GESTURED_WEBHOOK", help="POST each event to this URL.")
    ] = None,
    model: options.Model = None,
    realtime: options.Realtime = False,
    mirrored: options.Mirrored = False,
    rotate: options.Rotate = 0,
    crop: options.Crop = None,
    threshold: options.Threshold = 0,
    labels: options.Labels = None,
    as_json: options.Json = False,
    models: options.Models = None,
    api_key: options.ApiKey = None,
    tls: options.Tls = False,
    authority: options.Authority = None,
    certificate: options.Certificate = None,
    key: options.Key = None,
) -> None:
    """Watch cameras unattended, and deliver each gesture. A file ends it; a camera never does."""
    from gestured.recognition.decisions import Options
    from gestured.watch import recognisers
    from gestured.watch.run import watch_and_exit
    from gestured.watch.sources import parse_sources

    asked = Options.of(
        crop, mirrored=mirrored, rotate=rotate, threshold=threshold or None, labels=labels or ()
    )
    cameras = parse_sources(sources, realtime)
    recogniser: recognisers.Recogniser
    if server:
        client = _client(server, api_key, tls, authority, key, certificate)
        recogniser = recognisers.Remote(client, model, asked)
    else:
        recogniser = recognisers.InProcess(model, models, asked)
    watch_and_exit(cameras, recogniser, as_json, webhook, mqtt)


@commands.command()
def measure(
    clip: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A typical clip.")],
    server: Annotated[str, typer.Option(help="HOST:PORT of gRPC.")] = "localhost:50051",
    model: options.Model = None,
    triton_metrics: Annotated[
        str | None, typer.Option(help="The URL of Triton's metrics, for each GPU's batch sizes.")
    ] = None,
    seconds: Annotated[float, typer.Option(min=1, max=60, help="Of each round.")] = 5,
    most_streams: Annotated[int, typer.Option(min=1, help="The most to open.")] = 1000,
    api_key: options.ApiKey = None,
    tls: options.Tls = False,
    authority: options.Authority = None,
    certificate: options.Certificate = None,
    key: options.Key = None,
) -> None:
    """Load your own deployment to its limit, and print what it holds and how to size it."""
    from gestured.client import Client, metadata_for
    from gestured.sizing import measure as measuring
    from gestured.sizing.fleet import Target

    secure = _tls(tls, authority, key, certificate)
    with Client(server, api_key, secure) as client:
        chosen = client.model(model)
    if chosen.ultrasound:
        raise InvalidRequestError(f"{chosen.name} takes ultrasound. This measures video.")
    target = Target(server, secure.credentials() if secure else None, metadata_for(api_key))
    for line in measuring.measure(target, chosen, clip, triton_metrics, seconds, most_streams):
        print(line, flush=True)
