"""A stream's packets, through shedding and decoding, into its recogniser."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from gestured.errors import BadMediaError
from gestured.inputs.live import FrameDecoder, Wanted
from gestured.inputs.pictures import Picture
from gestured.recognition.backlog import STALE_S, Waiting
from gestured.recognition.clock import ClockCheck
from gestured.recognition.decisions import Decision
from gestured.recognition.jobs import Job
from gestured.recognition.outages import Outages, PictureState
from gestured.recognition.stream import Recogniser

MAX_LIVE_STEPS = 8
"""Pictures taken in one turn. A live stream that is further behind than this skips ahead."""


@dataclass
class Outcome:
    decisions: list[Decision] = field(default_factory=list)
    states: list[tuple[float, PictureState]] = field(default_factory=list)
    """When the picture went black or froze, or came back."""
    dropped: int = 0
    corrupt: int = 0
    reason: str = ""
    left: Sequence[Waiting] = ()
    """Frames that the turn had no time for."""
    arrived: float | None = None
    """When the oldest frame that was used came."""


class Pipeline:
    def __init__(
        self, decoder: FrameDecoder, recogniser: Recogniser, max_lag_s: float | None
    ) -> None:
        """Without `max_lag_s`, nothing is dropped."""
        self.decoder, self.recogniser, self._max_lag_s = decoder, recogniser, max_lag_s
        self._outages = None if recogniser.card.input.probe else Outages()
        self._clock = ClockCheck(recogniser.card.input.fps)

    def process(
        self,
        frames: Sequence[Waiting],
        lost: int,
        now: float,
        last: bool,
        time_is_up: Callable[[], bool],
    ) -> Job[Outcome]:
        """`lost` frames came before these. `last` says that none come after."""
        outcome, decoder, wants = Outcome(dropped=lost), self.decoder, self.recogniser.wants
        live = self._max_lag_s is not None
        if decoder.needs_every_frame and live and frames and now - frames[0].arrived > STALE_S:
            # Even decoding cannot keep up, so go on from the next keyframe.
            recent = [frame for frame in frames if now - frame.arrived <= (self._max_lag_s or 0)]
            outcome.dropped, frames = lost + len(frames) - len(recent), recent
        if outcome.dropped:
            decoder.lose_track()
        used, mistimed = 0, None
        for index, frame in enumerate(frames):
            if index and (used > MAX_LIVE_STEPS or time_is_up()):
                outcome.left = list(frames)[index:]
                break
            late = self._is_late(frame, frames[-1], now)
            wanted: Wanted = (lambda _: False) if late else wants
            fault = self._clock.fault(frame.packet.time, frame.arrived if live else None)
            mistimed = fault or mistimed
            outcome.dropped += late or bool(fault)
            if self._add(outcome, decoder.decode(frame.packet, wanted)):
                used, outcome.arrived = used + 1, outcome.arrived or frame.arrived
        if last and not outcome.left:
            self._add(outcome, decoder.flush(wants))
        if outcome.dropped:
            outcome.reason = mistimed or "Frames were late, so the oldest were dropped."
        outcome.decisions = yield from self.recogniser.decide()
        return outcome

    def _is_late(self, frame: Waiting, newest: Waiting, now: float) -> bool:
        if self._max_lag_s is None or frame is newest:
            return frame.stale
        behind = (newest.packet.time - frame.packet.time) * self.recogniser.card.input.fps
        return frame.stale or now - frame.arrived > self._max_lag_s or behind > MAX_LIVE_STEPS

    def _add(self, outcome: Outcome, pictures: Iterator[tuple[Picture, float]]) -> bool:
        used = False
        try:
            for picture, time in pictures:
                self.recogniser.add(picture, time, self.decoder.aspect)
                if self._outages and self._outages.see(picture, time):
                    outcome.states.append((time, self._outages.state))
                used = True
        except BadMediaError as error:
            outcome.corrupt += 1
            outcome.reason = error.detail
        return used
