"""Putting a staged release into a repository that servers may be watching."""

import contextlib
import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from gestured.errors import GesturedError, InvalidRequestError, NotFoundError
from gestured.reference import Reference
from gestured.repository import (
    CARD_FILE,
    CONFIG_FILE,
    LABELS_FILE,
    REFERENCE_FILE,
    Release,
    find_releases,
    own_repository,
    parse_card,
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


def next_release(name: str, repository: Path) -> Release:
    taken = list(find_releases(repository)) if repository.exists() else []
    if repository == own_repository().resolve():  # it is served together with the shipped one
        taken += find_releases(None)
    return Release(name, 1 + max((r.version for r in taken if r.name == name), default=0))


def first_created(name: str, repository: Path) -> datetime | None:
    """A model's date goes from each of its releases to the next."""
    for release in find_releases(repository) if repository.exists() else ():
        if release.name == name:
            with contextlib.suppress(GesturedError, OSError):
                text = (repository / release.head / CARD_FILE).read_bytes()
                return parse_card(text, release).created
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
        elif old:  # it would go on answering from an earlier release
            ensemble.rename(staged)
    except BaseException:
        for name, content in old.items() if ensemble.exists() else ():
            (ensemble / name).write_bytes(content)
        for name in [*([] if old else [release.name]), *reversed(names)]:
            if (repository / name).exists():
                (repository / name).rename(stage / f"{name}.withdrawn")
        raise


def republish(name: str, repository: Path, version: int | None = None) -> tuple[Release, Release]:
    """Publish an older release again as the newest; by default the one before the newest.

    Returns the old release and the new. No server is asked to unload anything, so no call fails.
    """
    repository = repository.resolve()
    known = find_releases(None if repository == own_repository().resolve() else repository)
    releases = [release for release in known if release.name == name]
    chosen = [r for r in releases if r.version == version] if version else releases[1:]
    if not chosen:
        have = ", ".join(str(release.version) for release in releases) or "none"
        raise NotFoundError(f"{name} has no such earlier release. Its versions: {have}.")
    old, source = chosen[0], known[chosen[0]]
    with staging(repository) as stage:
        new = next_release(name, repository)
        for path in _parts(source, old):
            shutil.copytree(path, stage / new.part(path.suffix[1:]))
        head = stage / new.head
        card = parse_card((head / CARD_FILE).read_bytes(), old).model_copy(update=new._asdict())
        write_card(stage, card)
        write_configs(
            stage, card, Reference.model_validate_json((head / REFERENCE_FILE).read_bytes())
        )
        publish(stage, repository, new)
    return old, new
