"""Each action, and what happens where several meet."""

import re

import pytest

from schemas.app import ADDRESSES, INVOICES, KEYED_INVOICES, every_mode, subject_modes

# A message is reached from its sender directly, and from its thread one step later.
MESSAGES = """
    CREATE TABLE threads (id int PRIMARY KEY, user_id int REFERENCES users ON DELETE CASCADE);
    CREATE TABLE messages (id int PRIMARY KEY, sender int, thread_id int, a text DEFAULT 'a', b text DEFAULT 'b');
    CREATE TABLE reactions (id int, message_id int REFERENCES messages ON DELETE CASCADE);
    INSERT INTO threads VALUES (1, 1), (2, 2);
    INSERT INTO messages VALUES (1, 1, 1), (2, 2, 2);
    INSERT INTO reactions VALUES (1, 1), (2, 2);
"""
either_edge_first = pytest.mark.parametrize(
    "keys", [("sender", "thread_id"), ("thread_id", "sender")], ids="-".join
)


def setup_messages(app):
    app.setup(MESSAGES)
    app.link("messages", "sender")
    app.link("messages", "thread_id", "threads")


@every_mode
def test_undecided_key_blocks_only_for_a_row_that_refers(app):
    app.setup(KEYED_INVOICES)

    app.blocked("invoices", "user_id")
    app.erase("cy")

    assert app.ids("users") == [1, 2]


def test_blocked_error_names_every_key_and_calls_that_settle_them(app):
    app.setup(
        KEYED_INVOICES
        + """CREATE TABLE "Odd one" ("User" int REFERENCES users ON DELETE RESTRICT); INSERT INTO "Odd one" VALUES (1)"""
    )

    reason = app.blocked("invoices", "Odd one")
    for call in re.findall(r"erasure\.set_rule\(.*?'delete'.*?\)", reason):
        app.execute(f"SELECT {call}")
    app.erase()

    assert app.ids("invoices") == [4]


@every_mode
def test_undecided_delete_leaves_set_null_and_rules_alone(app):
    app.setup(
        KEYED_INVOICES
        + """CREATE TABLE likes (id int, a int REFERENCES users ON DELETE SET NULL, b int REFERENCES invoices);
             INSERT INTO likes VALUES (1, 1, 4), (2, 2, 1)""",
        undecided="delete",
    )
    app.rule("likes", "b", "detach")

    app.erase()

    assert (app.ids("invoices"), app.table("likes")) == ([4], [(1, None, 4), (2, 2, None)])


@every_mode
def test_undecided_key_is_settled_by_another_edges_assignments(app):
    app.setup("""
        CREATE TABLE edits (id int, author int REFERENCES users, editor int REFERENCES users);
        INSERT INTO edits VALUES (1, 1, 1)""")
    app.rule("edits", "author", "detach", "editor = NULL")

    app.erase()

    assert app.table("edits") == [(1, None, None)]


@every_mode
@pytest.mark.parametrize(
    ("action", "assignments", "left"),
    [
        ("detach", None, (None, "street")),
        ("anonymize", "user_id = 3, address = '[removed]'", (3, "[removed]")),
    ],
)
def test_walk_stops_at_rows_that_stay(app, action, assignments, left):
    app.setup(INVOICES.replace("user_id int", "user_id int REFERENCES users ON DELETE CASCADE"))
    app.rule("invoices", "user_id", action, assignments)

    app.erase()

    assert app.table("invoices", "id, user_id, address") == [
        (1, *left),
        (2, *left),
        (3, *left),
        (4, 2, "street"),
    ]
    assert app.ids("lines") == [1, 2, 3, 4]


@every_mode
def test_assignments_read_the_row_as_it_was_and_apply_once(app):
    app.setup(KEYED_INVOICES)
    app.rule("invoices", "user_id", "detach", "address = address || user_id, (state) = ROW(upper(state))")

    app.erase()

    assert app.table("invoices")[:2] == [(1, None, "DRAFT", "street1"), (2, None, "PAID", "street1")]


