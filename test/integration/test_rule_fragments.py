"""A rule that cannot work is refused when it is set, and a fragment is never more than it claims."""

import psycopg
import pytest

from schemas import contents, difference

SCHEMA = """
    CREATE TABLE notes (id int PRIMARY KEY, user_id int REFERENCES users, body text, owner int, doc jsonb,
                        size int GENERATED ALWAYS AS (length(body)) STORED, author int NOT NULL REFERENCES users);
    INSERT INTO notes VALUES (1, 1, 'a', 1, '{}', DEFAULT, 3), (2, 2, 'b', 2, '{}', DEFAULT, 3);
    CREATE TABLE keyless (a int);
    CREATE VIEW seen AS TABLE notes;
    CREATE TEMP TABLE scratch (a int);
"""

BAD_CONDITIONS = [
    "true) OR (true",
    "true); DELETE FROM notes; SELECT (true",
    "true; DELETE FROM notes",
    "true UNION SELECT true",
    "true ORDER BY 1",
    "true LIMIT 0",
    "true FOR UPDATE",
    "true FROM users",
    "true WHERE false",
    "true INTO copied",
    "true RETURNING *",
    "true AS name",
    "true, true",
    "DISTINCT true",
    "true /*",
    "body = 'open",
    "body = $a$ open",
    "-- nothing",
    "CURRENT OF c",
    "id = $1",
    "count(*) > 0",
    "row_number() OVER () = 1",
    "generate_series(1, 2) = 1",
    "EXISTS (WITH gone AS (DELETE FROM notes RETURNING 1) SELECT FROM gone)",
    "id",
    "missing = 1",
    "users.id = 1",
    "(" * 20000 + "true" + ")" * 20000,
]

BAD_ASSIGNMENTS = [
    "body = NULL WHERE true",
    "body = NULL WHERE true --",
    "body = sub FROM users",
    "body = NULL RETURNING *",
    "body = NULL; DELETE FROM notes",
    "body = NULL /*",
    "body = NULL) SELECT (1",
    "body = $1",
    "body",
    "SET body = NULL",
    "body = NULL,",
    "body = 'a', body = 'b'",
    "missing = 1",
    "id = 'text'",
    "size = 1",
    "ctid = NULL",
    "body = max(body)",
]

BAD_KEYS = [
    "",
    "*",
    "notes.*",
    "missing",
    "owner,",
    "owner, id",
    "owner) OR (true",
    "owner FROM users",
    "owner; DELETE FROM notes",
    "owner AS name",
    "doc",
    "max(owner)",
    "generate_series(1, owner)",
    "$1",
    "1",
    "(random() * owner)::int",
    "(SELECT min(id) FROM users)",
    None,
]

UNWORKABLE = [
    "set_rule('subject', 'notes', 'user_id', 'shred')",
    "set_rule('subject', 'notes', 'user_id', NULL)",
    "set_rule('person', 'notes', 'user_id', 'delete')",
    "set_rule(NULL, 'notes', 'user_id', 'delete')",
    "set_rule('subject', NULL, 'user_id', 'delete')",
    "set_rule('subject', 'notes', 'missing', 'delete')",
    "set_rule('subject', 'notes', 'owner', 'delete')",
    "set_rule('subject', 'notes', 'user_id', 'delete', parent => 'keyless')",
    "set_rule('subject', 'notes', 'user_id', 'delete', 'body = NULL')",
    "set_rule('subject', 'notes', 'user_id', 'restrict', 'body = NULL')",
    "set_rule('subject', 'notes', 'user_id', 'retain', legal_basis => 'Law')",
    "set_rule('subject', 'notes', 'user_id', 'anonymize')",
    "set_rule('subject', 'notes', 'user_id', 'anonymize', 'body = NULL')",
    "set_rule('subject', 'notes', 'author', 'detach')",
    "set_rule('subject', 'notes', 'author', 'anonymize', 'author = NULL')",
    "set_rule('subject', 'notes', NULL, 'anonymize', 'body = NULL')",
    "set_rule('subject', 'users', NULL, 'anonymize')",
    "set_rule('subject', 'users', NULL, 'detach')",
    "link('seen', 'owner', 'users')",
    "link('scratch', 'a', 'users')",
    "link('erasure.receipts', 'attempts', 'users')",
    "link('pg_class', 'relpages', 'users')",
    "link('notes', 'owner', 'keyless')",
    "link('notes', 'owner', 'users', 'missing')",
    "link('notes', 'owner', NULL)",
    "link_by_name('', 'users')",
    "link_by_name(NULL, 'users')",
    "link_by_name('owner', 'keyless')",
    "link_by_name('owner', 'users', 'id, sub')",
]


def accepted(app, calls):
    """The calls that do not fail with a class 22 or 42 state, or a limit's, with what they did instead."""
    before, found = contents(app.db), {}
    for query, *arguments in calls:
        label = str(arguments[0])[:60] if arguments else query
        try:
            with app.connection.transaction(force_rollback=True):
                app.execute(f"SELECT erasure.{query}", *arguments)
            found[label] = "accepted"
        except psycopg.Error as error:
            if error.sqlstate[:2] not in ("22", "42", "54", "0A"):
                found[label] = f"{error.sqlstate} {error}"
    assert difference(before, contents(app.db)) == {}
    return found


