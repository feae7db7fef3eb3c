"""A migration carries a rule along, or erasures raise RE006 naming it. It never weakens one, and never fails."""

import psycopg
import pytest

from schemas import contents, difference
from schemas.erasing import erase

SCHEMA = """
    CREATE SCHEMA archive;
    CREATE TABLE mail (id int, address text, kind text DEFAULT 'personal');
    CREATE TABLE audit (id int, user_id int CONSTRAINT actor REFERENCES users ON DELETE SET NULL, ip text, kind text);
    CREATE TABLE events (id int, payload jsonb);
    CREATE TABLE visits (id int, visitor_id int);
    CREATE FUNCTION is_personal(text) RETURNS boolean LANGUAGE sql IMMUTABLE RETURN $1 = 'personal';
    INSERT INTO mail VALUES (1, 'ann@example.test'), (2, 'bob@example.test');
    INSERT INTO audit VALUES (1, 1, 'ip of ann', 'personal'), (2, 2, 'ip of bob', 'personal');
    INSERT INTO events VALUES (1, '{"user": "ann"}'), (2, '{"user": "bob"}');
    ALTER TABLE visits ADD page text;
    INSERT INTO visits VALUES (1, 1, 'page of ann'), (2, 2, 'page of bob');
"""

CARRIED = [
    "ALTER TABLE mail RENAME TO letters",
    "ALTER TABLE audit RENAME TO trail",
    "ALTER TABLE users RENAME TO people",
    "ALTER TABLE mail SET SCHEMA archive",
    "ALTER TABLE users SET SCHEMA archive",
    "ALTER TABLE mail RENAME address TO recipient",
    "ALTER TABLE audit RENAME user_id TO actor_id",
    "ALTER TABLE users RENAME email TO address",
    "ALTER TABLE users RENAME sub TO subject",
    "ALTER TABLE users RENAME id TO user_no",
    "ALTER TABLE audit RENAME CONSTRAINT actor TO renamed",
    "ALTER TABLE audit DROP CONSTRAINT actor, ADD FOREIGN KEY (user_id) REFERENCES users",
    "ALTER TABLE audit DROP CONSTRAINT actor; ALTER TABLE audit ADD FOREIGN KEY (user_id) REFERENCES users",
    "ALTER TABLE mail ALTER address TYPE varchar(200)",
    "ALTER TABLE users ALTER id TYPE bigint",
    "ALTER TABLE users ALTER sub TYPE varchar(200)",
    "ALTER TABLE visits ALTER visitor_id TYPE bigint",
    "ALTER TABLE visits ALTER visitor_id TYPE text",
    "ALTER TABLE events ALTER payload TYPE json",
    "ALTER TABLE mail DROP id",
    "ALTER TABLE mail ADD FOREIGN KEY (address) REFERENCES users (email) ON DELETE CASCADE",
    "ALTER TABLE mail RENAME address TO old; ALTER TABLE mail ADD address text",
    "VACUUM FULL mail, audit, users",
    "DROP TABLE visits",
]

CARRIED_OR_STALE = [
    "ALTER SCHEMA public RENAME TO app",
    "ALTER TABLE audit RENAME ip TO remote_address",
    "ALTER TABLE audit RENAME kind TO category",
    "ALTER TABLE mail RENAME kind TO category",
    "ALTER TABLE events RENAME payload TO body",
    "ALTER TABLE visits RENAME visitor_id TO guest_id",
    "ALTER TABLE audit RENAME ip TO old_ip; ALTER TABLE audit ADD ip text",
    "ALTER TABLE mail RENAME kind TO old_kind; ALTER TABLE mail ADD kind text",
    "ALTER TABLE events RENAME payload TO old; ALTER TABLE events ADD payload jsonb",
    "ALTER TABLE mail RENAME address TO x; ALTER TABLE mail RENAME kind TO address; ALTER TABLE mail RENAME x TO kind",
    "ALTER FUNCTION is_personal RENAME TO is_private",
    "ALTER FUNCTION is_personal SET SCHEMA archive",
    "DROP FUNCTION is_personal",
    "ALTER TABLE audit DROP CONSTRAINT actor",
    "ALTER TABLE audit ALTER user_id SET NOT NULL",
    "ALTER TABLE audit DROP kind",
    "ALTER TABLE audit DROP user_id",
    "ALTER TABLE mail DROP kind",
    "ALTER TABLE mail DROP kind; ALTER TABLE mail ADD kind text",
    "ALTER TABLE mail ALTER address TYPE bytea USING convert_to(address, 'UTF8')",
    "ALTER TABLE events ALTER payload TYPE text",
    "ALTER TABLE users DROP email",
    "ALTER TABLE users DROP email; ALTER TABLE users ADD email text",
    "ALTER TABLE users DROP sub",
    "ALTER TABLE users DROP CONSTRAINT users_sub_key",
    "ALTER TABLE users ADD new text; UPDATE users SET new = email; ALTER TABLE users DROP email;"
    "ALTER TABLE users RENAME new TO email",
    "CREATE TABLE new AS TABLE mail; DROP TABLE mail; ALTER TABLE new RENAME TO mail",
    "CREATE TABLE letters AS TABLE mail; DROP TABLE mail",
    "ALTER TABLE mail RENAME TO mail_old; CREATE TABLE mail AS TABLE mail_old",
    "CREATE TABLE all_mail (LIKE mail) PARTITION BY LIST (id); ALTER TABLE all_mail ATTACH PARTITION mail DEFAULT",
    "DROP TABLE users CASCADE",
]