@every_mode
def test_anonymize_under_a_tombstone_may_keep_the_reference(app):
    app.setup(KEYED_INVOICES)
    app.rule("users", None, "anonymize", "email = NULL")
    app.rule("invoices", "user_id", "anonymize", "address = address || '!'")

    app.erase()

    assert app.table("invoices", "id, user_id, address")[2:] == [(3, 1, "street!"), (4, 2, "street")]


@every_mode
def test_retain_keeps_rows_and_records_why(app):
    app.setup(INVOICES)
    app.link("invoices", "user_id")
    app.rule("invoices", "user_id", "retain", condition="state = 'paid'", legal_basis="Tax law")

    operation = app.erase()

    assert app.table("invoices") == [(2, 1, "paid", "street"), (4, 2, "draft", "street")]
    assert app.ids("lines") == [2, 4]
    counts = app.value("SELECT counts FROM erasure.receipts WHERE operation_id = %s", operation)
    assert [(count["rows"], count["legalBasis"]) for count in counts if count["action"] == "retain"] == [
        (1, "Tax law")
    ]
    app.execute("UPDATE invoices SET state = 'archived' WHERE id = 2")


@every_mode
def test_restrict_blocks_until_no_row_meets_its_condition(app):
    app.setup(KEYED_INVOICES, undecided="delete")
    app.rule("invoices", "user_id", "restrict", condition="state = 'draft'")

    assert "street" not in app.blocked("invoices")
    app.execute("UPDATE invoices SET state = 'paid' WHERE id = 1")
    app.erase()

    assert app.ids("invoices") == [4]


@every_mode
def test_conditions_are_tried_in_name_order(app):
    app.setup(KEYED_INVOICES)
    app.rule("invoices", "user_id", "detach", "address = 'rest'", name="a")
    app.rule("invoices", "user_id", "delete", condition="state IS NOT NULL", name="c")
    app.rule("invoices", "user_id", "detach", "address = 'paid'", condition="state = 'paid'", name="b")

    app.erase()

    assert app.table("invoices", "id, address") == [(2, "paid"), (3, "rest"), (4, "street")]


@every_mode
def test_rule_replaces_the_one_of_the_same_name(app):
    app.setup(KEYED_INVOICES)
    app.rule("invoices", "user_id", "restrict")
    app.rule("public.invoices", " USER_ID ", "delete")

    app.erase()

    assert (app.ids("invoices"), app.count("erasure.rules")) == ([4], 1)


def test_rule_of_one_scope_does_not_act_in_the_other(app):
    app.setup(
        KEYED_INVOICES
        + "CREATE TABLE orgs (id int PRIMARY KEY); ALTER TABLE users ADD org int REFERENCES orgs"
    )
    app.call("register_workspace", "orgs", "id")
    app.call("set_rule", "workspace", "invoices", "user_id", "delete")

    app.blocked("invoices")


@every_mode
def test_conditions_see_the_data_as_it_was_before_the_erasure(app):
    app.setup(
        INVOICES + "CREATE TABLE payments (invoice_id int, user_id int REFERENCES users ON DELETE CASCADE)"
    )
    app.execute(
        "INSERT INTO payments VALUES (1, 1); ALTER TABLE invoices ADD FOREIGN KEY (user_id) REFERENCES users"
    )
    app.rule("invoices", "user_id", "delete")
    paid = "EXISTS (SELECT FROM payments p JOIN users u ON u.id = p.user_id WHERE p.invoice_id = invoices.id)"
    app.rule("invoices", "user_id", "detach", condition=paid, name="paid")

    app.erase()

    assert app.ids("invoices") == [1, 4]


@every_mode
def test_sole_owner_blocks(app):
    app.setup("""
        CREATE TABLE members (team int, user_id int REFERENCES users ON DELETE CASCADE);
        INSERT INTO members VALUES (1, 1), (1, 2)""")
    alone = "NOT EXISTS (SELECT FROM members m WHERE m.team = members.team AND m.user_id <> members.user_id)"
    app.rule("members", "user_id", "restrict", condition=alone)

    app.erase("ann")

    app.blocked("members", key="bob")


