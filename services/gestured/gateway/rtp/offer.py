"""What a caller asks for, and what its sender is told."""

import base64
import binascii
import re
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    IPvAnyAddress,
    field_validator,
    model_validator,
)

from gestured.cards import Strict

Codec = Literal["h264", "h265", "jpeg"]
CLOCK_HZ = 90_000
SRTP_SUITE = "AES_CM_128_HMAC_SHA1_80"
SRTP_KEY_BYTES = 30
JPEG_PAYLOAD_TYPE, DYNAMIC_PAYLOAD_TYPE = 26, 96
RTCP_TYPES = range(192, 224)
"""In the byte that holds RTP's marker and payload type (RFC 5761)."""


def _is_base64(text: str) -> str:
    try:
        base64.b64decode(text, validate=True)
    except binascii.Error as error:
        raise ValueError("not base64") from error
    return text


ParameterSet = Annotated[str, Field(min_length=4, max_length=1024), AfterValidator(_is_base64)]


class RtpRequest(Strict):
    codec: Codec
    payload_type: int | None = Field(
        default=None, ge=0, le=127, description="By default 96, or 26 for JPEG. Not 64 to 95."
    )
    sender: IPvAnyAddress | None = Field(
        default=None,
        description="Take packets only from here. By default the caller; with SRTP, anywhere.",
    )
    srtp: bool = Field(
        default=False, description="Take only packets protected with the key returned."
    )
    srtp_key: str | None = Field(
        default=None,
        pattern=r"^[A-Za-z0-9+/]{40}$",
        description="Your own 30-byte key and salt, in base64, never used before. Implies `srtp`.",
    )
    parameter_sets: tuple[ParameterSet, ...] = Field(
        default=(), max_length=8, description="VPS, SPS and PPS in base64, if not sent in band."
    )

    @field_validator("parameter_sets", mode="before")
    @classmethod
    def _split(cls, given: object) -> object:
        """An SDP joins them with commas, or for H.265 gives each as `sprop-NAME=...;`."""
        texts = [given] if isinstance(given, str) else given
        if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
            return given
        parts = (part.strip() for text in texts for part in re.split("[,;]", text))
        return [re.sub("^sprop-[a-z-]+=", "", part) for part in parts if part]

    @field_validator("payload_type")
    @classmethod
    def _is_not_rtcp(cls, number: int | None) -> int | None:
        if number is not None and number | 0x80 in RTCP_TYPES:
            raise ValueError("64 to 95 cannot be told from RTCP")
        return number

    @model_validator(mode="after")
    def _fits_codec(self) -> Self:
        if self.codec == "jpeg" and self.parameter_sets:
            raise ValueError("JPEG has no parameter sets")
        return self


class RtpOffer(BaseModel):
    host: str = Field(examples=["127.0.0.1"])
    port: int = Field(examples=[20000])
    payload_type: int = Field(examples=[96])
    codec: Codec
    srtp_suite: str | None = None
    srtp_key: str | None = Field(default=None, description="Shown once, and stored nowhere.")
    sdp: str = ""

    def with_sdp(self) -> Self:
        """No field here is a caller's free text, so none can add a line."""
        address = f"IN {'IP6' if ':' in self.host else 'IP4'} {self.host}"
        lines = [
            "v=0",
            f"o=- 0 0 {address}",
            "s=gestured",
            f"c={address}",
            "t=0 0",
            f"m=video {self.port} RTP/{'SAVP' if self.srtp_key else 'AVP'} {self.payload_type}",
            f"a=rtpmap:{self.payload_type} {self.codec.upper()}/{CLOCK_HZ}",
            "a=recvonly",
        ]
        if self.codec == "h264":
            lines.append(f"a=fmtp:{self.payload_type} packetization-mode=1")
        if self.srtp_key:
            lines.append(f"a=crypto:1 {SRTP_SUITE} inline:{self.srtp_key}")
        return self.model_copy(update={"sdp": "".join(f"{line}\r\n" for line in lines)})
