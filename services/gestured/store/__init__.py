"""What outlives a connection: a stream's owner, configuration and events. Never its pictures."""

from typing import Literal

from pydantic import BaseModel, Field

from gestured.cards import Strict
from gestured.recognition.decisions import Options, Position
from gestured.recognition.outages import PictureState

MAX_EVENTS = 1000
"""Kept for each stream."""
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


class Counters(BaseModel):
    frames: int = 0
    dropped: int = 0
    corrupt: int = 0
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
    state: State = "live"
    epoch: int = 1
    """Whoever saved the highest holds the stream."""
    saved_at: float = 0
    counters: Counters = Counters()
    end_reason: str | None = Field(default=None, exclude=True)
    """Redis keeps it beside the record, which older gateways can then still read."""
