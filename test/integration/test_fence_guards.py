"""Guard triggers: what they refuse, where they appear, and that they stay out of a migration's way."""

import pytest

from support.fence import ERASE, USERS, VISITS, WORKSPACES, erase, guarded_tables, is_fenced


@pytest.fixture
def app(db):
    db.execute(USERS)
    return db


@pytest.mark.parametrize(
    ("columns", "link", "erased", "others"),
    [
        ("sub varchar(20)", "'sub', 'users', 'sub'", "'sub_ann'", ["'sub_bob'", "NULL", "'SUB_ANN'"]),
        ("user_id bigint", "'user_id', 'users'", "1", ["2", "99"]),
        ("user_id text", "'user_id', 'users'", "'1'", ["'2'", "'not a number'"]),
        (
            "address text",
            "'lower(address)', 'users', 'email'",
            "'ANN@example.invalid'",
            ["'bob@example.invalid'"],
        ),
        ("payload jsonb", "$$payload->>'user'$$, 'users', 'sub'", """'{"user": "sub_ann"}'""", ["'{}'"]),
        ("readers int[]", "'readers', 'users'", "'{2,NULL,1}'", ["'{2}'", "'{}'"]),
        ("a int, b text", "'a, b', 'users', 'id, sub'", "1, 'sub_ann'", ["1, 'sub_bob'", "1, NULL"]),
        (
            "kind text, owner int",
            "'owner', 'users', condition => $$kind = 'User'$$",
            "'User', 1",
            ["'Team', 1"],
        ),
        (
            "kind text, owner int",
            "'owner', 'users', condition => $$t.kind IN (SELECT 'User')$$",
            "'User', 1",
            ["'Team', 1", "NULL, 1"],
        ),
    ],
)
def test_every_kind_of_link_is_guarded(app, columns, link, erased, others):
    app.execute(
        f"CREATE TABLE t ({columns}); SELECT erasure.link('t', {link}); INSERT INTO t VALUES ({erased})"
    )
    erase(app, "sub_ann")
    assert app.count("t") == 0
    app.fails("RE001", f"INSERT INTO t VALUES ({erased})", match="public.t")
    for row in others:
        app.execute(f"INSERT INTO t VALUES ({row})")
    names = ", ".join(column.split()[0] for column in columns.split(", "))
    app.fails("RE001", f"UPDATE t SET ({names}) = ROW({erased})")


@pytest.mark.parametrize(
    ("kind", "anns", "bobs"),
    [
        ("timestamp", "2020-01-02 03:04:05.6", "2020-01-02 03:04:05"),
        ("timestamptz", "2020-01-02 03:04:05+00", "2020-01-02 03:04:06+00"),
        ("timestamptz", "0044-03-15 12:00:00+00 BC", "0044-03-15 12:00:00+00"),
        ("date", "0044-03-15 BC", "0044-03-15"),
        ("interval", "1 day 02:00:00", "1 day"),
        ("float8", "0.30000000000000004", "0.3"),
        ("daterange", "[2020-01-02,2020-01-03)", "[2020-01-02,2020-01-04)"),
    ],
)
@pytest.mark.parametrize("is_text", [True, False], ids=["text", "same type"])
def test_a_link_is_guarded_whatever_the_sessions_styles(app, kind, anns, bobs, is_text):
    app.execute(f"""
        ALTER TABLE users ADD mark {kind};
        UPDATE users SET mark = CASE sub WHEN 'sub_ann' THEN '{anns}' ELSE '{bobs}' END::{kind};
        CREATE TABLE t (mark {"text" if is_text else kind});
        INSERT INTO t VALUES ('{anns}'), ('{bobs}');
        SELECT erasure.link('t', 'mark', 'users', 'mark')""")
    eraser = app.connect()
    eraser.execute("""
        SET timezone = 'Asia/Tokyo'; SET datestyle = German; SET intervalstyle = iso_8601; SET extra_float_digits = 0""")
    erase(eraser, "sub_ann")
    assert app.count("t") == 1
    for session in [app, eraser]:
        session.fails("RE001", f"INSERT INTO t VALUES ('{anns}')")
        session.execute(f"INSERT INTO t VALUES ('{bobs}')")


