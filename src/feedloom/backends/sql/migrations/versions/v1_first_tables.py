"""Records, edges, counts and the outbox."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "records",
        sa.Column("kind", sa.SmallInteger, primary_key=True),
        sa.Column("key", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), primary_key=True),
        sa.Column("value", sa.LargeBinary, nullable=False),
        sa.Column("expires", sa.BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
    expiring = sa.text("expires > 0")
    op.create_index("records_by_expiry", "records", ["expires"], sqlite_where=expiring, postgresql_where=expiring)

    op.create_table(
        "edges",
        sa.Column("relation", sa.SmallInteger, primary_key=True),
        sa.Column("source", sa.BigInteger, primary_key=True),
        sa.Column("target", sa.BigInteger, primary_key=True),
        sa.Column("at", sa.BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
    two_way = sa.text("relation < 32")
    op.create_index("edges_out", "edges", ["relation", "source", "at", "target"])
    op.create_index(
        "edges_in", "edges", ["relation", "target", "at", "source"], sqlite_where=two_way, postgresql_where=two_way
    )

    op.create_table(
        "counts",
        sa.Column("node", sa.BigInteger, primary_key=True),
        sa.Column("side", sa.SmallInteger, primary_key=True),
        sa.Column("shard", sa.SmallInteger, primary_key=True),
        sa.Column("n", sa.BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )

    op.create_table(
        "outbox",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("queue", sa.Text, nullable=False),
        sa.Column("born", sa.BigInteger, nullable=False),
        sa.Column("claimed_until", sa.BigInteger, nullable=False, server_default="0"),
        sa.Column("payload", sa.LargeBinary, nullable=False),
        sqlite_autoincrement=True,  # finishing a job twice must not hit another that took its id
    )
    op.create_index("outbox_by_age", "outbox", ["queue", "born"])
    if (
        op.get_bind().dialect.name == "postgresql"
    ):  # a page of followers lives for moments, and is not worth compressing
        op.execute("ALTER TABLE outbox ALTER payload SET STORAGE EXTERNAL")