@pytest.mark.parametrize(
    ("query", "fragments"),
    [
        ("set_rule('subject', 'notes', 'user_id', 'delete', condition => %s)", BAD_CONDITIONS),
        ("link('notes', 'owner', 'users', condition => %s)", BAD_CONDITIONS),
        (
            "register_subject('users', 'id', 'retain', subject_from => 'keyed.uid', subject_condition => %s)",
            BAD_CONDITIONS,
        ),
        ("set_rule('subject', 'notes', 'user_id', 'detach', %s)", BAD_ASSIGNMENTS),
        ("link('notes', %s, 'users')", BAD_KEYS),
    ],
    ids=["rule condition", "link condition", "subject condition", "assignments", "key"],
)
def test_bad_fragments_are_refused(app, query, fragments):
    app.setup(
        SCHEMA
        + "CREATE TABLE keyed (id int, body text, uid text, user_id int REFERENCES users ON DELETE CASCADE)"
    )
    sound = "owner" if fragments is BAD_KEYS else "body = 'a'"

    assert accepted(app, [(query, fragment) for fragment in [sound, *fragments]]) == {sound: "accepted"}


@pytest.mark.parametrize(
    ("assignments", "mistake"),
    [
        (" Set body = NULL", "without the word SET"),
        ("body = NULL;\n", "semicolon"),
        ("body = NULL, ", "comma"),
    ],
)
def test_the_mistake_in_a_set_list_is_named(app, assignments, mistake):
    app.setup(SCHEMA)

    with pytest.raises(psycopg.errors.SyntaxError, match=mistake):
        app.call("set_rule", "subject", "notes", "user_id", "detach", assignments)


def test_rules_that_cannot_work_are_refused(app):
    app.setup(SCHEMA)

    assert accepted(app, [(query,) for query in UNWORKABLE]) == {}


def test_key_with_several_edges_needs_its_parent_named(app):
    app.setup(SCHEMA)
    app.link("notes", "owner", "users")
    app.link("notes", "owner", "notes")

    assert accepted(app, [("set_rule('subject', 'notes', 'owner', 'detach')",)]) == {}


def test_detach_of_an_expression_needs_assignments(app):
    app.setup(SCHEMA)
    app.link("notes", "doc->>'user'")

    assert accepted(app, [("set_rule('subject', 'notes', $$doc->>'user'$$, 'detach')",)]) == {}


@pytest.mark.parametrize(
    ("key", "assignments", "condition"),
    [
        ("  USER_ID\r\n", "\r\nBODY\t=\r\n'gone'\r\n", " ID = 1\r\n"),
        ('"user_id"', "body = 'gone' -- why", "id = 1 -- why"),
        ("user_id", "body = /* ) */ $x$gone$x$", "notes.id = 1 AND body <> '); --' AND body NOT LIKE '%s%'"),
        ("(user_id)", "(body, owner) = (SELECT 'gone', 0)", "id IN (SELECT id FROM users WHERE sub = 'ann')"),
        ("user_id", "body = 'gone', doc['user'] = 'null', owner = DEFAULT", "doc ? 'x' OR body <> '$1'"),
    ],
)
def test_fragments_as_people_type_them(app, key, assignments, condition):
    app.setup(SCHEMA)
    app.call("set_rule", " Subject ", "notes", key, "DETACH ", assignments, condition)

    app.erase()

    assert app.table("notes", "id, user_id, body") == [(1, None, "gone"), (2, 2, "b")]


def test_columns_and_tables_may_have_any_name(app):
    names = ["k", "k0", "k1", "keys", "key", "c", "p", "t", "old", "new", "value", "step", "tid", "unnest"]
    app.setup()
    for name in names:
        columns = ", ".join(f'"{column}" int DEFAULT 1' for column in names)
        app.execute(f'CREATE TABLE "{name}" (id int, user_id int REFERENCES users, {columns})')
        app.execute(f'INSERT INTO "{name}" VALUES (1, 1), (2, 2)')
        app.rule(
            f'"{name}"',
            "user_id",
            "detach",
            "k = k + keys",
            condition=" AND ".join(f'"{n}" = 1' for n in names),
        )

    app.erase()

    for name in names:
        assert app.table(f'"{name}"', "id, user_id, k") == [(1, None, 2), (2, 2, 1)]


def test_fragment_keeps_the_search_path_that_it_was_set_with(app):
    app.setup(
        SCHEMA
        + """CREATE SCHEMA right_one; CREATE FUNCTION right_one.blank() RETURNS text RETURN 'right';
             CREATE SCHEMA wrong_one; CREATE FUNCTION wrong_one.blank() RETURNS text RETURN 'wrong'"""
    )
    app.execute("SET search_path = right_one, public")
    app.rule("notes", "user_id", "detach", "body = blank()")
    app.execute("SET search_path = wrong_one, public")

    app.erase()

    assert app.table("notes", "id, body") == [(1, "right"), (2, "b")]
