"""A run's folder."""

from itertools import count
from pathlib import Path

from gestured.console import console
from gestured.errors import InvalidRequestError
from gestured.repository import CARD_FILE, WEIGHTS_FILE
from gestured_training.checkpoints import RECIPE_FILE, VALIDATION_INPUTS, VALIDATION_WINDOWS
from gestured_training.examples import EXAMPLES_FILE

PLAN_FILE, RESUME_FILE, EVALUATION = "plan.sha256", "resume.ckpt", "evaluation"
_OWN = (
    *(WEIGHTS_FILE, RESUME_FILE, RECIPE_FILE, EXAMPLES_FILE),
    *(VALIDATION_WINDOWS, VALIDATION_INPUTS, EVALUATION, PLAN_FILE),
)


def make_room(run: Path) -> None:
    """Move any earlier run in this folder aside, so that nothing is overwritten."""
    if (run / CARD_FILE).exists():
        raise InvalidRequestError(f"{run} is a release, which never changes. Choose another --out.")
    run.mkdir(parents=True, exist_ok=True)
    if not any((run / name).exists() for name in (WEIGHTS_FILE, RESUME_FILE)):
        return
    aside = next(path for n in count(1) if not (path := run / "earlier" / str(n)).exists())
    aside.mkdir(parents=True)
    for name in _OWN:
        if (run / name).exists():
            (run / name).rename(aside / name)
    console.print(f"Moved the earlier run to {aside}.")


def claim(run: Path, plan: str) -> None:
    """Keep what is there to resume from, if it was started with the same plan."""
    file = run / PLAN_FILE
    if not file.exists() or file.read_text() != plan:
        make_room(run)
        file.write_text(plan)
