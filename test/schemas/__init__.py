"""Fills and inspects any application's schema, knowing only what PostgreSQL's catalogs say."""

from .catalog import quote, read_tables
from .fill import fill
from .inspection import contents, dangling_keys, difference


def load(database, shared, name):
    """Loads a third-party schema, with its data if it has any."""
    for file in sorted((shared / "schemas" / name).glob("*.sql"), reverse=True):
        database.psql(file.read_text())


__all__ = ["contents", "dangling_keys", "difference", "fill", "load", "quote", "read_tables"]
