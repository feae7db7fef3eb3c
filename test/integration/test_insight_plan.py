"""plan and diagram."""

import pytest

from schemas import contents

FORUM = """
    CREATE TABLE users (id int PRIMARY KEY, sub text NOT NULL UNIQUE);
    CREATE TABLE posts (id int PRIMARY KEY, author_id int REFERENCES users ON DELETE CASCADE,
                        editor_id int REFERENCES users ON DELETE SET NULL);
    CREATE TABLE replies (post_id int REFERENCES posts ON DELETE CASCADE,
                          author_id int REFERENCES users ON DELETE CASCADE);
    CREATE TABLE invoices (user_id int, paid boolean);
    INSERT INTO users VALUES (1, 'ann'), (2, 'bob');
    INSERT INTO posts VALUES (1, 1, 1), (2, 2, 1), (3, 2, 2);
    INSERT INTO replies VALUES (1, 1), (1, 2), (2, 1), (3, 2);
    INSERT INTO invoices VALUES (1, true), (1, true), (2, false);
    SELECT erasure.register_subject('users', 'sub', identity => 'retain');
    SELECT erasure.link('invoices', 'user_id', 'users');
    SELECT erasure.set_rule('subject', 'invoices', 'user_id', 'retain', legal_basis => 'tax law');
    SELECT erasure.set_rule('subject', 'invoices', 'user_id', 'restrict', condition => 'NOT paid', name => 'unpaid');
"""
TOTALS = (
    "SELECT relation::text, action, sum(rows) FROM erasure.plan('subject', %s) GROUP BY 1, 2 ORDER BY 1, 2"
)
ANN = [
    ("invoices", "retain", 2),
    ("posts", "delete", 1),
    ("posts", "detach", 1),
    ("replies", "delete", 3),
    ("users", "delete", 1),
]


@pytest.fixture
def forum(db):
    db.execute(FORUM)
    return db


def test_counts_each_row_once_and_writes_nothing(forum):
    before = contents(forum)
    forum.execute("BEGIN READ ONLY")
    assert forum.rows(TOTALS, "ann") == ANN
    assert forum.value("SELECT pg_current_xact_id_if_assigned()") is None
    forum.execute("COMMIT")
    assert contents(forum) == before
    assert forum.value("SELECT erasure.erase_subject('ann', 'an-idempotency-key')")["status"] == "completed"
    assert forum.value("SELECT rows_deleted FROM erasure.operations") == 5


def test_does_not_wait_for_writers(forum):
    writer = forum.connect()
    writer.execute("BEGIN; SELECT erasure.guard_subject('ann'); SELECT FROM users, posts FOR UPDATE")
    forum.execute("SET lock_timeout = '5 s'")
    assert forum.rows(TOTALS, "ann") == ANN


def test_lists_every_step_without_a_key(forum):
    steps = forum.rows("SELECT step, via, action, rows, detail FROM erasure.plan(' Subject ')")
    assert steps[0] == (1, "root", "delete", None, None)
    assert steps[-1][1] == "public.replies (post_id) -> public.posts"
    assert [step[2:] for step in steps if "invoices" in step[1]] == [
        ("restrict", None, "rule unpaid; where (NOT paid)"),
        ("retain", None, "rule default; tax law"),
    ]
    assert len(steps) == 7


def test_shows_blockers_with_their_fixes(forum):
    assert ("invoices", "restrict", 1) in forum.rows(TOTALS, "bob")
    forum.execute("CREATE TABLE orders (user_id int REFERENCES users); INSERT INTO orders VALUES (1), (1)")
    rows, fix = forum.row("SELECT rows, fix FROM erasure.plan('subject', 'ann') WHERE action = 'undecided'")
    assert rows == 2
    assert "set_rule('subject', 'public.orders', 'user_id'" in fix


