"""Prometheus metrics. Label values come from the code and the cards, never from callers."""

import time

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

from gestured.cards import Card
from gestured.engines import Engine, Tensor
from gestured.engines.catalog import Catalog

disable_created_metrics()  # type: ignore[no-untyped-call]
SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
RELEASE = "model", "version"

REQUESTS = Counter(
    "gestured_requests", "Finished requests and calls.", ["transport", "route", "code"]
)
ERRORS = Counter("gestured_errors", "Failures that were the service's fault.", ["code"])
REQUEST_SECONDS = Histogram(
    "gestured_request_seconds", "Time to answer a clip.", ["transport", *RELEASE], buckets=SECONDS
)
STAGE_SECONDS = Histogram(
    "gestured_stage_seconds", "Time in each stage.", ["stage", *RELEASE], buckets=SECONDS
)
BATCH_SIZE = Histogram(
    "gestured_batch_size",
    "Rows in a call to the engine.",
    ["part", *RELEASE],
    buckets=(1, 2, 4, 8, 16, 32, 64, 128),
)
QUEUE_DEPTH = Gauge("gestured_queue_depth", "Work waiting for a thread.", ["queue"])
UPLOADS = Gauge("gestured_uploads", "Clips arriving, waiting or being worked on.")
STREAMS = Gauge("gestured_streams", "Live streams.", ["transport"])
STREAMS_ENDED = Counter("gestured_streams_ended", "Streams that ended, by why.", ["reason"])
POOL_USED = Gauge("gestured_pool_used_ratio", "The share of each limit that is in use.", ["pool"])
FRAMES = Counter("gestured_frames", "Stream frames: received, dropped or corrupt.", ["outcome"])
FRAME_SECONDS = Histogram(
    "gestured_frame_seconds", "From a frame's arrival to its result.", RELEASE, buckets=SECONDS
)
RTP_PACKETS = Counter(
    "gestured_rtp_packets", "RTP packets: received, lost or rejected.", ["outcome"]
)
PICTURE_CHANGES = Counter(
    "gestured_picture_changes", "Streams' pictures that became black, frozen or ok.", ["state"]
)
EVENTS = Counter("gestured_events", "Gestures spotted.", [*RELEASE, "label"])
ANSWERS = Counter("gestured_answers", "Clips classified.", [*RELEASE, "label"])
WATCHED_SECONDS = Counter("gestured_watched_seconds", "Video searched for events.", RELEASE)
DEPENDENCY_UP = Gauge("gestured_dependency_up", "1 if it answers.", ["dependency"])
MODEL_VERSION = Gauge("gestured_model_version", "Each model's serving release.", ["model"])
RELEASE_SHARE = Gauge("gestured_release_share_ratio", "Of callers who name no version.", RELEASE)

# A series that appears only with its first count hides that count from `rate`.
for outcome in ("received", "dropped", "corrupt"):
    FRAMES.labels(outcome)
for outcome in ("received", "lost", "rejected"):
    RTP_PACKETS.labels(outcome)
for name in ("finished", "disconnected"):
    STREAMS_ENDED.labels(name)
for name in ("ok", "black", "frozen"):
    PICTURE_CHANGES.labels(name)
for name in ("grpc", "websocket", "rtp"):
    STREAMS.labels(name)
for name in ("internal", "engine_unavailable", "overloaded"):
    ERRORS.labels(name)


def show_releases(catalog: Catalog) -> None:
    MODEL_VERSION.clear()
    RELEASE_SHARE.clear()
    for card in catalog.cards():
        MODEL_VERSION.labels(card.name).set(card.version)
        trial = catalog.trial_of(card)
        share = trial.trial.share / 100 if trial and trial.trial else 0
        RELEASE_SHARE.labels(card.name, card.version).set(1 - share)
        if trial:
            RELEASE_SHARE.labels(trial.name, trial.version).set(share)


class MeteredEngine:
    """Times an engine's calls, and keeps the totals for one request."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.list_releases, self.close = engine.list_releases, engine.close
        self.seconds: dict[str, float] = {}

    def run(self, card: Card, stage: str, batch: Tensor) -> Tensor:
        started = time.perf_counter()
        output = self._engine.run(card, stage, batch)
        elapsed = time.perf_counter() - started
        self.seconds[stage] = self.seconds.get(stage, 0) + elapsed
        STAGE_SECONDS.labels(stage, card.name, card.version).observe(elapsed)
        BATCH_SIZE.labels(stage, card.name, card.version).observe(len(batch))
        return output
