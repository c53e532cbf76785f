"""The service: REST, gRPC, WebSocket and RTP adapters around one gateway."""
