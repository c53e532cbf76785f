"""What may be said of a URL. Cameras take secrets in every part of one but the host."""

import re

_PLAIN_SEGMENT = re.compile(r"[\w.-]{1,15}|[A-Za-z_.-]{1,32}\d{0,4}")
"""A longer mixture of letters and digits may be a token."""
_SECRET_FOLLOWS = re.compile("user|pass|pwd|token|key|auth|secret", re.IGNORECASE)


def _host_and_path(url: str) -> list[str]:
    """Nothing, if an unescaped password leaves it unclear which `@` comes before the host."""
    authority, *_ = re.split("[/?#]", rest := url.partition("://")[2])
    if "@" in (tail := rest[len(authority) :]):
        return []
    return re.split("[?#&;]", authority.rpartition("@")[2] + tail)[0].split("/")


def host_of(url: str) -> str:
    return next(iter(_host_and_path(url)), "its address")


def name_for(url: str) -> str:
    """The host, and the path for as long as it looks harmless."""
    host, *segments = _host_and_path(url) or ["camera"]
    shown = [host]
    for segment in filter(None, segments):
        if not _PLAIN_SEGMENT.fullmatch(segment) or _SECRET_FOLLOWS.search(segment):
            break
        shown.append(segment)
    return "/".join(shown)