@pytest.mark.parametrize(("child", "parent"), [("date", "timestamp"), ("timestamp", "timestamptz")])
def test_a_link_between_two_types_of_time_needs_a_cast(app, child, parent):
    app.execute(f"ALTER TABLE users ADD mark {parent}; CREATE TABLE t (mark {child})")
    app.fails("42804", "SELECT erasure.link('t', 'mark', 'users', 'mark')")


def test_copy_merge_and_replica_mode_are_guarded(app):
    app.execute(VISITS)
    erase(app, "sub_ann")
    app.fails(
        "RE001", "MERGE INTO visits USING (SELECT) s ON false WHEN NOT MATCHED THEN INSERT VALUES ('sub_ann')"
    )
    app.fails("RE001", "SET LOCAL session_replication_role = replica; INSERT INTO visits VALUES ('sub_ann')")
    with pytest.raises(RuntimeError, match="profile_erased"):
        app.psql("COPY visits FROM STDIN;\nsub_bob\nsub_ann\n\\.\n")
    assert app.count("visits") == 0


def test_a_before_trigger_cannot_fill_in_an_erased_key(app):
    app.execute(VISITS + "INSERT INTO visits VALUES ('sub_bob'); ALTER TABLE visits ADD note text")
    erase(app, "sub_ann")
    app.execute("""
        CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.sub := 'sub_ann'; RETURN NEW; END $$;
        CREATE TRIGGER zzz BEFORE INSERT OR UPDATE ON visits FOR EACH ROW EXECUTE FUNCTION fill()""")
    app.fails("RE001", "INSERT INTO visits DEFAULT VALUES")
    app.fails("RE001", "UPDATE visits SET note = 'x'")


def test_copies_that_triggers_make_are_swept(app):
    app.execute(f"""{VISITS}
        CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS
          $$ BEGIN INSERT INTO visits VALUES (OLD.sub); RETURN NULL; END $$;
        CREATE TRIGGER audit AFTER DELETE ON users FOR EACH ROW EXECUTE FUNCTION audit()""")
    app.execute("BEGIN")
    erase(app, "sub_ann")
    assert app.count("visits") == 0
    app.fails("RE001", "INSERT INTO visits VALUES ('sub_ann')")


def test_retained_rows_can_still_be_updated(app):
    app.execute("""
        CREATE TABLE invoices (subs text[], paid boolean);
        INSERT INTO invoices VALUES ('{sub_ann}', false);
        SELECT erasure.link('invoices', 'subs', 'users', 'sub');
        SELECT erasure.set_rule('subject', 'invoices', 'subs', 'retain', legal_basis => 'tax')""")
    erase(app, "sub_ann")
    assert app.value("UPDATE invoices SET paid = true, subs = subs || '{sub_bob}' RETURNING paid")
    app.fails("RE001", "INSERT INTO invoices TABLE invoices")


