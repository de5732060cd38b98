"""Facts about supervised work, and the events of tasks."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Text

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.create_table(
        "facts",
        *(Column(name, Text, primary_key=True) for name in ("kind", "workspace", "id")),
        Column("live", Boolean, nullable=False),
        Column("changed_us", BigInteger, nullable=False),
        Column("body", Text, nullable=False),
    )
    op.create_index("facts_live", "facts", ["live", "kind", "changed_us"])
    op.create_table(
        "task_events",
        Column("task", Text, primary_key=True),
        Column("seq", BigInteger, primary_key=True),
        Column("body", Text, nullable=False),
    )
