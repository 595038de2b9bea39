"""The table of every topic of migrations, for checking any of a station's databases without changing it."""

import sqlite3
from pathlib import Path

from station.store.audit.schema import AUDIT_TOPICS
from station.store.database.migrations import applied_migrations, outdated_topics
from station.store.images.index import INDEX_MIGRATIONS
from station.store.records.schema import RECORDS_MIGRATIONS

ALL_TOPICS = (RECORDS_MIGRATIONS, INDEX_MIGRATIONS, *AUDIT_TOPICS)


def has_outdated_tables(connection: sqlite3.Connection, path: Path) -> bool:
    """Whether this software would migrate a topic that the file already has. Raises NewerSoftwareError."""
    present = applied_migrations(connection)
    return any(topic.name in present for topic in outdated_topics(connection, path, *ALL_TOPICS))
