"""The local web page. It is only a client of the gRPC service."""
