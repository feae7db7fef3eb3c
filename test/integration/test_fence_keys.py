"""Hash keys, their files, and the spellings of a subject."""

import hmac

import pytest

from harness import raises
from support.fence import ERASE, USERS, VISITS, erase, is_fenced

KEY = b"0123456789abcdef0123456789abcdef"
UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"


@pytest.fixture
def secret(db):
    """Gives the database a secrets directory of its own. secret(name, bytes) writes a file, and None removes it."""
    folder = db.cluster.installation.new_directory("secrets-")

    def write(name, content):
        (folder / name).unlink(missing_ok=True)
        if content is not None:
            (folder / name).write_bytes(content)
            (folder / name).chmod(0o644)

    write("hash_key", KEY)
    db.execute(f"ALTER DATABASE {db.name} SET erasure.secrets_dir = '{folder}'")
    db.close()
    return write


def test_hashes_are_as_documented(db, secret):
    db.execute(USERS)
    erase(db, "sub_ann", "idempotency-key-0001")
    assert db.value("SELECT key_hash FROM erasure.fences") == hmac.digest(
        KEY, b"erasure-subject\0sub_ann", "sha256"
    )
    expected = hmac.digest(KEY, b"erasure-key\0idempotency-key-0001", "sha256")
    assert db.value("SELECT idempotency_hash FROM erasure.receipts") == expected


def test_a_key_is_the_same_however_an_editor_saved_it(db, secret):
    db.execute(USERS)
    erase(db, "sub_ann")
    for content in [KEY + b"\n", KEY + b"\r\n", b"\xef\xbb\xbf" + KEY + b"\r\n"]:
        secret("hash_key", content)
        assert is_fenced(db.connect(), "sub_ann")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"\n", "is empty"),
        (KEY[:31] + b"\n", "shorter than 32 bytes"),
        (KEY.upper(), "is not the key"),
        (KEY + b" \n\n", "Spaces, blank lines"),
        (KEY.decode().encode("utf-16"), "encoding"),
        (KEY * 3000, "longer than 65536 bytes"),
    ],
    ids=["missing", "empty", "short", "changed", "spaces", "utf-16", "huge"],
)
def test_a_bad_key_lets_nobody_in(db, secret, content, cause):
    db.execute(USERS + VISITS)
    erase(db, "sub_ann")
    secret("hash_key", content)
    session = db.connect()
    for statement in [
        ERASE,
        "SELECT erasure.is_fenced(%s)",
        "SELECT erasure.guard_subject(%s)",
        "SELECT erasure.reject_fenced_subject(%s)",
        "INSERT INTO visits VALUES (%s)",
    ]:
        assert "reset_state" in session.fails("RE006", statement, "sub_ann", match=cause).message_hint
    secret("hash_key", KEY)
    assert is_fenced(session, "sub_ann")


def test_reset_state_makes_a_copy_usable_under_its_own_key(db, secret):
    db.execute(USERS)
    erase(db, "sub_ann")
    secret("hash_key", KEY.upper())
    session = db.connect()
    session.execute("SELECT erasure.reset_state(%s)", db.name)
    session.execute("INSERT INTO users VALUES (1, 'sub_ann')")
    erase(session, "sub_bob")
    assert is_fenced(db, "sub_bob")
    secret("hash_key", KEY)
    db.connect().fails("RE006", "SELECT erasure.is_fenced('sub_bob')")


@pytest.mark.parametrize(
    ("column", "stored", "given", "again", "other"),
    [
        ("int", "7", "007", " +7 ", "70"),
        ("uuid", UUID, UUID.upper(), "{" + UUID.replace("-", "") + "}", UUID.replace("a", "b")),
        ("citext", "Ann", "ANN", "ann", "anne"),
        ("char(8)", "ann", "ann ", "ann", "Ann"),
        ("numeric", "7.50", "7.5", "07.500", "75"),
        ("bytea", "\\x616e", "an", "\\x616E", "AN"),
        ("date", "2020-01-02", "January 2, 2020", "20200102", "2020-02-01"),
        ("handle", "Ann", "aNN", "ann", "anne"),
    ],
)
def test_equal_values_are_one_subject(db, column, stored, given, again, other):
    db.execute("CREATE EXTENSION citext; CREATE DOMAIN handle AS citext")
    db.execute(f"CREATE TABLE users (sub {column} PRIMARY KEY)")
    db.execute("SELECT erasure.register_subject('users', 'sub', identity => 'retain')")
    db.execute("INSERT INTO users VALUES (%s), (%s)", stored, other)
    receipt = erase(db, given, "idempotency-key-0001")
    db.execute("SET bytea_output = escape; SET datestyle = German")
    assert db.count("users") == 1
    assert erase(db, again, "idempotency-key-0001") == receipt
    assert not is_fenced(db, other)
    db.fails("RE001", "INSERT INTO users VALUES (%s)", again)