@every_mode
@either_edge_first
@pytest.mark.parametrize("other", ["delete", "detach", "retain"])
def test_restrict_wins(app, keys, other):
    setup_messages(app)
    app.rule("messages", keys[0], "restrict")
    app.rule("messages", keys[1], other, legal_basis="Law" if other == "retain" else None)

    app.blocked("messages")


@every_mode
@either_edge_first
def test_retain_against_delete_blocks(app, keys):
    setup_messages(app)
    app.rule("messages", keys[0], "retain", legal_basis="Law")

    app.blocked("messages")


@every_mode
@either_edge_first
@pytest.mark.parametrize("action", ["detach", "anonymize"])
def test_delete_beats_assignments_that_clear_its_own_key(app, keys, action):
    setup_messages(app)
    app.rule("messages", keys[0], action, f"{keys[1]} = NULL" + f", {keys[0]} = 2" * (action == "anonymize"))

    app.erase()

    assert app.ids("messages") == app.ids("reactions") == [2]


@every_mode
@either_edge_first
def test_delete_beats_a_detach_that_would_break_a_constraint(app, keys):
    setup_messages(app)
    app.execute(f"ALTER TABLE messages ADD CHECK ({keys[0]} IS NOT NULL)")
    app.rule("messages", keys[0], "detach")

    app.erase()

    assert app.ids("messages") == [2]


@every_mode
@either_edge_first
def test_assignments_add_up(app, keys):
    setup_messages(app)
    app.rule("messages", keys[0], "detach", f"a = NULL, {keys[1]} = NULL")
    app.rule("messages", keys[1], "anonymize", f"b = 'blank', {keys[1]} = NULL", condition="a = 'a'")

    app.erase()

    assert app.table("messages") == [(1, None, None, None, "blank"), (2, 2, 2, "a", "b")]


@every_mode
def test_undecided_key_under_a_tombstone_blocks(app):
    app.setup(KEYED_INVOICES)
    app.rule("users", None, "anonymize", "email = NULL")

    app.blocked("invoices")
    app.rule("invoices", "user_id", "retain", legal_basis="Tax law")
    app.erase()

    assert app.count("invoices WHERE user_id = 1") == 3


@every_mode
def test_tombstone_follows_links_to_the_values_that_it_blanks(app):
    app.setup("""
        CREATE TABLE mail (id int, address text);
        CREATE TABLE lists (id int, address text REFERENCES users (email) ON DELETE CASCADE ON UPDATE CASCADE);
        INSERT INTO mail SELECT id, email FROM users;
        INSERT INTO lists TABLE mail""")
    app.link("mail", "address", "users", "email")
    app.rule("users", None, "anonymize", "email = 'erased-' || id")

    app.erase()

    assert app.ids("mail") == app.ids("lists") == [2, 3]


@every_mode
@pytest.mark.parametrize("body", ["RETURN NULL", "RETURN OLD"])
def test_trigger_that_swallows_the_tombstone_blocks(app, body):
    app.setup()
    app.rule("users", None, "anonymize", "email = NULL")
    app.trigger("users", "BEFORE UPDATE", body)

    app.blocked("users")


@every_mode
def test_trigger_that_undoes_one_assignment_blocks(app):
    app.setup(KEYED_INVOICES)
    app.rule("invoices", "user_id", "detach", "address = NULL")
    app.trigger("invoices", "BEFORE UPDATE", "NEW.address = OLD.address; RETURN NEW")

    app.blocked("invoices")


@every_mode
def test_assignment_that_changes_nothing_does_not_block(app):
    app.setup(KEYED_INVOICES + "ALTER TABLE invoices ADD changed_at timestamptz")
    app.rule("invoices", "user_id", "detach", "address = 'street', state = NULL")
    app.trigger("invoices", "BEFORE UPDATE", "NEW.changed_at = now(); RETURN NEW")

    app.erase()

    assert app.ids("invoices WHERE user_id IS NULL") == [1, 2, 3]