def test_shows_holds_without_their_reasons(forum):
    hold = forum.value("SELECT erasure.place_hold('subject', 'ann', 'a confidential inquiry')")
    detail, fix = forum.row("SELECT detail, fix FROM erasure.plan('subject', 'ann') WHERE action = 'hold'")
    assert str(hold) in detail
    assert "confidential" not in detail
    assert forum.count("erasure.plan('subject', 'bob') WHERE action = 'hold'") == 0
    forum.execute(fix)
    assert forum.rows(TOTALS, "ann") == ANN


def test_follows_subject_from_to_the_account_and_its_other_subs(db):
    db.execute("""
        CREATE TABLE users (id int PRIMARY KEY);
        CREATE TABLE identities (uid text PRIMARY KEY, user_id int NOT NULL REFERENCES users ON DELETE CASCADE);
        INSERT INTO users VALUES (1), (2);
        INSERT INTO identities VALUES ('github|1', 1), ('google|1', 1), ('github|2', 2);
        SELECT erasure.register_subject('users', 'id', identity => 'retain', subject_from => 'identities.uid');
        SELECT erasure.place_hold('subject', 'google|1', 'an inquiry')""")
    assert db.rows(TOTALS, "github|1") == [
        ("identities", "delete", 2),
        ("users", "delete", 1),
        ("users", "hold", None),
    ]
    assert db.rows(TOTALS, "nobody") == []
    assert db.count("erasure.export_subject('google|1')") == 3


def test_takes_a_workspace_by_its_number(db):
    db.execute("""
        CREATE TABLE orgs (id bigint PRIMARY KEY);
        INSERT INTO orgs VALUES (7);
        SELECT erasure.register_workspace('orgs', 'id')""")
    for key in ["7", "'007'"]:
        assert db.rows(f"SELECT relation::text, rows FROM erasure.plan('workspace', {key})") == [("orgs", 1)]


def test_refuses_bad_arguments(forum):
    forum.fails("22023", "SELECT erasure.plan('user')")
    forum.fails("22004", "SELECT erasure.plan(NULL)")
    forum.fails("22023", "SELECT erasure.plan('subject', '')")
    forum.fails("RE006", "SELECT erasure.plan('workspace')")
    forum.fails("22023", "SELECT erasure.diagram('subject', 0)")


def test_everything_that_only_reads_works_on_a_standby(new_cluster):
    primary = new_cluster()
    db = primary.create_database("app")
    db.execute(FORUM + "SELECT erasure.place_hold('subject', 'bob', 'an inquiry')")
    standby = primary.standby()
    primary.wait_for_replay(standby)
    copy = standby.database("app")
    assert copy.rows(TOTALS, "ann") == ANN
    assert ("users", "hold", None) in copy.rows(TOTALS, "bob")
    for source in ["diagram('subject')", "lint()", "residue('ann')", "export_subject('ann')"]:
        query = f"SELECT * FROM erasure.{source}"
        assert copy.rows(query) == db.rows(query) != []


def test_diagram_draws_each_table_and_edge(forum):
    lines = [line.strip() for line in forum.value("SELECT erasure.diagram('subject')").splitlines()]
    assert [line for line in lines if not line.startswith("classDef")] == [
        "flowchart LR",
        't0["users"]:::origin',
        't1["posts"]:::goes',
        't2["replies"]:::goes',
        't3["invoices"]:::blocks',
        't0 -->|"author_id: delete<br>editor_id: detach"| t1',
        't0 -->|"author_id: delete"| t2',
        't0 -.->|"user_id: restrict or retain"| t3',
        't1 -->|"post_id: delete"| t2',
    ]
    assert "t1 -->" not in forum.value("SELECT erasure.diagram('subject', depth => 1)")


def test_diagram_keeps_names_as_text(forum):
    forum.execute('CREATE TABLE "<b>""x""]|%%" (user_id int REFERENCES users ON DELETE CASCADE)')
    assert '["#60;b#62;#34;x#34;#93;#124;#37;#37;"]' in forum.value("SELECT erasure.diagram('subject')")
