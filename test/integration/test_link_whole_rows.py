"""A link's condition sees its table's row type, whatever order a partition's columns are in."""

from support.lifecycle import TRACKER, delete


def test_a_whole_row_function_beside_a_subquery_guards_a_reordered_partition(plain_db):
    plain_db.execute(f"""{TRACKER}
        CREATE TABLE events (workspace_id bigint, kind text) PARTITION BY LIST (kind);
        CREATE TABLE reordered (kind text, workspace_id bigint);
        ALTER TABLE events ATTACH PARTITION reordered DEFAULT;
        CREATE FUNCTION is_own(events) RETURNS boolean IMMUTABLE RETURN $1.kind = 'own';
        SELECT erasure.link('events', 'workspace_id', 'workspaces',
                            condition => 'is_own(events) AND EXISTS (SELECT FROM settings)');
        INSERT INTO events VALUES (1, 'own'), (1, 'other')""")
    delete(plain_db, 1).finish()
    plain_db.fails("RE005", "INSERT INTO events VALUES (1, 'own')")
    assert plain_db.column("SELECT kind FROM events") == ["other"]
