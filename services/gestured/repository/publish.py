"""Putting a staged release into a repository that servers may be watching."""

import contextlib
import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from gestured.cards import Trial
from gestured.errors import GesturedError, InvalidRequestError
from gestured.reference import Reference
from gestured.repository import (
    CARD_FILE,
    CONFIG_FILE,
    LABELS_FILE,
    REFERENCE_FILE,
    Release,
    find_releases,
    is_on_trial,
    own_repository,
    parse_card,
    releases_among,
)
from gestured.repository.layout import write_card, write_configs


def _parts(repository: Path, release: Release) -> list[Path]:
    """In order of publication. A release exists from the moment that its head does."""
    return sorted(repository.glob(release.part("*")), key=lambda path: path.name == release.head)


@contextmanager
def staging(repository: Path) -> Iterator[Path]:
    """An empty folder beside the repository, held by one export at a time.

    It cannot be inside: Triton tries to load every folder there, even hidden ones.
    """
    repository.parent.mkdir(parents=True, exist_ok=True)
    stage = repository.with_name(f".{repository.name}.staging")
    lock = os.open(repository.parent, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(stage, ignore_errors=True)
        stage.mkdir()
        if repository.exists() and stage.stat().st_dev != repository.stat().st_dev:
            raise InvalidRequestError(
                f"{repository} is a mount point, so a release cannot be moved into it in one step. "
                "Mount the folder above it instead."
            )
        yield stage
    finally:
        shutil.rmtree(stage, ignore_errors=True)
        os.close(lock)


def releases_of(name: str, repository: Path) -> dict[Release, Path]:
    """Those that are served together with what is published here, newest first."""
    found = find_releases(repository) if repository.exists() else {}
    if repository == own_repository().resolve():  # it is served together with the shipped one
        found |= find_releases(None)
    return {release: found[release] for release in sorted(found)[::-1] if release.name == name}


def next_release(name: str, repository: Path) -> Release:
    return Release(name, 1 + max((r.version for r in releases_of(name, repository)), default=0))


def first_created(name: str, repository: Path) -> datetime | None:
    """A model's date goes from each of its releases to the next."""
    for release, folder in releases_of(name, repository).items():
        with contextlib.suppress(GesturedError, OSError):
            return parse_card((folder / release.head / CARD_FILE).read_bytes(), release).created
    return datetime.now(UTC)


def publish(stage: Path, repository: Path, release: Release) -> None:
    """Move the parts in and repoint the ensemble. Any failure takes them out again."""
    repository.mkdir(exist_ok=True)
    ensemble, staged = repository / release.name, stage / release.name
    names = [path.name for path in _parts(stage, release)]
    old = {
        name: (ensemble / name).read_bytes()
        for name in (LABELS_FILE, CONFIG_FILE)
        if (ensemble / name).exists()
    }
    if ensemble.exists() and f'"{release.name}.'.encode() not in old.get(CONFIG_FILE, b""):
        raise InvalidRequestError(f"{ensemble} is a model that gestured did not write.")
    for path in _parts(repository, release):  # left by an export that was killed half way
        shutil.rmtree(path)
    try:
        for name in names:
            (stage / name).rename(repository / name)
        if old and staged.exists():
            for name in old:
                (staged / name).replace(ensemble / name)
        elif staged.exists():
            staged.rename(ensemble)
        elif old and not is_on_trial(repository / release.head):
            ensemble.rename(staged)  # or it would go on answering from an earlier release
    except BaseException:
        for name, content in old.items() if ensemble.exists() else ():
            (ensemble / name).write_bytes(content)
        for name in [*([] if old else [release.name]), *reversed(names)]:
            if (repository / name).exists():
                (repository / name).rename(stage / f"{name}.withdrawn")
        raise


def republish(stage: Path, repository: Path, head: Path, trial: Trial | None = None) -> Release:
    """Publish the release whose head this is again, as the newest.

    No server is asked to unload anything, so no call fails.
    """
    (old,) = releases_among([head.name])
    new = next_release(old.name, repository)
    for path in _parts(head.parent, old):
        # A config that someone added names the old release, so Triton would refuse the copy.
        ignore = shutil.ignore_patterns("configs")
        shutil.copytree(path, stage / new.part(path.suffix[1:]), ignore=ignore)
    card = parse_card((head / CARD_FILE).read_bytes(), old)
    card = card.model_copy(update=new._asdict() | {"trial": trial})
    write_card(stage, card)
    write_configs(stage, card, Reference.model_validate_json((head / REFERENCE_FILE).read_bytes()))
    publish(stage, repository, new)
    return new
