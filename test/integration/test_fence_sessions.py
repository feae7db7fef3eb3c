"""The fence holds whatever the session's settings and protocol, and however a table came to be."""

import ctypes
import ctypes.util
import struct

import psycopg
import pytest

from support.fence import ERASE, TOMBSTONE, USERS, erase, ledger, replay

DUMP_HEADER = "SET check_function_bodies = false; SET row_security = off;"
NOTES_OF_ANOTHER_TABLE = (
    "CREATE TABLE base (id int PRIMARY KEY); CREATE TABLE notes (user_id int REFERENCES base)"
)


@pytest.fixture
def db(emptied_db):
    emptied_db.execute(USERS)
    return emptied_db


@pytest.mark.parametrize("subquery", ["", " AND EXISTS (SELECT)"])
@pytest.mark.parametrize(
    ("condition", "setting"),
    [
        (r"kind = 'App\Models\User'", "standard_conforming_strings = off"),
        ("at <= '2020-01-01 12:00'", "timezone = 'Asia/Tokyo'"),
        ("at::time < '12:00'", "timezone = 'Asia/Tokyo'"),
    ],
)
def test_a_writers_settings_do_not_change_a_links_condition(db, condition, setting, subquery):
    db.execute("CREATE TABLE notes (sub text, kind text, at timestamptz)")
    db.execute("SELECT erasure.link('notes', 'sub', 'users', 'sub', %s)", condition + subquery)
    note = r"INSERT INTO notes VALUES ('sub_zed', E'App\\Models\\User', '2020-01-01 11:00Z')"
    with db.connection.transaction(force_rollback=True):
        erase(db, "sub_zed")
        entries = ledger(db)
    db.execute(note)

    session = db.connect()
    session.execute(f"SET {setting}")
    assert replay(session, entries)["erased"] == 1
    session.fails("RE001", note)


@pytest.mark.parametrize(
    "migration",
    [
        "CREATE TABLE later (user_id int)",
        "ALTER TABLE earlier ADD user_id int; ALTER TABLE earlier RENAME TO later",
        "CREATE TABLE later (author int); ALTER TABLE ONLY later ADD FOREIGN KEY (author) REFERENCES users",
    ],
)
def test_a_migration_that_was_cut_from_a_dump_gets_its_guards(db, migration):
    db.execute(f"{TOMBSTONE} CREATE TABLE earlier (); SELECT erasure.link_by_name('user_id', 'users')")
    erase(db, "sub_ann")
    db.connect().execute(DUMP_HEADER + migration)
    db.fails("RE001", "INSERT INTO later VALUES (1)")


@pytest.mark.parametrize(
    ("tables", "migration"),
    [
        ("CREATE TABLE base (); CREATE TABLE notes () INHERITS (base)", "ALTER TABLE base ADD user_id int"),
        (
            "CREATE TABLE base (n int); CREATE TABLE notes () INHERITS (base)",
            "ALTER TABLE base RENAME n TO user_id",
        ),
        (
            "CREATE TYPE base AS (); CREATE TABLE notes OF base",
            "ALTER TYPE base ADD ATTRIBUTE user_id int CASCADE",
        ),
        (NOTES_OF_ANOTHER_TABLE, "DROP TABLE base CASCADE"),
        (NOTES_OF_ANOTHER_TABLE, "ALTER TABLE base DROP id CASCADE"),
    ],
)
def test_a_table_that_a_migration_changes_without_naming_it_is_guarded(db, tables, migration):
    db.execute(f"{tables}; SELECT erasure.link_by_name('user_id', 'users')")
    erase(db, "sub_ann")
    db.execute(migration)
    db.fails("RE001", "INSERT INTO notes VALUES (1)")


def test_a_link_by_name_leaves_a_column_that_is_inherited_from_a_key_to_another_table(db):
    db.execute(f"""{NOTES_OF_ANOTHER_TABLE};
        CREATE TABLE old_notes () INHERITS (notes);
        CREATE TABLE posts (user_id int REFERENCES users);
        CREATE TABLE old_posts () INHERITS (posts);
        INSERT INTO old_notes VALUES (1);
        INSERT INTO old_posts VALUES (1);
        SELECT erasure.link_by_name('user_id', 'users')""")
    erase(db, "sub_ann")
    assert (db.count("old_notes"), db.count("old_posts")) == (1, 0)


def test_a_number_is_refused_in_the_text_form_that_was_erased(db):
    db.execute("""
        ALTER TABLE users ADD number numeric(6, 2) UNIQUE;
        UPDATE users SET number = id * 10;
        CREATE TABLE notes (number text);
        INSERT INTO notes VALUES ('10.00');
        SELECT erasure.link('notes', 'number', 'users', 'number')""")
    erase(db, "sub_ann")
    assert db.count("notes") == 0
    db.fails("RE001", "INSERT INTO notes VALUES ('10.00')")
    db.execute("INSERT INTO notes VALUES ('100'), ('1'), ('20.00'), ('.0')")


def test_a_key_that_is_not_enforced_is_guarded(db, installation):
    if installation.major < 18:
        pytest.skip("NOT ENFORCED came with PostgreSQL 18")
    db.execute("CREATE TABLE posts (user_id int REFERENCES users ON DELETE CASCADE NOT ENFORCED)")
    erase(db, "sub_ann")
    db.fails("RE001", "INSERT INTO posts VALUES (1)")


