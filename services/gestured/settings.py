"""The service's settings. Each is a flag of `gestured serve` and a `GESTURED_*` variable."""

import ipaddress
import sys
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from gestured.inputs.limits import Limits
from gestured.machine import usable_cores

Port = Annotated[int, Field(ge=0, le=65535)]
HOST_PATTERN = r"^[A-Za-z0-9.:_-]{1,253}$"
CORES_A_PROCESS = 2
"""Beyond this, one process's threads mostly wait for each other."""


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def split_list(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="GESTURED_", env_ignore_empty=True, frozen=True, use_attribute_docstrings=True
    )

    host: str = "127.0.0.1"
    """The address to listen on, for HTTP, gRPC and RTP."""
    http_port: Port = 8080
    """The port for REST, the web page and metrics."""
    grpc_port: Port = 50051
    """The port for gRPC."""
    models: Path | None = None
    """The model repository, without --triton. By default, the shipped models and your exports."""
    default_model: str | None = None
    """Used when a caller names none. By default hands, or else cabin, or else the oldest model."""
    triton: str | None = None
    """HOST:PORT of a Triton's gRPC service, to run the models there."""
    promote_after_s: float = Field(default=0, ge=0)
    """How long a new release waits before it serves by default, for every Triton to load it."""
    redis: str | None = None
    """A Redis URL, to share streams, events and limits between gateways."""

    api_keys: str = Field(default="", repr=False)
    """Keys, separated by commas. Prefer the variable: flags are visible to other users."""
    api_keys_file: Path | None = None
    """A file of 'NAME KEY' lines, read again whenever it changes."""
    tls_cert: Path | None = None
    """A PEM certificate chain, for HTTP and gRPC."""
    tls_key: Path | None = None
    """Its PEM private key."""
    tls_client_ca: Path | None = None
    """gRPC callers must show a certificate from this authority, and need no key."""
    allow_unauthenticated: bool = False
    """Listen beyond loopback with no keys, open to anyone who can reach the ports."""
    allowed_origins: str = ""
    """Origins of other sites' pages that may call the service, separated by commas."""
    rate_limit: int = Field(default=0, ge=0)
    """Clips and new streams a second for each principal; 0 for no limit."""
    stream_limit: int = Field(default=0, ge=0)
    """Live streams for each principal; 0 for no limit."""

    processes: int = Field(default=1, ge=0)
    """Gateways behind the same ports; 0 for one to each two cores. Several need Linux and Redis."""
    workers: int = Field(default=0, ge=0)
    """Threads for clips, and as many for streams; 0 for one a core, or three with --triton."""
    max_queue: int = Field(default=0, ge=0)
    """Clips waiting for a thread before more are refused; 0 for eight a core."""
    max_uploads: int = Field(default=128, ge=1)
    """Clips arriving, waiting or being worked on."""
    max_streams: int = Field(default=256, ge=1)
    """Live streams on this gateway."""
    max_bytes: int = Field(default=Limits.max_bytes, ge=1)
    """The largest upload."""
    max_pixels: int = Field(default=Limits.max_pixels, ge=1)
    """The largest picture in an upload."""
    max_seconds: float = Field(default=Limits.max_seconds, gt=0)
    """The longest upload."""
    max_decoded_pixels: float = Field(default=Limits.max_decoded_pixels, gt=0)
    """The most pixels in all of an upload's frames."""
    max_memory: int = Field(default=2**30, ge=2**24)
    """Bytes for video decoders and waiting frames. A clip may take 5/8 of it, and a stream 1/5."""
    max_disk: int = Field(default=0, ge=0)
    """Bytes of temporary disk for uploads; 0 for four times --max-bytes."""
    max_stream_pixels: int = Field(default=4096 * 2304, ge=1)
    """The largest picture in a stream."""
    upload_timeout_s: float = Field(default=10, gt=0)
    """An upload is dropped when this long passes with less than 64 KiB of it."""
    stream_idle_s: float = Field(default=30, gt=0)
    """A stream is ended after this long without a frame."""
    max_lag_s: float = Field(default=0.25, gt=0)
    """A live frame is dropped if it waits this long and a newer one has come."""
    retention_s: float = Field(default=900, ge=10)
    """How long an ended stream can be resumed and its events read."""
    shutdown_s: float = Field(default=25, ge=0)
    """How long requests get to finish after SIGTERM."""

    rtp_ports: str = Field(default="20000-20199", pattern=r"^\d{1,5}-\d{1,5}$")
    """The UDP ports for RTP. A stream takes an even one."""
    rtp_advertised_host: str | None = Field(default=None, pattern=HOST_PATTERN)
    """Where senders are told to send. By default, the address that the request came to."""
    rtp_jitter_ms: float = Field(default=50, ge=0, le=2000)
    """How long a missing RTP packet is waited for."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """The least severe messages that are logged."""

    @model_validator(mode="after")
    def _is_safe(self) -> Self:
        if not (is_loopback(self.host) or self.authenticates or self.allow_unauthenticated):
            raise ValueError(
                f"Refusing to listen on {self.host} without keys. Set GESTURED_API_KEYS or "
                "--api-keys-file, or pass --allow-unauthenticated to let anyone in."
            )
        if bool(self.tls_cert) != bool(self.tls_key) or (self.tls_client_ca and not self.tls_cert):
            raise ValueError("TLS needs both --tls-cert and --tls-key.")
        if not self.rtp_range or self.rtp_range[0] < 2 or self.rtp_range[-1] > 65535:
            raise ValueError("--rtp-ports must hold an even port between 2 and 65534.")
        if self.process_count > 1 and not (self.redis and sys.platform == "linux"):
            raise ValueError("Several --processes need Linux, and --redis to share their streams.")
        return self

    @property
    def process_count(self) -> int:
        return self.processes or max(1, usable_cores() // CORES_A_PROCESS)

    @property
    def cores(self) -> int:
        """For each process."""
        return max(1, usable_cores() // self.process_count)

    @property
    def authenticates(self) -> bool:
        return bool(split_list(self.api_keys) or self.api_keys_file or self.tls_client_ca)

    @property
    def has_several_principals(self) -> bool:
        return len(set(split_list(self.api_keys))) > 1 or bool(
            self.api_keys_file or self.tls_client_ca
        )

    @property
    def rtp_range(self) -> range:
        low, high = map(int, self.rtp_ports.split("-"))
        return range(low + low % 2, high + 1, 2)

    @property
    def threads(self) -> int:
        # Threads that wait on Triton use no core, and it can only batch what is sent together.
        return self.workers or self.cores * (3 if self.triton else 1)

    @property
    def clip_limits(self) -> Limits:
        sizes = self.max_bytes, self.max_pixels, self.max_seconds, self.max_decoded_pixels
        return Limits(*sizes, max_decoder_bytes=self.max_memory * 5 // 8)

    @property
    def stream_limits(self) -> Limits:
        return Limits(max_pixels=self.max_stream_pixels, max_decoder_bytes=self.max_memory // 5)