@every_mode
def test_tombstone_that_refers_to_its_own_child(app):
    app.setup("""
        CREATE TABLE photos (id int PRIMARY KEY, user_id int REFERENCES users ON DELETE CASCADE);
        INSERT INTO photos VALUES (1, 1), (2, 2);
        ALTER TABLE users ADD avatar int REFERENCES photos;
        UPDATE users SET avatar = id WHERE id < 3""")
    app.rule("users", None, "anonymize", "email = NULL, avatar = NULL")

    app.erase()

    assert (app.ids("users"), app.ids("photos")) == ([1, 2, 3], [2])


def test_rule_that_is_needed_by_a_retain_cannot_vanish_silently(app):
    app.setup(KEYED_INVOICES)
    app.rule("users", None, "anonymize", "email = NULL")
    app.rule("invoices", "user_id", "retain", legal_basis="Tax law")

    app.execute(
        "DO $$ BEGIN PERFORM erasure.drop_rule('subject', 'users', NULL); EXCEPTION WHEN OTHERS THEN END $$"
    )
    app.execute(
        "DO $$ BEGIN PERFORM erasure.erase_subject('ann', md5('')); EXCEPTION WHEN OTHERS THEN END $$"
    )

    assert app.count("invoices JOIN users ON users.id = user_id") == 4


@every_mode
def test_rule_on_one_partition_covers_them_all(app):
    app.setup("""
        CREATE TABLE logs (id int, user_id int REFERENCES users) PARTITION BY LIST (id);
        CREATE TABLE one PARTITION OF logs FOR VALUES IN (1)""")
    app.rule("one", "user_id", "detach")
    app.execute(
        "CREATE TABLE two PARTITION OF logs FOR VALUES IN (2); INSERT INTO logs VALUES (1, 1), (2, 1)"
    )

    app.erase()

    assert app.table("logs") == [(1, None), (2, None)]


@subject_modes
def test_subject_from_a_child_of_the_root(app):
    app.execute("""
        CREATE TABLE identities (id int, user_id int REFERENCES users ON DELETE CASCADE, provider text, uid text);
        INSERT INTO identities VALUES (1, 1, 'oidc', 'a-1'), (2, 1, 'oidc', 'a-2'), (3, 2, 'other', 'a-1'),
                                      (4, 2, 'oidc', 'b-1')""")
    app.call(
        "register_subject",
        "users",
        "id",
        "retain",
        subject_from="identities.uid",
        subject_condition="provider = 'oidc'",
    )

    app.erase("a-1")

    assert (app.ids("users"), app.ids("identities")) == ([2, 3], [3, 4])
    assert [app.call("is_fenced", sub) for sub in ["a-1", "a-2", "b-1"]] == [True, True, False]
    app.fails("RE001", "INSERT INTO identities VALUES (5, 2, 'oidc', 'a-2')")
    app.execute("INSERT INTO identities VALUES (5, 2, 'other', 'a-2')")


def test_dump_config_rebuilds_the_set_up(app):
    app.setup(
        INVOICES + ADDRESSES + """CREATE TABLE "it's" ("User" text, "tenant id" int)""", undecided="delete"
    )
    app.link("invoices", "user_id", condition="state <> 'it''s'")
    app.link('"it\'s"', 'lower("User")', "users", "lower(email)")
    app.call("link_by_name", "tenant id", "users")
    app.rule("users", None, "anonymize", r"email = E'\\' || id")
    app.rule(
        "invoices", "user_id", "retain", condition="state = $$paid$$", legal_basis="Tax\nlaw", name="o'clock"
    )
    app.rule("users", "address_id", "delete_orphaned_parent")
    script = app.column("SELECT erasure.dump_config()")
    views = [
        app.table(f"(SELECT v::text FROM erasure.{view} v) t") for view in ["registrations", "links", "rules"]
    ]

    app.execute("DROP EXTENSION erasure CASCADE; CREATE EXTENSION erasure")
    app.psql("\n".join(script * 2))

    assert app.column("SELECT erasure.dump_config()") == script
    assert views == [
        app.table(f"(SELECT v::text FROM erasure.{view} v) t") for view in ["registrations", "links", "rules"]
    ]
