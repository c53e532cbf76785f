"""Promoting and rolling back. Each publishes an earlier release again, and is harmless to repeat.

Both return what they did, in words.
"""

import contextlib
import json
from pathlib import Path
from typing import NamedTuple

from gestured.cards import Trial
from gestured.errors import InvalidRequestError, NotFoundError
from gestured.repository import CARD_FILE, WEIGHTS_FILE, is_on_trial, parse_card, releases_among
from gestured.repository.publish import releases_of, republish, staging


class Published(NamedTuple):
    version: int
    head: Path
    origin: int
    """The version that it was first exported as."""
    on_trial: bool


def _origin(head: Path, version: int) -> int:
    """A copy's weights still carry the card that they were exported with, in their header."""
    path = head / WEIGHTS_FILE
    with contextlib.suppress(OSError, ValueError, KeyError), path.open("rb") as file:
        header = file.read(min(2**27, int.from_bytes(file.read(8), "little")))
        return int(json.loads(json.loads(header)["__metadata__"]["card"])["version"])
    return version


def history(name: str, repository: Path) -> list[Published]:
    """Newest first."""
    heads = {r.version: folder / r.head for r, folder in releases_of(name, repository).items()}
    return [Published(n, head, _origin(head, n), is_on_trial(head)) for n, head in heads.items()]


def trial_of(share: float, since: int) -> Trial | None:
    if not 0 < share <= 100:
        raise InvalidRequestError("--share is a percentage: above 0, and at most 100.")
    return Trial(share=share, since=since) if share < 100 else None


def _existing(name: str, repository: Path) -> list[Published]:
    if releases := history(name, repository):
        return releases
    raise NotFoundError(f"{repository} has no model {name}.")


def promote(name: str, repository: Path, share: float = 100) -> str:
    """Give the release that is on trial every caller, or another share of them."""
    repository = repository.resolve()
    with staging(repository) as stage:
        newest = _existing(name, repository)[0]
        trial = trial_of(share, newest.origin)
        if not newest.on_trial:
            return f"{name} has no trial: version {newest.version} answers everyone."
        (release,) = releases_among([newest.head.name])
        if parse_card((newest.head / CARD_FILE).read_bytes(), release).trial == trial:
            return f"{name} version {newest.version} already answers {share:g}% of callers."
        new = republish(stage, repository, newest.head, trial)
    return (
        f"Published {name} version {newest.version} again, as version {new.version}, "
        f"for {share:g}% of callers."
    )


def rollback(name: str, repository: Path, version: int | None = None) -> str:
    """Go back to `version`, or else undo the latest export."""
    repository = repository.resolve()
    with staging(repository) as stage:
        newest, *earlier = releases = _existing(name, repository)
        if version:
            chosen = [release for release in releases if release.version == version]
        elif any(release.origin > newest.origin for release in earlier):
            return (
                f"{name} has been rolled back already: version {newest.version} is a copy of "
                f"{newest.origin}. To choose another, give --version."
            )
        else:
            chosen = [r for r in earlier if r.origin != newest.origin and not r.on_trial]
        if not chosen:
            have = ", ".join(str(release.version) for release in releases)
            raise NotFoundError(f"{name} has no such earlier release. Its versions: {have}.")
        if chosen[0].origin == newest.origin and not newest.on_trial:
            return f"{name} already answers as version {version} does."
        new = republish(stage, repository, chosen[0].head)
    return f"Published {name} version {chosen[0].version} again, as version {new.version}."
