"""UDP ports, and who may send to them."""

import asyncio
import base64
import ipaddress
import itertools
import secrets
import socket
import time
from typing import Any

import pylibsrtp

from gestured.errors import OverloadedError
from gestured.gateway import metrics
from gestured.gateway.live import LiveStream
from gestured.gateway.rtp import offer, packets
from gestured.gateway.rtp.session import Session
from gestured.settings import Settings

RECEIVE_BUFFER_BYTES = 2**21
_RTCP_TYPES = range(192, 224)
_RECEIVED, _LOST, _REJECTED = map(metrics.RTP_PACKETS.labels, ("received", "lost", "rejected"))


def _plain(address: str) -> str:
    """An address as a dual-stack socket and an IPv4 one would both spell it."""
    parsed = ipaddress.ip_address(address.partition("%")[0])
    return str(getattr(parsed, "ipv4_mapped", None) or parsed)


class Receiver(asyncio.DatagramProtocol):
    def __init__(
        self,
        stream: LiveStream,
        session: Session,
        payload_type: int,
        sender: str | None,
        key: str | None,
    ) -> None:
        self._stream, self._session, self._payload_type = stream, session, payload_type
        self._senders = sender and {sender, f"::ffff:{sender}"}
        self._srtp = None
        if key:
            policy = pylibsrtp.Policy(base64.b64decode(key), pylibsrtp.Policy.SSRC_ANY_INBOUND)
            policy.window_size = 1024
            self._srtp = pylibsrtp.Session(policy)
        self._timer: asyncio.TimerHandle | None = None

    def _admit(self, data: bytes, sender: str) -> packets.RtpPacket | None:
        if self._senders and sender not in self._senders:
            return None
        try:
            packet = packets.parse(self._srtp.unprotect(data) if self._srtp else data)
        except (pylibsrtp.Error, ValueError):
            return None
        return packet if packet and packet.payload_type == self._payload_type else None

    def datagram_received(self, data: bytes, address: tuple[str | Any, int]) -> None:
        if len(data) > 1 and data[1] in _RTCP_TYPES:
            return
        counters, packet = self._stream.counters, self._admit(data, address[0])
        if packet and self._session.add(packet, time.monotonic()):
            counters.packets += 1
            _RECEIVED.inc()
            self._deliver()
        else:
            counters.packets_rejected += 1
            _REJECTED.inc()

    def _deliver(self) -> None:
        now, counters = time.monotonic(), self._stream.counters
        for frame in self._session.frames(now):
            self._stream.feed(frame)
        if lost := self._session.lost - counters.packets_lost:
            counters.packets_lost += lost
            _LOST.inc(lost)
        if self._timer is None and (deadline := self._session.deadline) is not None:
            self._timer = asyncio.get_running_loop().call_later(deadline - now + 0.001, self._wake)

    def _wake(self) -> None:
        self._timer = None
        self._deliver()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._timer:
            self._timer.cancel()


class Receivers:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # In turn, so that a sender which outlives its stream does not feed the next one.
        self._ports = itertools.cycle(settings.rtp_range)
        self._closers: set[asyncio.Task[None]] = set()

    def _bind(self) -> socket.socket:
        host = self._settings.host
        udp = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM)
        udp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, RECEIVE_BUFFER_BYTES)
        for port in itertools.islice(self._ports, len(self._settings.rtp_range)):
            try:
                udp.bind((host, port))
            except OSError:
                continue
            return udp
        udp.close()
        raise OverloadedError("Every RTP port is in use.", "no_rtp_port")

    async def open(
        self, stream: LiveStream, request: offer.RtpRequest, caller: str, local: str
    ) -> offer.RtpOffer:
        """Take packets for a stream until it ends."""
        key = request.srtp_key
        if request.srtp and not key:
            key = base64.b64encode(secrets.token_bytes(offer.SRTP_KEY_BYTES)).decode()
        sender = _plain(str(request.sender or caller)) if request.sender or not key else None
        usual = offer.JPEG_PAYLOAD_TYPE if request.codec == "jpeg" else offer.DYNAMIC_PAYLOAD_TYPE
        payload_type = request.payload_type or usual
        parameter_sets = [base64.b64decode(text) for text in request.parameter_sets]
        session = Session(request.codec, self._settings.rtp_jitter_ms / 1000, parameter_sets)
        receiver, udp = Receiver(stream, session, payload_type, sender, key), self._bind()
        port = udp.getsockname()[1]
        loop = asyncio.get_running_loop()
        transport, _ = await loop.create_datagram_endpoint(lambda: receiver, sock=udp)

        async def close_at_end() -> None:
            try:
                await stream.ended.wait()
            finally:
                transport.close()

        self._closers.add(closer := asyncio.create_task(close_at_end()))
        closer.add_done_callback(self._closers.discard)
        return offer.RtpOffer(
            host=self._settings.rtp_advertised_host or _plain(local),
            port=port,
            payload_type=payload_type,
            codec=request.codec,
            srtp_suite=offer.SRTP_SUITE if key else None,
            srtp_key=key,
        ).with_sdp()
