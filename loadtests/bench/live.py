"""CPU for a live frame: all of `hands`, against MediaPipe's tracking alone."""

import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import av
import cv2
import numpy as np

from gestured import Recogniser
from gestured.inputs.pictures import Picture, Scaler, View
from gestured.library import load_model
from gestured.recognition import jobs
from gestured.recognition.hands import HandsWatcher
from gestured_training.cameras import Video
from loadtests import footage
from loadtests.bench import Figure, materials

FPS, ROUNDS = 12, 3
Recordings = Sequence[Sequence[Picture]]


def _noisy(picture: Picture) -> list[Picture]:
    rng = np.random.default_rng(0)
    return [rng.normal(picture, 2).clip(0, 255).astype(np.uint8) for _ in range(10 * FPS)]


def scenes() -> Iterator[tuple[str, Recordings]]:
    if data := materials.real_video():
        webcam = [Video.read(path, fps=FPS).pictures for path in sorted(data.glob("ipn/*.mp4"))]
        yield "a hand moving, real", webcam
        names = "head-turns-1", "head-turns-2", "classroom"
        people = [Video.read(data / "everyday" / f"{name}.mp4", fps=FPS).pictures for name in names]
        room = Video.read(data / "everyday" / "room.mp4", fps=FPS).pictures[: 30 * FPS]
        yield "people but no hand raised, real", [*people, room]
    yield "a hand moving, rendered", [footage.drive(seed=seed).pictures for seed in range(3)]
    yield "nothing moving, rendered", [_noisy(footage.drive().pictures[0])]


def ours(recordings: Recordings) -> float:
    """CPU seconds."""
    seconds = 0.0
    for pictures in recordings:
        frames = [cv2.cvtColor(picture, cv2.COLOR_RGB2BGR) for picture in pictures]
        recogniser, started = Recogniser("hands"), time.process_time()
        for index, frame in enumerate(frames):
            recogniser.feed(frame, index / FPS)
        seconds += time.process_time() - started
    return seconds


def frames_with_a_hand(recordings: Recordings) -> int:
    """As the model is shown it. `Recogniser.hands` leaves out a hand until it has moved."""
    (engine, card), found = load_model("hands"), 0
    for pictures in recordings:
        watcher, scale, has_hand = HandsWatcher(card), Scaler(card.input, View()), False
        for index, picture in enumerate(pictures):
            watcher.add(scale(av.VideoFrame.from_ndarray(picture)), index / FPS, 1)
            for look in jobs.run(engine, watcher.look()):
                has_hand = any(seen.hand for seen, _ in look.moment.people)
            found += has_hand
    return found


def theirs(recordings: Recordings) -> tuple[float, int]:
    python = materials.peer_python("mediapipe-requirements.txt", "3.11")  # its last is 3.12
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, *map(np.array, recordings))
        command = [python, Path(__file__).parent / "peers" / "on_mediapipe.py", Path(file.name)]
        seconds, found = subprocess.run(command, capture_output=True, check=True).stdout.split()
    return float(seconds), int(found)


def run() -> Iterator[Figure]:
    for name, recordings in scenes():
        frames, work = sum(map(len, recordings)), f"CPU for a frame, {name}"
        peers, owns = zip(
            *((theirs(recordings), ours(recordings)) for _ in range(ROUNDS)), strict=True
        )
        peer = 1000 * statistics.median(seconds for seconds, _ in peers) / frames
        own = 1000 * statistics.median(owns) / frames
        hands = [
            f"a hand in {n} of {frames}" for n in (peers[0][1], frames_with_a_hand(recordings))
        ]
        yield Figure(work, "MediaPipe, tracking alone", peer, "ms", hands[0])
        yield Figure(work, "gestured, all of hands", own, "ms", f"{peer / own:.1f}x; {hands[1]}")
