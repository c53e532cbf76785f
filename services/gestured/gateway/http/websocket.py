"""The Recognize protocol for browsers.

The first message is a Configuration in protobuf's JSON form. Each frame is binary: its time in
microseconds as a little-endian 64-bit integer, then its bytes. Answers are RecognizeResponse JSON.
"""

import contextlib
import struct

from fastapi import APIRouter, WebSocket, WebSocketDisconnect
from google.protobuf import json_format

from gestured.errors import InvalidRequestError
from gestured.gateway.http.middleware import Principal, TheGateway
from gestured.gateway.recognize import recognize
from gestured.v1 import gestured_pb2 as pb

router = APIRouter()
PROTOCOL = "gestured.v1"
MAX_CONFIGURATION_CHARS = 2**16
_TIME = struct.Struct("<q")


def _request(text: str | None, data: bytes | None) -> pb.RecognizeRequest:
    if data is not None:
        if len(data) < _TIME.size:
            raise InvalidRequestError("A frame starts with its 8-byte time.", "protocol")
        frame = pb.Frame(time_us=_TIME.unpack_from(data)[0], data=data[_TIME.size :])
        return pb.RecognizeRequest(frame=frame)
    try:
        config = json_format.Parse((text or "")[:MAX_CONFIGURATION_CHARS], pb.Configuration())
    except json_format.ParseError as error:
        raise InvalidRequestError(
            f"The configuration is wrong: {error!s:.300}", "protocol"
        ) from error
    return pb.RecognizeRequest(configuration=config)


@router.websocket("/v1/recognize")
async def recognize_socket(socket: WebSocket, gateway: TheGateway, principal: Principal) -> None:
    async def receive() -> pb.RecognizeRequest | None:
        message = await socket.receive()
        if message["type"] == "websocket.disconnect":
            raise ConnectionError
        if message.get("bytes") == b"":
            return None
        return _request(message.get("text"), message.get("bytes"))

    async def send(message: pb.RecognizeResponse) -> None:
        fields = json_format.MessageToDict(
            message, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
        )
        await socket.send_json(fields)

    await socket.accept(PROTOCOL if PROTOCOL in socket.scope["subprotocols"] else None)
    fault = None
    try:
        await recognize(gateway, principal, "websocket", receive, send)
    except ConnectionError:
        socket.scope["context"].code = "cancelled"
    except Exception as error:
        fault = socket.scope["context"].fail(error)
    with contextlib.suppress(WebSocketDisconnect, RuntimeError):  # the caller may have gone
        if fault:
            await socket.send_json({"error": {"code": fault.code, "detail": fault.detail}})
        await socket.close(4000 + fault.http_status if fault else 1000)