@pytest.fixture
def ruled(app):
    app.setup(SCHEMA)
    app.link("mail", "address", "users", "email", condition="kind = 'personal'")
    app.link("events", "payload->>'user'", "users", "sub")
    app.call("link_by_name", "visitor_id", "users")
    app.rule("audit", "user_id", "detach", "ip = NULL", condition="is_personal(kind)")
    app.erase("cy")
    return app


def mentions(app, name):
    return [
        row for rows in contents(app.db).values() for row in rows if name in row or name.encode().hex() in row
    ]


def assert_only_ann_goes(app):
    others = mentions(app, "bob")
    app.erase()
    assert (mentions(app, "ann"), mentions(app, "bob")) == ([], others)


@pytest.mark.parametrize("migration", CARRIED)
def test_rules_follow_the_migration(ruled, migration):
    ruled.connect().execute(migration)

    assert_only_ann_goes(ruled)


@pytest.mark.parametrize("migration", CARRIED_OR_STALE)
def test_rules_follow_the_migration_or_stop_erasures(ruled, migration):
    ruled.connect().execute(migration)
    before = contents(ruled.db)

    try:
        assert_only_ann_goes(ruled)
    except psycopg.Error as error:
        refusal = error.diag
    else:
        return
    assert refusal.sqlstate == "RE006"
    assert any(table in refusal.message_detail for table in ["users", "mail", "audit", "events", "visit"])
    assert refusal.message_hint
    assert difference(before, contents(ruled.db)) == {}
    assert sum(
        ruled.count(f"erasure.{view} WHERE problem IS NOT NULL")
        for view in ["registrations", "links", "rules"]
    )


@pytest.mark.parametrize(
    "migration", ["ALTER TABLE mail DROP kind", "ALTER TABLE events RENAME payload TO body"]
)
def test_writes_go_on_while_a_rule_is_stale(ruled, migration):
    ruled.execute(migration)

    ruled.execute("INSERT INTO mail VALUES (5, 'bob@example.test'); INSERT INTO events VALUES (5, '{}')")

    ruled.fails("RE001", "INSERT INTO users VALUES (3, 'cy')")


def test_stale_rule_is_mended_by_setting_it_again(ruled):
    ruled.execute("ALTER TABLE audit DROP kind")
    ruled.fails("RE006", "SELECT erasure.erase_subject('ann', md5(''))", match="audit")

    ruled.rule("audit", "user_id", "detach", "ip = NULL")

    assert_only_ann_goes(ruled)


def test_stale_rules_can_be_dropped(ruled):
    ruled.execute("DROP TABLE audit; ALTER TABLE events DROP payload")

    ruled.execute("SELECT erasure.drop_stale_rules()")

    assert_only_ann_goes(ruled)
    assert ruled.count("erasure.links") == 2


def test_migration_that_is_rolled_back_leaves_no_trace(ruled):
    with ruled.connection.transaction(force_rollback=True):
        ruled.execute("ALTER TABLE mail RENAME address TO other; ALTER TABLE audit RENAME TO trail")
        ruled.call("drop_link_by_name", "visitor_id")
        erase(ruled.db, "bob")

    assert_only_ann_goes(ruled)


def test_migration_in_replica_mode_is_noticed(ruled):
    ruled.connect().execute("""
        SET session_replication_role = replica;
        ALTER TABLE mail RENAME address TO old;
        ALTER TABLE mail ADD address text""")

    assert_only_ann_goes(ruled)


def test_migration_by_a_role_with_no_access_to_the_extension(ruled):
    owner = ruled.create_role("owner")
    ruled.execute(f"ALTER TABLE mail OWNER TO {owner}; GRANT CREATE ON SCHEMA public TO {owner}")

    ruled.connect(owner).execute(
        "ALTER TABLE mail RENAME address TO recipient; CREATE TABLE more (visitor_id int)"
    )

    assert_only_ann_goes(ruled)


def test_detached_partition_keeps_its_link_or_stops_erasures(app):
    app.setup("""
        CREATE TABLE logs (id int, user_id int) PARTITION BY LIST (id);
        CREATE TABLE old_logs PARTITION OF logs DEFAULT;
        INSERT INTO logs VALUES (1, 1), (2, 2)""")
    app.link("logs", "user_id")
    app.execute("ALTER TABLE logs DETACH PARTITION old_logs")

    try:
        app.erase()
    except psycopg.Error as error:
        refusal = error.sqlstate
    else:
        refusal = None
    assert refusal == "RE006" or app.ids("old_logs") == [2]


@pytest.mark.parametrize("migration", ["SELECT", "ALTER TABLE mail RENAME address TO recipient"])
def test_rules_survive_dump_and_restore(ruled, migration):
    ruled.execute(migration)
    dump = ruled.dump()
    ruled.execute("DROP EXTENSION erasure CASCADE; DROP SCHEMA public, archive CASCADE; CREATE SCHEMA public")
    ruled.execute("DROP SCHEMA IF EXISTS erasure")

    ruled.psql(dump)

    assert_only_ann_goes(ruled)
