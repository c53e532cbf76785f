"""Opening a TCP port."""

import socket

from gestured.errors import InvalidRequestError


def listen(host: str, port: int, shared: bool = False) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048, reuse_port=shared)
    except OSError as error:
        raise InvalidRequestError(f"Cannot listen on {host}:{port}: {error.strerror}.") from error
