"""The tables that only a hub fills. It keeps the fleet's records, approvals and freezes in those of any store."""

from sqlalchemy import BigInteger, Boolean, Column, Index, LargeBinary, Table, Text

from authz.store.tables import metadata

# `certificate` is the authority's. `exported` is the position that OTLP has reached, and `issued` is the
# latest bundle's `issued_us`.
hub_settings = Table(
    "hub_settings", metadata, Column("name", Text, primary_key=True), Column("value", Text, nullable=False)
)

# A `credential` is the common name of a certificate.
invitations = Table(
    "invitations",
    metadata,
    Column("credential", Text, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ("name", "role", "group")),
    Column("reusable", Boolean, nullable=False),
    Column("expires_us", BigInteger, nullable=False),
)

# A machine's `id` is the name of its chain, and `seq` and `hash` are that chain's last link here. A runner's `pool` is
# the name of the reusable invitation that enrolled it. A revoked member has expired. When a machine last changed
# its group, the bundle of version `reissued` was signed again for it.
members = Table(
    "members",
    metadata,
    Column("id", Text, primary_key=True),
    *(
        Column(name, Text, nullable=False)
        for name in (
            "credential",
            "name",
            "role",
            "group",
            "pool",
            "checkpoint_key",
            "hash",
            "alarm",
            "reissued_signature",
        )
    ),
    *(
        Column(name, BigInteger, nullable=False)
        for name in ("expires_us", "seen_us", "seq", "unsent", "reissued", "reissued_us")
    ),
    Column("report", LargeBinary, nullable=False),
    Index("members_credential", "credential", unique=True),
)

bundles = Table(
    "bundles",
    metadata,
    Column("version", BigInteger, primary_key=True, autoincrement=False),
    *(Column(name, Text, nullable=False) for name in ("group", "text", "signature")),
)
