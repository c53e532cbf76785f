"""Which release answers for a name."""

import hashlib
import logging
import random
import time
from pathlib import Path

from gestured.cards import Card
from gestured.engines import Engine
from gestured.errors import GesturedError, InvalidRequestError, NotFoundError, UnavailableError
from gestured.repository import Release

DEFAULT_MODEL, FALLBACK_MODEL = "hands", "cabin"
"""The second needs no tracker."""
NOT_REACHED = "The engine has not been reached yet."
log = logging.getLogger(__name__)


def open_engine(triton: str | None, repository: Path | None, only: str | None = None) -> Engine:
    # Each engine's library takes a while to import, and a process needs only one.
    if triton:
        from gestured.engines.triton import TritonEngine

        return TritonEngine(triton)
    from gestured.engines.embedded import EmbeddedEngine

    return EmbeddedEngine(repository, only)


def _is_in_trial(card: Card, stream_name: str | None) -> bool:
    """A name always gets the same answer, from any gateway, and stays in as the share grows."""
    assert card.trial
    if not stream_name:
        return 100 * random.random() < card.trial.share
    key = f"{card.name}.{card.trial.since}.{stream_name}".encode(errors="replace")
    return 100 * int.from_bytes(hashlib.sha256(key).digest()[:8]) / 2**64 < card.trial.share


class Catalog:
    """The engine's releases as last seen. `refresh` blocks; the rest does not."""

    def __init__(
        self, engine: Engine, default: str | None = None, promote_after_s: float = 0
    ) -> None:
        self.engine, self._default = engine, default
        self._releases: dict[Release, Card | str] = {}
        self._promote_after_s = promote_after_s
        self._first: str | None = None
        """The model that was once the only one."""
        self._ready_at: dict[Release, float] = {}
        self.fault: str | None = NOT_REACHED

    def refresh(self) -> None:
        try:
            releases = self.engine.list_releases()
        except GesturedError as error:
            if self.fault in (None, NOT_REACHED):
                log.error("The engine is unavailable: %s", error.detail)
            self.fault = error.detail
            return
        for release, entry in releases.items():
            if isinstance(entry, str) and self._releases.get(release) != entry:
                log.warning("%s version %d is not served: %s", *release, entry)
        now = time.monotonic()
        ready_at = now + self._promote_after_s if self._ready_at else now
        self._ready_at = {
            release: self._ready_at.get(release, ready_at)
            for release, entry in releases.items()
            if isinstance(entry, Card)
        }
        # Newest first, but one that is waiting to be promoted comes after all that are not.
        order = sorted(releases, key=lambda r: (self._ready_at.get(r, now) <= now, r), reverse=True)
        lacked = self.lacks_default
        self._releases, self.fault = {release: releases[release] for release in order}, None
        if self.lacks_default and not lacked:
            log.error("There is no model %s, which --default-model names.", self._default)
        if len(names := {release.name for release in releases}) == 1:
            self._first = names.pop()

    def serves(self, release: Release) -> bool:
        return isinstance(self._releases.get(release), Card)

    def has_lost(self, release: Release) -> bool:
        return self.fault is None and release not in self._releases

    @property
    def lacks_default(self) -> bool:
        """Whether the model that the operator named does not exist, though others do."""
        names = {release.name for release in self._releases}
        return bool(self._default and names and self._default not in names)

    def _sound(self, name: str) -> list[Card]:
        entries = (entry for release, entry in self._releases.items() if release.name == name)
        return [entry for entry in entries if isinstance(entry, Card)]

    def _serving(self, name: str) -> Card | None:
        """The newest release that is not on trial, if there is one."""
        return min(self._sound(name), key=lambda card: card.trial is not None, default=None)

    def cards(self) -> list[Card]:
        """Each model's serving release."""
        names = sorted({release.name for release in self._releases})
        return list(filter(None, map(self._serving, names)))

    def trial_of(self, serving: Card) -> Card | None:
        """The release that is on trial beside this one."""
        newest = next(iter(self._sound(serving.name)), serving)
        return newest if newest.trial and newest.version != serving.version else None

    def choose(self, name: str | None, version: int | None, stream_name: str | None = None) -> Card:
        """As `find`, but a release on trial gets its share of those who name no version."""
        card = self.find(name, version)
        trial = None if version else self.trial_of(card)
        return trial if trial and _is_in_trial(trial, stream_name) else card

    @property
    def default(self) -> str:
        names = {release.name for release in self._releases}
        if self._default:
            return self._default
        if self._first in names and self._first != FALLBACK_MODEL:
            return self._first
        cards = self.cards()
        if FALLBACK_MODEL in names and all(card.name != DEFAULT_MODEL for card in cards):
            return FALLBACK_MODEL
        if DEFAULT_MODEL in names or not cards:
            return DEFAULT_MODEL
        # Cards from before there were dates are the oldest, but of those none can be chosen.
        ages = sorted(
            (card.created.timestamp() if card.created else 0, card.name) for card in cards
        )
        return DEFAULT_MODEL if ages[1:] and ages[0][0] == ages[1][0] else ages[0][1]

    def find(self, name: str | None = None, version: int | None = None) -> Card:
        if self.fault or not self._releases:
            raise UnavailableError(self.fault or "No model is loaded.", "engine_unavailable")
        wanted = name or self.default
        matches = [
            entry
            for release, entry in self._releases.items()
            if release.name == wanted and version in (None, release.version)
        ]
        card = next(iter(matches), None) if version else self._serving(wanted)
        if isinstance(card, Card):
            return card
        if matches:
            raise UnavailableError(f"{wanted} cannot be served: {matches[0]}.", "model_unavailable")
        known = ", ".join(f"{card.name} (version {card.version})" for card in self.cards())
        if not name and self.lacks_default:
            detail = f"The default model, {wanted}, is missing. There are: {known}."
            raise UnavailableError(detail, "model_unavailable")
        if not name and not self._default and version is None:
            raise InvalidRequestError(f"Name a model. There are: {known}.", "model_required")
        which = f"{wanted} version {version}" if version else wanted
        raise NotFoundError(f"There is no model {which}. There are: {known}.", "unknown_model")
