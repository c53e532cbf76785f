"""From a port's packets to a stream's frames."""

import asyncio
import base64
import contextlib
import secrets
import time

import pylibsrtp

from gestured.gateway import metrics
from gestured.gateway.admission import Pool
from gestured.gateway.rtp import offer, packets
from gestured.gateway.rtp.ports import Ports, Tenant, plain
from gestured.gateway.rtp.session import Session
from gestured.gateway.stream import Stream
from gestured.settings import Settings

_RECEIVED, _LOST, _REJECTED = map(metrics.RTP_PACKETS.labels, ("received", "lost", "rejected"))


class Receiver:
    def __init__(
        self, stream: Stream, session: Session, payload_type: int, key: str | None
    ) -> None:
        self._stream, self._session, self._payload_type = stream, session, payload_type
        self._srtp = None
        if key:
            policy = pylibsrtp.Policy(base64.b64decode(key), pylibsrtp.Policy.SSRC_ANY_INBOUND)
            policy.window_size = 1024
            self._srtp = pylibsrtp.Session(policy)
        self._timer: asyncio.TimerHandle | None = None

    def _admit(self, data: bytes) -> packets.RtpPacket | None:
        try:
            packet = packets.parse(self._srtp.unprotect(data) if self._srtp else data)
        except pylibsrtp.Error, ValueError:
            return None
        if packet and packet.payload_type != self._payload_type:
            self._stream.counters.skip_reason = (
                f"Packets have payload type {packet.payload_type}, not {self._payload_type}. "
                "Open the stream with that `payload_type`."
            )
            return None
        return packet

    def receive(self, data: bytes, from_sender: bool) -> None:
        if len(data) > 1 and data[1] in offer.RTCP_TYPES:
            return
        counters, packet = self._stream.counters, self._admit(data) if from_sender else None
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

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()


class Receivers:
    def __init__(self, settings: Settings, places: Pool) -> None:
        self._settings, self._places, self._ports = settings, places, Ports(settings)
        self._closers: set[asyncio.Task[None]] = set()

    async def open(
        self, stream: Stream, request: offer.RtpRequest, caller: str, local: str
    ) -> offer.RtpOffer:
        """Take packets for a stream until it ends."""
        key = request.srtp_key
        if request.srtp and not key:
            key = base64.b64encode(secrets.token_bytes(offer.SRTP_KEY_BYTES)).decode()
        sender = plain(str(request.sender or caller)) if request.sender or not key else None
        usual = offer.JPEG_PAYLOAD_TYPE if request.codec == "jpeg" else offer.DYNAMIC_PAYLOAD_TYPE
        payload_type = usual if request.payload_type is None else request.payload_type
        parameter_sets = [base64.b64decode(text) for text in request.parameter_sets]
        session = Session(request.codec, self._settings.rtp_jitter_ms / 1000, parameter_sets)
        receiver, owner = Receiver(stream, session, payload_type, key), stream.record.owner
        with contextlib.ExitStack() as stack:
            stack.enter_context(self._places.lease(owner))
            port = await self._ports.rent(Tenant(owner, sender, receiver.receive), bool(key))
            stack.callback(self._ports.give_back, port)
            stack.callback(receiver.close)
            held = stack.pop_all()
        stream.last_frame = time.monotonic()

        async def close_at_end() -> None:
            with held:
                await stream.ended()

        self._closers.add(closer := asyncio.create_task(close_at_end()))
        closer.add_done_callback(self._closers.discard)
        return offer.RtpOffer(
            host=self._settings.rtp_advertised_host or plain(local),
            port=port.number,
            payload_type=payload_type,
            codec=request.codec,
            srtp_suite=offer.SRTP_SUITE if key else None,
            srtp_key=key,
        ).with_sdp()
