"""What outlives a connection: a stream's owner, configuration and events. Never its pictures."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, Field

from gestured.cards import Strict
from gestured.recognition.decisions import Detection, Options, Position
from gestured.recognition.outages import PictureState

MAX_EVENTS = 1000
"""Kept for each stream."""
MAX_FEED = 10_000
"""Events kept for each principal, across its streams."""
MAX_NAME = 128
HEARTBEAT_S = 2.0
LEASE_S = 3 * HEARTBEAT_S
"""A live stream that has not been saved for this long has lost its gateway."""

Transport = Literal["grpc", "websocket", "rtp"]
State = Literal["live", "ended", "closed"]


class Event(Strict):
    sequence: int = Field(description="Counts from 1.", examples=[1])
    label: str = Field(examples=["swipe_left"])
    confidence: float = Field(examples=[0.93])
    start_s: float = Field(description="About when the movement began.", examples=[1.25])
    end_s: float = Field(description="The time of the frame that completed it.", examples=[1.75])
    hand: Position | None = Field(
        default=None,
        description="The hand's centre. Absent if none was seen.",
        exclude_if=lambda hand: hand is None,
    )


def numbered(detections: Iterable[Detection], after: int = 0) -> list[Event]:
    return [Event(sequence=n, **found._asdict()) for n, found in enumerate(detections, after + 1)]


class Counters(BaseModel):
    frames: int = 0
    dropped: int = 0
    corrupt: int = 0
    skip_reason: str = Field(default="", description="Why the latest of those went unused.")
    restarts: int = Field(default=0, description="Gaps, cuts and changes of shape.")
    packets: int = 0
    packets_lost: int = 0
    packets_rejected: int = 0
    picture: PictureState = Field(default="ok", description="What the camera is sending now.")


class Record(Strict):
    format_version: Literal[1] = 1
    id: str
    owner: str
    transport: Transport
    model: str
    version: int
    options: Options
    name: str | None = Field(default=None, exclude_if=lambda name: name is None)
    state: State = "live"
    epoch: int = 1
    """Whoever saved the highest holds the stream."""
    saved_at: float = 0
    counters: Counters = Counters()
    end_reason: str | None = Field(default=None, exclude=True)
    """Redis keeps it beside the record, which older gateways can then still read."""


class FeedEvent(Event):
    """An event as it stands among those of all a principal's streams."""

    id: int = Field(default=0, description="Rises through the feed. Resume from it with `after`.")
    stream: str = Field(description="The stream's id.")
    name: str | None = Field(description="The stream's name.")
    model: str
    version: int
    time: datetime = Field(description="When the gateway recognised it.")

    @classmethod
    def of(cls, record: Record, event: Event) -> Self:
        origin = record.model_dump(include={"model", "version"})
        now = datetime.now(UTC)
        return cls(**dict(event), **origin, stream=record.id, name=record.name, time=now)


class FeedPage(NamedTuple):
    events: Sequence[FeedEvent]
    trimmed: int
    """The highest id that is no longer kept."""
