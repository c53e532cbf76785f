"""Who is calling. A principal owns streams and has limits."""

import hashlib
import logging
from urllib.parse import urlsplit

from gestured.errors import ForbiddenError, InvalidRequestError, UnauthenticatedError
from gestured.settings import Settings, is_loopback, split_list

ANYONE = "anonymous"
log = logging.getLogger(__name__)


def _digest(key: str) -> bytes:
    """Keys are looked up by hash, so that timing says nothing about them."""
    return hashlib.sha256(key.encode(errors="replace")).digest()


class Access:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._open = settings, not settings.authenticates
        digests = map(_digest, split_list(settings.api_keys))
        self._fixed = {digest: f"key:{digest.hex()[:12]}" for digest in digests}
        self.origins = [
            origin.rstrip("/").lower() for origin in split_list(settings.allowed_origins)
        ]
        self._fault: str | None = None
        self._use(self._read_file())

    def _use(self, keys: dict[bytes, str]) -> None:
        self._keys = self._fixed | keys
        self._names = set(self._keys.values())

    def _read_file(self) -> dict[bytes, str]:
        if (path := self._settings.api_keys_file) is None:
            return {}
        try:
            lines = path.read_text(encoding="utf-8-sig").splitlines()
        except (OSError, UnicodeDecodeError) as error:
            raise InvalidRequestError(f"{path} cannot be read ({type(error).__name__}).") from error
        keys: dict[bytes, str] = {}
        for number, words in enumerate(map(str.split, lines), 1):
            if words and not words[0].startswith("#"):
                name = f"key:{words[0]}"
                if len(words) != 2 or keys.setdefault(_digest(words[1]), name) != name:
                    raise InvalidRequestError(
                        f"{path}, line {number}: write NAME KEY, each key once."
                    )
        return keys

    def reload(self) -> None:
        """Read the keys file again. If it is unreadable, the keys stay as they were."""
        try:
            self._use(self._read_file())
            self._fault = None
        except InvalidRequestError as error:
            if self._fault != error.detail:
                log.error("The keys stay as they were: %s", error.detail)
            self._fault = error.detail

    def identify(self, authorization: str | None, subject: str | None = None) -> str:
        """`subject` is that of a client certificate which TLS has verified."""
        if subject:
            return f"cert:{subject}"
        if self._open:
            return ANYONE
        scheme, _, key = (authorization or "").partition(" ")
        if scheme.lower() == "bearer" and (name := self._keys.get(_digest(key.strip()))):
            return name
        raise UnauthenticatedError("Send a valid API key as 'Authorization: Bearer KEY'.")

    def is_revoked(self, principal: str) -> bool:
        return principal.startswith("key:") and principal not in self._names

    def check_browser(self, host: str, origin: str | None) -> None:
        """Keep other sites' pages from using a service that trusts whoever can reach it."""
        if origin is not None and origin.lower() in self.origins:
            return
        if origin is not None and origin.partition("://")[2].lower() != host.lower():
            raise ForbiddenError(
                "Pages from other sites may not call this service.", "cross_origin"
            )
        # A site can point its own name at 127.0.0.1, and then it is the same origin.
        if self._open and not self._settings.allow_unauthenticated:
            try:
                name = urlsplit(f"//{host}").hostname or "localhost"
            except ValueError:
                name = host
            if not is_loopback(name):
                raise ForbiddenError(
                    "Without keys, call this service as localhost.", "unknown_host"
                )
