"""The log, its index and checkpoints, freezes, projects, policy texts and approvals."""

from alembic import op
from sqlalchemy import BigInteger, Column, Integer, LargeBinary, Text

revision = "1"
down_revision = None


def texts(names: str) -> list[Column[str]]:
    return [Column(name, Text, nullable=False) for name in names.split()]


def upgrade() -> None:
    op.create_table(
        "records",
        Column("n", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        Column("seq", BigInteger, nullable=False),
        Column("time_us", BigInteger, nullable=False),
        *texts("machine id kind verdict session workspace call digest hash"),
        Column("salt", Text),
        Column("body", Text),
    )
    op.create_index("records_chain", "records", ["machine", "seq"], unique=True)
    op.create_index("records_id", "records", ["id"])
    op.create_index("records_call", "records", ["call"])
    op.create_table(
        "postings",
        Column("field", Text, primary_key=True),
        Column("block", BigInteger, primary_key=True),
        Column("value", Text, primary_key=True),
        Column("bits", LargeBinary, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table("freezes", Column("session", Text, primary_key=True))
    op.create_table(
        "checkpoints",
        Column("machine", Text, primary_key=True),
        Column("seq", BigInteger, primary_key=True),
        *texts("hash signature"),
    )
    op.create_table(
        "projects",
        Column("path", Text, primary_key=True),
        Column("standing", Text, nullable=False),
        *texts("policy_version held"),
    )
    op.create_table("policies", Column("version", Text, primary_key=True), *texts("files"))
    op.create_table(
        "approvals",
        Column("id", Text, primary_key=True),
        Column("created_us", BigInteger, nullable=False),
        Column("expires_us", BigInteger, nullable=False),
        *texts("state workspace host session digest approver spent_by request"),
    )
    op.create_index("approvals_expiry", "approvals", ["expires_us"])
