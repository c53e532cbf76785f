"""The `gestured` command. Each command imports what it needs when it runs, so start-up is quick."""

import os
import sys

import typer

from gestured.errors import GesturedError

TRAINING_PACKAGES = {
    "torch",
    "lightning",
    "pytorch_optimizer",
    "rapidfuzz",
    "safetensors",
    "yaml",
    "onnx",
    "onnx_ir",
    "matplotlib",
    "scipy",
}


def build() -> typer.Typer:
    from gestured.cli import clips, operating, scoring, streaming, training

    app = typer.Typer(
        help="Recognise dynamic hand gestures in clips and live streams.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for module in (operating, clips, streaming, training, scoring):
        app.add_typer(module.commands)
    return app


def main() -> None:
    # NumPy's BLAS threads spin while they wait, and nothing here gives them large work.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # So do PyTorch's, and then they crawl beside any other work.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    try:
        build()(prog_name="gestured")
    except GesturedError as error:
        sys.exit(f"gestured: {error.detail}")
    except BrokenPipeError:
        sys.exit(1)
    except OSError as error:
        sys.exit(f"gestured: {error}")
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in TRAINING_PACKAGES:
            raise
        sys.exit(f"gestured: this command needs the 'train' extra ({error.name} is not installed).")
