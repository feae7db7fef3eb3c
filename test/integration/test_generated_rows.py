"""The row generator, on which the tests of real schemas rest."""

import pytest

from schemas import contents, dangling_keys, fill, load


@pytest.mark.parametrize(
    ("schema", "root", "mixing"),
    [("hexpm", "users", 30), ("lago", "organizations", 0)],
    ids=["hexpm", "lago"],
)
def test_every_table_gets_valid_rows(plain_db, shared, schema, root, mixing):
    load(plain_db, shared, schema)
    plain_db.execute("TRUNCATE schema_migrations")

    counts = fill(plain_db, root, owners=3, rows=5, mixing=mixing)

    assert counts == {name: rows.total() for name, rows in contents(plain_db).items()}
    assert [name for name, count in counts.items() if count == 0] == []
    assert dangling_keys(plain_db) == []
