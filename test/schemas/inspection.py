"""What a database holds, read with plain SQL."""

from collections import Counter

from psycopg import sql

from .catalog import read_tables


def contents(session, tables=None):
    """Maps each table to the multiset of its rows, as text."""
    tables = tables or read_tables(session)
    found = {name: Counter() for name in tables}
    parts = [f"SELECT {sql.quote(name)}, (r.*)::text FROM {table.source} r" for name, table in tables.items()]
    for name, row in session.rows(" UNION ALL ".join(parts)):
        found[name][row] += 1
    return found


def difference(before, after):
    """Maps each table that differs to the rows that it lost and the rows that it gained."""
    return {
        name: (
            sorted((before[name] - after[name]).elements()),
            sorted((after[name] - before[name]).elements()),
        )
        for name in before
        if before[name] != after[name]
    }


def dangling_keys(session, tables=None):
    """Names the foreign keys that some row breaks."""
    parts = [
        f"SELECT {sql.quote(f'{table.name} {key.columns}')} WHERE EXISTS (SELECT FROM {table.source} c WHERE {key.dangles()})"
        for table in (tables or read_tables(session)).values()
        for key in table.references
    ]
    return session.column(" UNION ALL ".join(parts)) if parts else []