def test_a_call_by_the_fast_path_knows_its_arguments_type(db):
    class Argument(ctypes.Structure):
        _fields_ = [("length", ctypes.c_int), ("is_integer", ctypes.c_int), ("bytes", ctypes.c_char_p)]

    erase(db, "7")
    libpq = ctypes.CDLL(ctypes.util.find_library("pq"))
    libpq.PQconnectdb.restype = libpq.PQfn.restype = ctypes.c_void_p
    connection = ctypes.c_void_p(libpq.PQconnectdb(db.dsn.encode()))
    function = db.value("SELECT 'erasure.is_fenced(bigint)'::regprocedure::oid")
    answer, length = ctypes.c_bool(), ctypes.c_int()
    argument = Argument(8, 0, struct.pack(">q", 7))
    result = libpq.PQfn(
        connection, function, ctypes.byref(answer), ctypes.byref(length), 0, ctypes.byref(argument), 1
    )
    status = libpq.PQresultStatus(ctypes.c_void_p(result))
    libpq.PQfinish(connection)
    assert (status, answer.value) == (psycopg.pq.ExecStatus.COMMAND_OK, True)


@pytest.mark.parametrize("move", ["RENAME TO visits_old", "SET SCHEMA archive"])
def test_a_table_that_replaces_one_which_was_renamed_before_stops_erasures(db, move):
    db.execute("""
        CREATE SCHEMA archive;
        CREATE TABLE hits (sub text);
        SELECT erasure.link('hits', 'sub', 'users', 'sub');
        ALTER TABLE hits RENAME TO visits""")
    db.execute(f"ALTER TABLE visits {move}; CREATE TABLE visits (sub text)")
    db.fails("RE006", ERASE, "sub_ann", match="public.visits")


def test_a_table_that_replaces_one_which_was_renamed_twice_stops_erasures(db):
    db.execute("""
        CREATE SCHEMA archive;
        CREATE TABLE visits (sub text);
        SELECT erasure.link('visits', 'sub', 'users', 'sub');
        ALTER TABLE visits RENAME TO visits_old;
        ALTER TABLE visits_old SET SCHEMA archive;
        CREATE TABLE visits (LIKE archive.visits_old)""")
    db.fails("RE006", ERASE, "sub_ann", match="public.visits ")
    db.execute("DROP TABLE archive.visits_old")
    assert db.count("erasure.former_names") == 0


def test_a_swap_through_a_third_name_stops_erasures_until_it_is_undone(db):
    db.execute("""
        CREATE TABLE visits (sub text);
        CREATE TABLE fresh (sub text);
        SELECT erasure.link('visits', 'sub', 'users', 'sub');
        ALTER TABLE visits RENAME TO aside;
        ALTER TABLE fresh RENAME TO visits;
        ALTER TABLE aside RENAME TO old""")
    db.fails("RE006", ERASE, "sub_ann")
    db.execute("DROP TABLE visits; ALTER TABLE old RENAME TO visits; CREATE TABLE old ()")
    erase(db, "sub_ann")


def test_a_replay_honours_the_lift_of_another_operations_fence(db):
    with db.connection.transaction(force_rollback=True):
        erase(db, "sub_ann")
        entries = ledger(db)
    erase(db, "sub_ann")
    replay(db, entries)
    db.execute("SELECT erasure.lift_fence('sub_ann', 'returns'); INSERT INTO users VALUES (3, 'sub_ann')")
    assert replay(db, entries) == {"erased": 0, "fenced": 0, "blocked": []}
    assert db.count("users") == 2


@pytest.mark.parametrize("lift_is_restored", [False, True])
def test_a_replay_leaves_a_lifted_tombstone_open(db, lift_is_restored):
    db.execute(TOMBSTONE)
    erase(db, "sub_ann")
    erase(db, "sub_bob")
    with db.connection.transaction(force_rollback=not lift_is_restored):
        entries = ledger(db)
        db.execute("SELECT erasure.lift_fence('sub_ann', 'returns')")
        entries += ledger(db)
    replay(db, entries)
    db.execute("UPDATE users SET avatar = 'new' WHERE id = 1; INSERT INTO posts VALUES (1)")
    db.fails("RE001", "UPDATE users SET avatar = 'new' WHERE id = 2")


def test_a_blocked_subject_is_tried_again_though_two_operations_fenced_it(db):
    entries = []
    for _ in range(2):
        with db.connection.transaction(force_rollback=True):
            erase(db, "sub_ann")
            entries += ledger(db)
    hold = db.value("SELECT erasure.place_hold('subject', 'sub_ann', 'case 1')")
    assert len(replay(db, entries)["blocked"]) == 1
    db.execute("SELECT erasure.release_hold(%s)", hold)
    assert replay(db, entries)["erased"] == 1


def test_a_table_that_is_reassigned_to_a_links_author_is_erased(db):
    author, former = db.create_role("author"), db.create_role("former")
    db.execute(f"""
        CREATE TABLE notes (user_id int);
        INSERT INTO notes VALUES (1);
        ALTER TABLE notes OWNER TO {former};
        ALTER TABLE users OWNER TO {author};
        SELECT erasure.grant_access('{author}', 'admin')""")
    db.connect(author).execute("SELECT erasure.link_by_name('user_id', 'users')")
    erase(db, "sub_bob")
    db.connect().execute(f"REASSIGN OWNED BY {former} TO {author}")
    erase(db, "sub_ann")
    assert db.count("notes") == 0


def test_a_blank_sub_of_an_erased_account_fences_nobody(db):
    db.execute("""
        ALTER TABLE users ADD guardian int REFERENCES users;
        UPDATE users SET guardian = 1 WHERE id = 2;
        CREATE TABLE logins (user_id int REFERENCES users, uid text);
        INSERT INTO logins VALUES (1, 'sso_ann'), (2, '');
        SELECT erasure.register_subject('users', 'id', 'retain', subject_from => 'logins.uid');
        SELECT erasure.set_rule('subject', 'users', 'guardian', 'delete')""")
    erase(db, "sso_ann")
    db.execute("INSERT INTO users VALUES (3); INSERT INTO logins VALUES (3, '')")
