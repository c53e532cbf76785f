"""Cameras on the network, through FFmpeg."""

import time
from collections.abc import Iterator

import av

from gestured.errors import BadMediaError
from gestured.inputs.limits import Limits

SCHEMES = "rtsp", "rtsps", "rtmp", "rtmps", "srt", "http", "https"
OPEN_S, SILENCE_S, NO_PICTURE_S = 10, 5, 30
UNTIMED_FORMATS = "mpjpeg", "mjpeg", "jpeg_pipe", "h264", "hevc"
OPTIONS = {
    # Over UDP a busy Wi-Fi loses parts of pictures, and the damage looks like movement.
    "rtsp_flags": "prefer_tcp",
    "allowed_media_types": "video",
    "analyzeduration": "500000",
    "protocol_whitelist": ",".join((*SCHEMES, "tcp", "udp", "rtp", "tls", "crypto")),
}


def network_frames(url: str) -> Iterator[tuple[av.VideoFrame, float]]:
    """Each frame, with its time on the camera's clock, or on ours if it has none."""
    with av.open(url, "r", options=OPTIONS, timeout=(OPEN_S, SILENCE_S)) as container:
        if not container.streams.video or container.streams.video[0].cctx is None:
            raise BadMediaError("it sends no video that can be decoded")
        stream = container.streams.video[0]
        stream.cctx.options = {"max_pixels": str(Limits.max_pixels)}
        timed, latest = container.format.name not in UNTIMED_FORMATS, time.monotonic()
        for packet in container.demux(stream):
            try:
                frames = stream.cctx.decode(packet)
            except av.InvalidDataError:
                frames = []
            for frame in frames:
                latest = time.monotonic()
                if not timed:
                    yield frame, latest
                elif frame.pts is not None:
                    yield frame, float(frame.pts * (stream.time_base or 0))
            if time.monotonic() - latest > NO_PICTURE_S:
                raise BadMediaError(f"no keyframe came in {NO_PICTURE_S} s")
