"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Json = Annotated[bool, Option("--json", help="Print JSON.")]
Model = Annotated[str | None, Option(help="The model's name; by default usually hands.")]
Mirrored = Annotated[bool, Option("--mirrored", help="The picture is a mirror image.")]
Rotate = Annotated[
    int, Option(help="Degrees clockwise that turn the picture upright: 0, 90, 180 or 270.")
]
Crop = Annotated[
    tuple[float, float, float, float] | None,
    Option(help="Left, top, width and height, as fractions of the upright picture."),
]
Threshold = Annotated[float, Option(min=0, max=1, help="By default the model's.")]
Labels = Annotated[list[str] | None, Option("--label", help="Report only this; repeatable.")]
Realtime = Annotated[bool, Option("--realtime", help="Play a file as a live camera would.")]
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
Tls = Annotated[bool, Option("--tls", help="Implied by the other TLS options.")]
Certificate = Annotated[
    Path | None, Option("--tls-cert", exists=True, help="Your PEM certificate.")
]
Key = Annotated[Path | None, Option("--tls-key", exists=True, help="Its key.")]
Settings = Annotated[
    list[str] | None, Option("--set", help="Change the recipe, as in optimiser.epochs=20.")
]
RecipeName = Annotated[str, Argument(help="A built-in recipe's name, or a YAML file.")]
Cores = Annotated[int | None, Option(min=1, help="Cores to use; by default all.")]
DATA_HELP = "A folder per class, a label sheet, a zip of either, or a public data set's folder."
