"""Which release answers for a name."""

import logging
import time
from pathlib import Path

from gestured.cards import Card
from gestured.engines import Engine
from gestured.errors import GesturedError, InvalidRequestError, NotFoundError, UnavailableError
from gestured.repository import Release

DEFAULT_MODEL, FALLBACK_MODEL = "hands", "cabin"
"""The second needs no tracker."""
log = logging.getLogger(__name__)


def open_engine(triton: str | None, repository: Path | None, only: str | None = None) -> Engine:
    # Each engine's library takes a while to import, and a process needs only one.
    if triton:
        from gestured.engines.triton import TritonEngine

        return TritonEngine(triton)
    from gestured.engines.embedded import EmbeddedEngine

    return EmbeddedEngine(repository, only)


class Catalog:
    """The engine's releases as last seen. `refresh` blocks; the rest does not."""

    def __init__(
        self, engine: Engine, default: str | None = None, promote_after_s: float = 0
    ) -> None:
        self.engine, self._default = engine, default
        self._releases: dict[Release, Card | str] = {}
        self._promote_after_s = promote_after_s
        self._ready_at: dict[Release, float] = {}
        self.fault: str | None = "The engine has not been reached yet."

    def refresh(self) -> None:
        try:
            releases = self.engine.survey()
        except GesturedError as error:
            if self.fault != error.detail:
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
        self._releases, self.fault = {release: releases[release] for release in order}, None

    def cards(self) -> list[Card]:
        """Each model's serving release."""
        newest: dict[str, Card] = {}
        for entry in self._releases.values():
            if isinstance(entry, Card):
                newest.setdefault(entry.name, entry)
        return [newest[name] for name in sorted(newest)]

    @property
    def default(self) -> str:
        names = {release.name for release in self._releases}
        if self._default or len(names) == 1:
            return self._default or names.pop()
        served = any(card.name == DEFAULT_MODEL for card in self.cards())
        return FALLBACK_MODEL if FALLBACK_MODEL in names and not served else DEFAULT_MODEL

    def find(self, name: str | None = None, version: int | None = None) -> Card:
        if self.fault or not self._releases:
            raise UnavailableError(self.fault or "No model is loaded.", "engine_unavailable")
        wanted = name or self.default
        matches = [
            entry
            for release, entry in self._releases.items()
            if release.name == wanted and version in (None, release.version)
        ]
        if card := next((entry for entry in matches if isinstance(entry, Card)), None):
            return card
        if matches:
            raise UnavailableError(f"{wanted} cannot be served: {matches[0]}.", "model_unavailable")
        known = ", ".join(f"{card.name} (version {card.version})" for card in self.cards())
        if not name and not self._default and version is None:
            raise InvalidRequestError(f"Name a model. There are: {known}.", "model_required")
        which = f"{wanted} version {version}" if version else wanted
        raise NotFoundError(f"There is no model {which}. There are: {known}.", "unknown_model")
