"""A hub's settings, invitations, members and bundles."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, LargeBinary, Text

from authz.store.migrations.versions.v1_first import texts

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.create_table("hub_settings", Column("name", Text, primary_key=True), *texts("value"))
    op.create_table(
        "invitations",
        Column("credential", Text, primary_key=True),
        *texts("name role group"),
        Column("reusable", Boolean, nullable=False),
        Column("expires_us", BigInteger, nullable=False),
    )
    op.create_table(
        "members",
        Column("id", Text, primary_key=True),
        *texts("credential name role group pool checkpoint_key hash alarm reissued_signature"),
        *(
            Column(name, BigInteger, nullable=False)
            for name in ("expires_us", "seen_us", "seq", "unsent", "reissued", "reissued_us")
        ),
        Column("report", LargeBinary, nullable=False),
    )
    op.create_index("members_credential", "members", ["credential"], unique=True)
    op.create_table(
        "bundles", Column("version", BigInteger, primary_key=True, autoincrement=False), *texts("group text signature")
    )
