"""Commands for whoever runs the service."""

import inspect
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import ValidationError

from gestured.cli import options
from gestured.errors import InvalidRequestError, UnavailableError, explain
from gestured.settings import Settings

commands = typer.Typer()


def serve(**flags: Any) -> None:
    """Run the service. Every flag is also a variable: --http-port is GESTURED_HTTP_PORT."""
    try:
        settings = Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        raise InvalidRequestError(explain(error.errors()).removeprefix("Value error, ")) from error
    if settings.process_count > 1:
        from gestured.gateway import processes

        processes.supervise(settings)
    else:
        from gestured.gateway import server

        server.serve(settings)


def _flag(name: str) -> inspect.Parameter:
    field = Settings.model_fields[name]
    option = typer.Option(
        f"--{name.replace('_', '-')}",
        help=field.description,
        show_default=str(field.default) if field.default else False,
    )
    kind: Any = field.annotation if field.annotation in (bool, int, float) else str
    annotation = Annotated[kind | None, option]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


serve.__signature__ = inspect.Signature(list(map(_flag, Settings.model_fields)))  # type: ignore[attr-defined]
commands.command()(serve)


@commands.command()
def verify(
    triton: Annotated[
        str, typer.Option(envvar="GESTURED_TRITON", help="HOST:PORT of its gRPC service.")
    ],
    gpu: Annotated[bool, typer.Option("--gpu", help="Fail if any stage runs on a CPU.")] = False,
) -> None:
    """Check a Triton's releases against the outputs saved at export, and list their instances."""
    from gestured.engines.verify import verify_releases

    faults = checked = 0
    for release, fault, instances in verify_releases(triton, gpu):
        print(f"{release.name} version {release.version}: {f'FAILED, {fault}' if fault else 'ok'}")
        print("".join(f"  {line}\n" for line in instances), end="")
        faults, checked = faults + bool(fault), checked + 1
    if faults or not checked:
        raise UnavailableError(
            f"{faults} of {checked} releases failed." if faults else "Triton has no release."
        )


@commands.command()
def tracker(
    source: Annotated[
        Path | None,
        typer.Option("--from", help="A folder with MediaPipe's wheel or its two .tflite files."),
    ] = None,
    triton_repository: Annotated[
        Path | None, typer.Option(help="Also write it here, as a second repository for Triton.")
    ] = None,
) -> None:
    """Get the hand tracker's weights, if the installation could not."""
    from gestured.repository.layout import write_tracker
    from gestured.tracking import weights

    if source or not weights.find_folder():
        weights.install(weights.own_folder(), source)
    if triton_repository:
        write_tracker(triton_repository)
    print(f"The hand tracker is in {triton_repository or weights.find_folder()}.")


@commands.command()
def upgrade(to: options.Target = None) -> None:
    """Give stored releases today's Triton configs. Their graphs and cards stay as they are."""
    from gestured.repository import find_releases, own_repository
    from gestured.repository.layout import upgrade_configs

    repository = to or own_repository()
    for release in find_releases(repository):
        try:
            outcome = "upgraded" if upgrade_configs(repository, release) else "up to date"
        except (UnavailableError, FileNotFoundError) as error:
            outcome = f"passed over: {error}"
        print(f"{release.name} version {release.version}: {outcome}")


@commands.command()
def ready() -> None:
    """Succeed if the gateway that the GESTURED_* variables describe is ready on this machine."""
    import httpx

    settings = Settings()
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    scheme = "https" if settings.tls_cert else "http"
    url = httpx.URL(scheme=scheme, host=host, port=settings.http_port, path="/readyz")
    try:
        # The certificate is for a public name, and nothing secret is sent.
        answer = httpx.get(url, verify=False, trust_env=False, timeout=2)
    except httpx.HTTPError as error:
        raise UnavailableError(f"{url} does not answer: {error}") from error
    if not answer.is_success:
        raise UnavailableError(f"The gateway is not ready: {answer.text}")


@commands.command()
def promote(
    name: str,
    share: Annotated[float, typer.Option(help="Per cent. Below 100, the trial goes on.")] = 100,
    to: options.Target = None,
) -> None:
    """End a trial, and give its release every caller."""
    from gestured.repository import own_repository, rollout

    print(rollout.promote(name, to or own_repository(), share))


@commands.command()
def rollback(
    name: str,
    version: Annotated[
        int | None, typer.Option(help="By default the one that served before the latest export.")
    ] = None,
    to: options.Target = None,
) -> None:
    """End a trial or undo an export, by publishing an earlier release again."""
    from gestured.repository import own_repository, rollout

    print(rollout.rollback(name, to or own_repository(), version))
