"""Which UDP port a new stream can safely have.

Plain RTP is told apart only by where it comes from, and senders outlive their streams.
So a port is listened to before it is given out and after it is given back, and it never goes to a
stream that would hear someone else's sender.
"""

import asyncio
import ipaddress
import itertools
import socket
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from gestured.errors import OverloadedError
from gestured.settings import Settings

QUIET_S = 1.2
"""A sender that has been silent for this long has stopped."""
REMEMBERED_S = 900
"""But it may start again, so for this long no other principal may listen to it on that port."""
SPARES, MOST_SENDERS, ANYWHERE = 4, 32, "*"
RECEIVE_BUFFER_BYTES = 2**21


def plain(address: str) -> str:
    """An address as a dual-stack socket and an IPv4 one would both spell it."""
    parsed = ipaddress.ip_address(address.partition("%")[0])
    return str(getattr(parsed, "ipv4_mapped", None) or parsed)


class _Heard(NamedTuple):
    time: float
    owner: str | None
    """Whose stream was listening to this sender, if any was."""


class Tenant(NamedTuple):
    owner: str
    sender: str | None
    """None for SRTP from anywhere."""
    receive: Callable[[bytes, bool], None]
    """Takes a packet, and whether it is from the sender."""


class Port(asyncio.DatagramProtocol):
    transport: asyncio.BaseTransport

    def __init__(self, number: int) -> None:
        self.number, self.bound = number, time.monotonic()
        self.tenant: Tenant | None = None
        self._heard: dict[str, _Heard] = {}

    def datagram_received(self, data: bytes, address: tuple[str | Any, int]) -> None:
        source, tenant = address[0].removeprefix("::ffff:"), self.tenant
        owner = tenant.owner if tenant and tenant.sender == source else None
        if not owner and source not in self._heard and len(self._heard) >= MOST_SENDERS:
            source = ANYWHERE
        earlier = self._heard.get(source)
        self._heard[source] = _Heard(
            time.monotonic(), owner or (earlier.owner if earlier else None)
        )
        if tenant:
            tenant.receive(data, tenant.sender is None or owner is not None)

    def forget(self, now: float) -> bool:
        """Whether there is nobody left to remember."""
        self._heard = {
            at: heard for at, heard in self._heard.items() if now - heard.time < REMEMBERED_S
        }
        return not self._heard

    def safe_from(self, owner: str, sender: str) -> float | None:
        """When it can be given to this owner for this sender, if nothing more is heard."""
        heard = [self._heard[source] for source in (sender, ANYWHERE) if source in self._heard]
        if any(entry.owner != owner for entry in heard):
            return None
        return max([self.bound, *(entry.time for entry in heard)]) + QUIET_S


class Ports:
    def __init__(self, settings: Settings) -> None:
        self._host, self._range = settings.host, settings.rtp_range
        self._numbers = itertools.cycle(self._range)
        self._ports: dict[int, Port] = {}
        self._wanted = 0

    async def _bind(self) -> None:
        """One more port, if any is free. Other gateways may share the range."""
        family = socket.AF_INET6 if ":" in self._host else socket.AF_INET
        udp = socket.socket(family, socket.SOCK_DGRAM)
        udp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, RECEIVE_BUFFER_BYTES)
        for number in itertools.islice(self._numbers, len(self._range)):
            try:
                udp.bind((self._host, number))
            except OSError:
                continue
            self._ports[number] = port = Port(number)
            loop = asyncio.get_running_loop()
            port.transport, _ = await loop.create_datagram_endpoint(lambda: port, sock=udp)  # noqa: B023
            return
        udp.close()

    def _free(self, owner: str, sender: str | None) -> list[tuple[float, int]]:
        """When each free port will be safe, and its number; soonest first."""
        free = [port for port in self._ports.values() if not port.tenant]
        times = [(port.safe_from(owner, sender) if sender else 0, port.number) for port in free]
        return sorted((at, number) for at, number in times if at is not None)

    async def rent(self, tenant: Tenant, has_key: bool) -> Port:
        """A stream with a key hears nobody else's sender, so any port will do for it."""
        for port in self._ports.values():
            port.forget(time.monotonic())
        owner, sender = tenant.owner, None if has_key else tenant.sender
        give_up = time.monotonic() + 3 * QUIET_S
        self._wanted += 1
        try:
            while True:
                for _ in range(self._wanted + SPARES - len(self._free(owner, sender))):
                    await self._bind()
                free, now = self._free(owner, sender), time.monotonic()
                if not free or free[0][0] > give_up:
                    detail = "Every RTP port is in use, or is still hearing from this sender."
                    raise OverloadedError(detail, "no_rtp_port")
                if free[0][0] <= now:
                    (port := self._ports[free[0][1]]).tenant = tenant
                    return port
                await self._bind()  # those that are not safe yet may be hearing a stray sender
                await asyncio.sleep(free[0][0] - now)
        finally:
            self._wanted -= 1

    def give_back(self, port: Port) -> None:
        port.tenant, now = None, time.monotonic()
        unused = [port for port in self._ports.values() if not port.tenant and port.forget(now)]
        for surplus in unused[SPARES + self._wanted :]:
            if now - surplus.bound > QUIET_S:
                self._ports.pop(surplus.number).transport.close()