def test_uuid_and_bigint_arguments(db):
    db.execute(USERS)
    for typed, text in [("7", "7"), ("8::bigint", "8"), (f"'{UUID.upper()}'::uuid", UUID)]:
        db.execute(f"SELECT erasure.erase_subject({typed}, gen_random_uuid()::text)")
        assert is_fenced(db, text)
        db.fails("RE001", f"SELECT erasure.guard_subject({typed})")


def test_fences_outlast_a_change_of_encoding(new_db):
    hashes = set()
    for encoding in ["UTF8", "LATIN1"]:
        db = new_db(options=f"TEMPLATE template0 ENCODING {encoding} LOCALE 'C'")
        db.execute(USERS)
        erase(db, "zoë")
        hashes.add(db.value("SELECT key_hash FROM erasure.fences"))
    assert len(hashes) == 1


def test_rotation_keeps_what_was_stored(db, secret):
    db.execute(USERS + "INSERT INTO users VALUES (3, 'sub_cy')")
    receipt = erase(db, "sub_ann", "idempotency-key-0001")
    db.execute("SELECT erasure.place_hold('subject', 'sub_cy', 'a court order')")
    secret("second", KEY[::-1])
    db.execute("SELECT erasure.rotate_hash_key('second'), erasure.rotate_hash_key('second')")
    db.fails("22023", "SELECT erasure.rotate_hash_key('hash_key')")

    db.fails("RE001", "INSERT INTO users VALUES (1, 'sub_ann')")
    db.fails("RE004", ERASE, "sub_cy")
    db.fails("RE003", "SELECT erasure.erase_subject('sub_bob', 'idempotency-key-0001')")
    assert erase(db, "sub_ann", "idempotency-key-0001") == receipt
    assert db.value("SELECT erasure.status('sub_ann', %s)", receipt["operationId"]) == receipt
    erase(db, "sub_bob")
    newest = db.value("SELECT key_hash FROM erasure.fences WHERE key_generation = 2")
    assert newest == hmac.digest(KEY[::-1], b"erasure-subject\0sub_bob", "sha256")

    secret("hash_key", None)
    db.connect().fails("RE006", "SELECT erasure.is_fenced('sub_ann')")


def test_sessions_that_race_a_rotation(db, secret):
    db.execute(USERS + VISITS)
    secret("second", KEY[::-1])
    writer, twin, rotator = db.connect(), db.connect(), db.connect()
    writer.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; INSERT INTO visits VALUES ('sub_bob')")
    twin.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT erasure.is_fenced('sub_bob')")

    rotator.execute("BEGIN; SELECT erasure.rotate_hash_key('second')")
    receipt = erase(rotator, "sub_ann", "idempotency-key-0001")
    writing = writer.background("INSERT INTO visits VALUES ('sub_ann')")
    replaying = twin.background("SELECT erasure.erase_subject('sub_ann', 'idempotency-key-0001')")
    db.wait_until_blocked(writer)
    db.wait_until_blocked(twin)
    rotator.execute("COMMIT")
    assert replaying.result() == receipt
    twin.execute("COMMIT")
    with raises("RE001"):
        writing.result()


def test_no_subject_reaches_the_log(db):
    db.execute("CREATE TABLE users (id int PRIMARY KEY)")
    db.execute("SELECT erasure.register_subject('users', 'id', identity => 'retain')")
    erase(db, "918273645")
    db.fails("22P02", ERASE, "x918273645")
    db.fails("RE001", ERASE, "918273645")
    db.fails("RE001", "INSERT INTO users VALUES (918273645)")
    assert "918273645" not in db.cluster.log()
