"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Json = Annotated[bool, Option("--json", help="Print JSON.")]
Model = Annotated[str | None, Option(help="The model's name; by default usually hands.")]
Mirrored = Annotated[bool, Option("--mirrored", help="The picture is a mirror image.")]
Models = Annotated[
    Path | None,
    Option(
        envvar="GESTURED_MODELS", help="A model repository; by default the shipped and your own."
    ),
]
Target = Annotated[
    Path | None,
    Option(
        "--to",
        envvar="GESTURED_MODELS",
        help="The repository; by default the one that `serve` watches.",
    ),
]
ApiKey = Annotated[str | None, Option(envvar="GESTURED_API_KEY", help="The server's key.")]
Authority = Annotated[
    Path | None, Option("--tls-ca", exists=True, help="Trust this PEM authority.")
]
Settings = Annotated[
    list[str] | None, Option("--set", help="Change the recipe, as in optimiser.epochs=20.")
]
