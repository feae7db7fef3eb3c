"""Input as it comes from files and keyboards does what clean input does, or is refused with the cause."""

import pytest

from support.fence import USERS

PADDED = ["{}\r", " {}", "\ufeff{}"]
ERASE = "SELECT erasure.erase_subject(%s, 'an-idempotency-key')"


@pytest.fixture
def app(emptied_db):
    emptied_db.execute(USERS)
    return emptied_db


@pytest.mark.parametrize("padded", PADDED)
def test_a_padded_name_does_not_pass_for_someone_with_no_rows(app, padded):
    app.execute("""
        CREATE TABLE teams AS SELECT 'acme' AS slug;
        ALTER TABLE teams ADD PRIMARY KEY (slug);
        SELECT erasure.register_workspace('teams', 'slug')""")
    for call, name in [
        ("erase_subject(%s, 'an-idempotency-key')", "sub_ann"),
        ("export_subject(%s)", "sub_ann"),
        ("plan('subject', %s)", "sub_ann"),
        ("place_hold('subject', %s, 'case 1')", "sub_ann"),
        ("delete_workspace(%s, 'an-idempotency-key')", "acme"),
    ]:
        app.fails("22023", f"SELECT erasure.{call}", padded.format(name), match="around it")
    waiting = "CALL erasure.erase_subject_and_wait(%s, 'an-idempotency-key', NULL)"
    app.fails("22023", waiting, padded.format("sub_ann"), match="around it")


def test_a_subject_that_is_stored_with_padding_is_erased_and_retried(app):
    app.execute("UPDATE users SET sub = 'sub_bob ' WHERE sub = 'sub_ann'")
    receipt = app.value(ERASE, "sub_bob ")
    assert app.count("users WHERE sub = 'sub_bob '") == 0
    assert app.count("users WHERE sub = 'sub_bob'") == 1
    assert app.value(ERASE, "sub_bob ") == receipt


def test_a_uuid_in_capitals_does_not_pass_for_someone_with_no_rows(app):
    small = "aaaaaaaa-0000-4000-8000-000000000001"
    app.execute("UPDATE users SET sub = %s WHERE id = 1", small)
    app.fails("22023", ERASE, small.upper(), match="in capitals")
    app.execute("UPDATE users SET sub = %s WHERE id = 2", small.upper())
    app.execute(ERASE, small.upper())
    assert app.column("SELECT sub FROM users") == [small]


@pytest.mark.parametrize("key_type", ["uuid", "citext"])
def test_a_uuid_may_have_capitals_where_the_key_ignores_them(db, key_type):
    db.execute(f"""
        CREATE EXTENSION citext;
        CREATE TABLE users (id {key_type} PRIMARY KEY);
        INSERT INTO users VALUES ('aaaaaaaa-0000-4000-8000-000000000001');
        SELECT erasure.register_subject('users', 'id', identity => 'retain')""")
    db.execute(ERASE, "AAAAAAAA-0000-4000-8000-000000000001")
    assert db.count("users") == 0


def test_a_number_may_be_padded(app):
    app.execute("SELECT erasure.register_subject('users', 'id', identity => 'retain')")
    app.execute(ERASE, " 1\r\n")
    assert app.count("users WHERE id = 1") == 0


@pytest.mark.parametrize("padded", PADDED)
def test_residue_ignores_padding(app, padded):
    assert app.column("SELECT column_name FROM erasure.residue(%s)", padded.format("sub_ann")) == ["sub"]


@pytest.mark.parametrize("name", ["visits.user_id", "%_id", "*_id"])
def test_a_link_by_name_takes_no_table_and_no_pattern(app, name):
    app.fails("22023", "SELECT erasure.link_by_name(%s, 'users')", name, match="one column's name")
