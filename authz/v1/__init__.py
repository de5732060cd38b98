"""Code generated from `proto/` by `scripts/generate_proto.py`."""
