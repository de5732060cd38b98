"""The tables as they are today. `migrations/` builds them."""

from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, LargeBinary, MetaData, Table, Text

REVISION = "3"

metadata = MetaData()

# The columns from `id` to `call` repeat parts of the body, and the digest covers them. A pruned record has no `kind`.
records = Table(
    "records",
    metadata,
    Column("n", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("machine", Text, nullable=False),
    Column("seq", BigInteger, nullable=False),
    Column("id", Text, nullable=False),
    Column("time_us", BigInteger, nullable=False),
    *(Column(name, Text, nullable=False) for name in ("kind", "verdict", "session", "workspace", "call")),
    Column("salt", Text),
    Column("digest", Text, nullable=False),
    Column("hash", Text, nullable=False),
    Column("body", Text),
    Index("records_chain", "machine", "seq", unique=True),
    Index("records_id", "id"),
    Index("records_call", "call"),
)

# Made from `records`, and made again when it is lost. See `index.py`.
postings = Table(
    "postings",
    metadata,
    Column("field", Text, primary_key=True),
    Column("block", BigInteger, primary_key=True),
    Column("value", Text, primary_key=True),
    Column("bits", LargeBinary, nullable=False),
    sqlite_with_rowid=False,
)

# The agent sessions that are frozen. An empty name stands for all.
freezes = Table("freezes", metadata, Column("session", Text, primary_key=True))

checkpoints = Table(
    "checkpoints",
    metadata,
    Column("machine", Text, primary_key=True),
    Column("seq", BigInteger, primary_key=True),
    Column("hash", Text, nullable=False),
    Column("signature", Text, nullable=False),
)

projects = Table(
    "projects",
    metadata,
    Column("path", Text, primary_key=True),
    Column("standing", Text, nullable=False),
    Column("policy_version", Text, nullable=False),
    Column("held", Text, nullable=False),
)

policies = Table(
    "policies",
    metadata,
    Column("version", Text, primary_key=True),
    Column("files", Text, nullable=False),
)

approvals = Table(
    "approvals",
    metadata,
    Column("id", Text, primary_key=True),
    Column("created_us", BigInteger, nullable=False),
    Column("expires_us", BigInteger, nullable=False),
    *(
        Column(name, Text, nullable=False)
        for name in ("state", "workspace", "host", "session", "digest", "request", "approver", "spent_by")
    ),
    Index("approvals_expiry", "expires_us"),
)

# Leases, locks, accounts, workers, tasks and the like, each as JSON. See `authz/work/books.py`.
facts = Table(
    "facts",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("kind", "workspace", "id")),
    Column("live", Boolean, nullable=False),
    Column("changed_us", BigInteger, nullable=False),
    Column("body", Text, nullable=False),
    Index("facts_live", "live", "kind", "changed_us"),
)

# Only ever added to, and never pruned: a task's state is made from these.
task_events = Table(
    "task_events",
    metadata,
    Column("task", Text, primary_key=True),
    Column("seq", BigInteger, primary_key=True),
    Column("body", Text, nullable=False),
)
