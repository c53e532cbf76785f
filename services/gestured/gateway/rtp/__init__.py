"""RTP video: from datagrams to the same frames that gRPC brings."""