def test_signing_up_again_frees_the_address_but_not_the_sub(app):
    app.execute(
        "CREATE TABLE mail (recipient text); SELECT erasure.link('mail', 'recipient', 'users', 'email')"
    )
    send = "INSERT INTO mail VALUES ('ann@example.invalid')"
    erase(app, "sub_ann")
    app.fails("RE001", send)
    app.fails("RE001", "INSERT INTO users VALUES (3, 'sub_ann', 'ann@example.invalid')")
    app.execute("INSERT INTO users VALUES (3, 'sub_ann_2', 'ann@example.invalid')")
    app.execute("ALTER TABLE users ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
    app.execute(send)
    erase(app, "sub_ann_2")
    assert app.count("mail") == 0
    app.fails("RE001", send)


@pytest.mark.parametrize("new_key", ["sub", "NULL", "'gone-' || id"])
def test_a_tombstone_cannot_be_filled_in_or_given_children(app, new_key):
    app.execute("""
        ALTER TABLE users ADD flag boolean;
        CREATE TABLE posts (user_id int REFERENCES users ON DELETE CASCADE);
        INSERT INTO posts VALUES (1), (2)""")
    assignments = "email = NULL" if new_key == "sub" else f"email = NULL, sub = {new_key}"
    app.execute("SELECT erasure.set_rule('subject', 'users', NULL, 'anonymize', %s)", assignments)
    erase(app, "sub_ann")
    assert app.column("SELECT user_id FROM posts") == [2]
    for change in ["email = 'back@example.invalid'", "sub = 'sub_new'", "id = 5"]:
        app.fails("RE001", f"UPDATE users SET {change} WHERE id = 1")
    app.fails("RE001", "INSERT INTO posts VALUES (1)")
    app.execute(
        "UPDATE users SET flag = true; UPDATE users SET email = 'x' WHERE id = 2; INSERT INTO posts VALUES (2)"
    )
    if new_key == "sub":
        app.execute("SELECT erasure.lift_fence('sub_ann', 'came back')")
        app.execute(
            "UPDATE users SET email = 'back@example.invalid' WHERE id = 1; INSERT INTO posts VALUES (1)"
        )


def test_further_root_rows_are_fenced_and_their_holds_count(app):
    app.execute(f"""{VISITS}
        ALTER TABLE users ADD guardian int REFERENCES users;
        UPDATE users SET guardian = 1 WHERE id = 2;
        INSERT INTO visits VALUES ('sub_bob');
        SELECT erasure.set_rule('subject', 'users', 'guardian', 'delete')""")
    hold = app.value("SELECT erasure.place_hold('subject', 'sub_bob', 'a court order')")
    app.fails("RE004", ERASE, "sub_ann", match=str(hold))
    app.execute("SELECT erasure.release_hold(%s)", hold)
    erase(app, "sub_ann")
    assert is_fenced(app, "sub_bob")
    assert app.count("visits") == 0


def test_subject_from_fences_every_sub_of_the_account(db):
    db.execute("""
        CREATE TABLE people (id int PRIMARY KEY, guardian int REFERENCES people);
        CREATE TABLE identities (person int REFERENCES people ON DELETE CASCADE, provider text, uid text);
        CREATE TABLE visits (uid text);
        INSERT INTO people VALUES (1, NULL), (2, NULL), (3, 1);
        INSERT INTO identities VALUES
          (1, 'sso', 'a1'), (1, 'sso', 'a2'), (1, 'other', 'x'), (2, 'sso', 'b1'), (3, 'sso', 'c1');
        INSERT INTO visits VALUES ('a2'), ('b1');
        SELECT erasure.register_subject('people', 'id', identity => 'retain', subject_from => 'identities.uid',
                                        subject_condition => $$provider = 'sso'$$);
        SELECT erasure.link('visits', 'uid', 'identities', 'uid');
        SELECT erasure.set_rule('subject', 'people', 'guardian', 'delete')""")
    erase(db, "a1")
    assert [uid for uid in ["a1", "a2", "x", "b1", "c1", "1"] if is_fenced(db, uid)] == ["a1", "a2", "c1"]
    assert db.column("SELECT uid FROM visits") == ["b1"]
    db.fails("RE001", "INSERT INTO identities VALUES (2, 'sso', 'a2')")
    db.fails("RE001", "INSERT INTO visits VALUES ('a2')")
    db.execute("INSERT INTO identities VALUES (2, 'other', 'a2')")
    db.execute("INSERT INTO visits VALUES ('never-seen')")
    erase(db, "never-seen")
    assert db.column("SELECT uid FROM visits") == ["b1"]
    assert is_fenced(db, "never-seen")


@pytest.mark.parametrize(
    "migration",
    [
        "CREATE TABLE t (user_id int)",
        "CREATE TABLE t AS SELECT 2 AS user_id",
        "CREATE TABLE t (); ALTER TABLE t ADD user_id int",
        "CREATE TABLE t (other int); ALTER TABLE t RENAME other TO user_id",
        "CREATE SCHEMA s CREATE TABLE t (user_id int); ALTER TABLE s.t SET SCHEMA public",
        "CREATE TABLE t (user_id int) PARTITION BY RANGE (user_id); CREATE TABLE p PARTITION OF t DEFAULT",
        """CREATE TABLE t (user_id int, x text) PARTITION BY RANGE (user_id); CREATE TABLE p (x text, user_id int);
           ALTER TABLE t ATTACH PARTITION p DEFAULT""",
        "CREATE TABLE t (user_id int REFERENCES users); ALTER TABLE t DROP CONSTRAINT t_user_id_fkey",
    ],
)
def test_tables_made_after_the_erasure_are_guarded(app, migration):
    app.execute("SELECT erasure.link_by_name('user_id', 'users')")
    erase(app, "sub_ann")
    app.execute(migration)
    app.fails("RE001", "INSERT INTO t (user_id) VALUES (1)")
    app.execute("INSERT INTO t (user_id) VALUES (2)")


def test_a_partition_without_the_foreign_key_is_guarded(app):
    app.execute("""
        CREATE TABLE pay (user_id int, year int) PARTITION BY LIST (year);
        CREATE TABLE pay_2 PARTITION OF pay FOR VALUES IN (2);
        CREATE TABLE pay_1 PARTITION OF pay FOR VALUES IN (1);
        ALTER TABLE pay_1 ADD FOREIGN KEY (user_id) REFERENCES users ON DELETE CASCADE""")
    assert "pay_2" in guarded_tables(app)
    erase(app, "sub_ann")
    app.fails("RE001", "INSERT INTO pay VALUES (1, 2)")


@pytest.mark.parametrize(
    ("migration", "insert"),
    [
        ("ALTER TABLE visits RENAME sub TO who", "visits (who)"),
        ("ALTER TABLE visits RENAME TO seen", "seen"),
        ("ALTER TABLE visits ALTER sub TYPE varchar(40)", "visits"),
        ("ALTER TABLE users RENAME sub TO uid", "visits"),
        ("ALTER TABLE users DROP CONSTRAINT users_sub_key", "visits"),
        ("DROP TABLE visits", "users (sub)"),
        (
            """CREATE TRIGGER "ErasureGuard" AFTER INSERT OR UPDATE ON visits
               FOR EACH ROW EXECUTE FUNCTION erasure.guard_row()""",
            "visits",
        ),
    ],
)
def test_the_fence_holds_through_a_migration(app, migration, insert):
    app.execute(VISITS + "ALTER TABLE users ALTER id SET DEFAULT 9")
    erase(app, "sub_ann")
    app.execute(migration)
    statement = f"INSERT INTO {insert} VALUES (%s)"
    app.fails("RE001", statement, "sub_ann")
    app.execute(statement, "sub_new")


@pytest.mark.parametrize(
    "migration",
    [
        "ALTER TABLE visits DROP sub",
        "ALTER TABLE users DROP sub",
        "DROP TABLE users",
        "DROP EXTENSION erasure",
    ],
)
def test_writes_go_on_after_a_migration_removes_what_a_guard_reads(app, migration):
    app.execute(VISITS + "INSERT INTO visits VALUES ('sub_bob')")
    app.execute(migration)
    app.execute("INSERT INTO visits DEFAULT VALUES")
    assert app.count("visits") == 2


def test_the_fence_holds_through_maintenance(app):
    app.execute(VISITS)
    erase(app, "sub_ann")
    for command in ["REINDEX TABLE CONCURRENTLY", "VACUUM FULL"]:
        app.connect().execute(f"{command} erasure.fences")
        app.fails("RE001", "INSERT INTO visits VALUES ('sub_ann')")


def test_an_erasure_puts_back_a_dropped_guard(app):
    app.execute(VISITS)
    erase(app, "sub_bob")
    app.execute('DROP TRIGGER "ErasureGuard" ON visits')
    erase(app, "sub_ann")
    app.fails("RE001", "INSERT INTO visits VALUES ('sub_ann')")


def test_a_links_expression_runs_as_its_tables_owner(app):
    owner, writer = app.create_role("owner"), app.create_role("writer")
    app.execute(f"""
        CREATE FUNCTION checked(sub text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS
          $$ BEGIN ASSERT current_user = '{owner}'; RETURN sub; END $$;
        REVOKE ALL ON FUNCTION checked FROM PUBLIC;
        GRANT EXECUTE ON FUNCTION checked TO {owner};
        CREATE TABLE t (sub text);
        ALTER TABLE t OWNER TO {owner};
        GRANT INSERT ON t TO {writer};
        SELECT erasure.link('t', 'checked(sub)', 'users', 'sub')""")
    erase(app, "sub_ann")
    for session in [app, app.connect(writer)]:
        session.execute("SET search_path = ''; INSERT INTO public.t VALUES ('sub_bob')")
        session.fails("RE001", "INSERT INTO public.t VALUES ('sub_ann')")


@pytest.mark.parametrize("request_name", ["reset_workspace", "delete_workspace"])
def test_a_workspace_refuses_rows_from_the_start_of_a_request(plain_db, request_name):
    db = plain_db
    db.execute(WORKSPACES)
    db.execute("SELECT erasure.register_participant('projects')")
    db.execute("SELECT erasure.add_table_resource('projects', 'projects', on_reset => 'clear')")
    db.execute(f"SELECT erasure.{request_name}('acme', 'idempotency-key-0001')")
    db.fails("RE005", "INSERT INTO projects VALUES (1)")
    db.fails("RE005", "UPDATE projects SET workspace_id = 1")
    db.fails("RE005", "SELECT erasure.guard_workspace('acme')")
    accepts = "SELECT erasure.workspace_accepts_writes(%s)"
    assert [db.value(accepts, slug) for slug in ["acme", "zenith"]] == [False, True]
    db.execute("INSERT INTO projects VALUES (2)")

    db.execute("CALL erasure.run_due()")
    assert db.column("SELECT workspace_id FROM projects") == [2, 2]
    if request_name == "reset_workspace":
        db.execute("INSERT INTO projects VALUES (1)")
        assert db.count("erasure.fences") == 0
    else:
        db.fails("RE005", "INSERT INTO projects VALUES (1)")
        db.fails("RE005", "INSERT INTO workspaces VALUES (3, 'acme')")


@pytest.mark.parametrize("subs", [2, 5000])
def test_a_purge_fences_the_subs_of_the_accounts_that_it_deletes(plain_db, subs):
    db = plain_db
    db.execute(f"""{WORKSPACES}
        CREATE TABLE people (id int PRIMARY KEY, workspace_id int REFERENCES workspaces);
        CREATE TABLE identities (person int REFERENCES people ON DELETE CASCADE, uid text);
        INSERT INTO people VALUES (1, 1), (2, 2);
        INSERT INTO identities SELECT p, p || '_' || n FROM generate_series(1, 2) p, generate_series(1, {subs}) n;
        SELECT erasure.register_subject('people', 'id', identity => 'retain', subject_from => 'identities.uid');
        SELECT erasure.set_rule('workspace', 'people', 'workspace_id', 'delete');
        SELECT erasure.delete_workspace('acme', 'idempotency-key-0001');
        SET erasure.batch_time = '5ms'""")
    db.execute("CALL erasure.run_due()")
    assert db.column("SELECT DISTINCT person FROM identities") == [2]
    assert db.count("erasure.fences WHERE scope = 'subject' AND kind = 'name'") == subs
    assert is_fenced(db, "1_1")


def test_a_root_row_stays_put_until_its_purge_ends(plain_db):
    db = plain_db
    db.execute(f"""{USERS}
        ALTER TABLE users ADD seen date;
        CREATE TABLE mail AS SELECT email FROM users;
        SELECT erasure.link('mail', 'email', 'users', 'email');
        SELECT erasure.set_rule('subject', 'users', NULL, 'anonymize', 'email = NULL');
        SELECT erasure.erase_subject('sub_ann', 'idempotency-key-0001', in_batches => true)""")
    for change in ["UPDATE users SET sub = NULL", "UPDATE users SET email = 'x'", "DELETE FROM users"]:
        db.fails("RE001", f"{change} WHERE id = 1")
    db.execute("UPDATE users SET seen = current_date; UPDATE users SET sub = 'sub_robert' WHERE id = 2")
    db.execute("CALL erasure.run_due()")
    assert db.column("TABLE mail") == ["bob@example.invalid"]
    assert db.execute("DELETE FROM users").rowcount == 2


def test_a_live_holder_in_one_column_does_not_open_the_same_value_in_another(db):
    db.execute(f"""{USERS}
        ALTER TABLE users ADD customer_number int UNIQUE;
        UPDATE users SET customer_number = 3 - id;
        CREATE TABLE events (user_id int);
        CREATE TABLE bills (customer_number int);
        SELECT erasure.link('events', 'user_id', 'users');
        SELECT erasure.link('bills', 'customer_number', 'users', 'customer_number')""")
    erase(db, "sub_ann")
    db.execute("INSERT INTO bills VALUES (1)")
    db.fails("RE001", "INSERT INTO bills VALUES (1); INSERT INTO events VALUES (1)")
