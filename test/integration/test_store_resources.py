"""What the database does for stores: targets, queued keys, and follow-ups of a subject's erasure."""

import pytest

from harness import raises, wait_until
from services.standin import HANG, Provider, Reply
from support.lifecycle import (
    add_store,
    delete,
    erase,
    new_key,
    reset,
    scripted_participant,
    set_answer,
    state,
    tables_holding,
)
from support.stores import add_files, by_keys, in_one_batch, set_up


@pytest.fixture
def app(plain_db, store):
    return set_up(plain_db, store)


@pytest.mark.parametrize(
    ("sqlstate", "target"),
    [
        ("22023", {"prefix": "exports/{id}"}),
        ("22023", {"prefix": "exports/"}),
        ("22023", {"prefix": "exports/{region}/"}),
        ("42703", {"prefix": "exports/{nothing}/"}),
        ("42703", {"keys_from": "files.nothing"}),
        ("42P01", {"keys_from": "nothing.object_key"}),
        ("22023", {"keys_from": "files.id, object_key"}),
        ("22023", {"keys_from": "files.object_key", "bucket": "files-{id}"}),
        ("42P17", {"keys_from": "users.handle"}),
    ],
)
def test_targets_that_could_miss_or_match_too_much_are_refused(app, sqlstate, target):
    with pytest.raises(Exception) as error:
        add_store(app, "tracker", "s3", **{"bucket": "files"} | target)
    assert error.value.sqlstate == sqlstate


def test_a_prefix_goes_before_the_rows(app, store):
    store.objects = {"x/1/a", "x/10/a", "y/one/a", "y/ten/a"}
    add_store(app, "tracker", "s3", bucket="files", prefix="x/{id}/")
    add_store(app, "tracker", "s3", bucket="files", prefix="y/{slug}/")
    store.refused = {"y/one/a": "InternalError"}
    operation = delete(app, 1)
    operation.run_until(lambda: operation["last_error"])
    assert (operation.line("x/{id}")["state"], app.count("issues")) == ("done", 2)
    store.refused = {}
    operation.finish()
    assert store.objects == {"x/10/a", "y/ten/a"}
    assert operation.line("y/{slug}")["processed"] == 1


@pytest.mark.parametrize("slug", ["", "ten/.."])
def test_a_value_that_could_match_others_blocks_until_it_is_mended(app, store, slug):
    store.objects = {"y/one/a", "y/ten/a"}
    add_store(app, "tracker", "s3", bucket="files", prefix="y/{slug}/")
    app.execute("UPDATE workspaces SET slug = %s WHERE id = 1", slug)
    operation = delete(app, 1)
    operation.run()
    assert '"slug"' in operation["blocked_reason"] and store.requests == []
    app.execute("UPDATE workspaces SET slug = 'one' WHERE id = 1")
    operation.finish()
    assert store.objects == {"y/ten/a"}


def test_a_null_column_names_nothing(app, store):
    add_store(app, "tracker", "s3", bucket="files", prefix="y/{slug}/")
    app.execute("UPDATE workspaces SET slug = NULL WHERE id = 1")
    assert "was NULL" in delete(app, 1).finish().line("{slug}")["detail"]
    assert store.requests == []


def test_keys_from_deletes_the_objects_of_exactly_the_deleted_rows(app, store):
    by_keys(app)
    add_files(
        app, store, (1, "own"), (1, "own"), (1, "shared"), (2, "shared"), (2, "theirs"), (1, None), (1, "")
    )
    store.objects.add("unlisted")
    assert delete(app, 1).finish().line("keys_from")["processed"] == 1
    assert store.objects == {"shared", "theirs", "unlisted"}
    delete(app, 10).finish()
    assert store.objects == {"unlisted"}
    assert app.count("erasure.object_keys") == 0


def test_an_object_that_another_table_or_a_hidden_row_names_is_kept(app, store):
    app.execute("""ALTER TABLE settings ADD logos text[]; UPDATE settings SET logos = ARRAY['logo' || workspace_id, NULL];
                   ALTER TABLE settings ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY""")
    app.execute(f'ALTER TABLE settings OWNER TO "{app.create_role("owner")}"')
    by_keys(app)
    by_keys(app, source="settings.logos")
    add_files(app, store, (1, "logo10"))
    store.objects.add("logo1")
    delete(app, 1).finish()
    assert store.objects == {"logo10"}


def test_keys_from_takes_an_expression(app, store):
    by_keys(app, source="issues.'issue/' || id")
    store.objects = {"issue/1", "issue/2"}
    delete(app, 1).finish()
    assert store.objects == {"issue/2"}


def test_without_credentials_keys_from_keeps_its_rows_and_resumes_by_itself(db, store):
    set_up(db, store)
    by_keys(db)
    add_files(db, store, (1, "own"))
    (db.cluster.secrets_dir / store.secret_name(db)).unlink()
    operation = delete(db, 1)
    wait_until(lambda: operation["blocked_reason"])
    assert (operation.line("keys_from")["state"], db.count("files")) == ("blocked", 1)
    db.cluster.write_secret(store.secret_name(db), store.secret)
    wait_until(lambda: operation.status == "completed")
    assert store.objects == set()


def test_a_crash_between_the_rows_and_their_objects_loses_no_key(new_cluster, store):
    cluster = new_cluster()
    db = set_up(cluster.create_database(), store)
    by_keys(db)
    # More rows than one chunk of the queue holds, with few objects.
    db.execute("INSERT INTO files (issue_id, object_key) SELECT 1, n / 200 FROM generate_series(0, 11999) n")
    store.objects = {str(n) for n in range(60)}
    add_files(db, store, (2, "theirs"))
    store.always = lambda request: HANG if request.method == "POST" else None
    operation = delete(db, 1)
    wait_until(lambda: any(request.method == "POST" for request in store.requests))
    assert db.count("files") < 12001 and len(store.objects) == 61
    cluster.stop("immediate")
    store.always = None
    cluster.start()
    wait_until(lambda: operation.status == "completed")
    assert store.objects == {"theirs"}


def test_a_refused_object_keeps_the_operation_and_its_resource_open(app, store):
    in_one_batch(app)
    by_keys(app)
    add_files(app, store, (1, "locked"), (1, "free"))
    store.refused = {"locked": "AccessDenied"}
    operation = delete(app, 1)
    operation.run_until(lambda: operation.line("keys_from")["state"] in ("blocked", "failed"))
    assert store.objects == {"locked"}
    app.fails("55006", "SELECT erasure.drop_participant('tracker')")
    app.execute("SELECT erasure.resolve(%s, 'removed in the console')", operation.id)
    assert operation.finish().line("keys_from")["state"] == "resolved"
    assert tables_holding(app, "locked") == []


def test_resolve_gives_up_no_key_that_the_store_has_not_refused(app, store):
    by_keys(app, "profile")
    app.execute(
        "INSERT INTO files (issue_id, object_key, user_id) SELECT 1, n / 1000, 1 FROM generate_series(0, 14999) n"
    )
    store.objects = {str(n) for n in range(15)}
    operation = erase(app, "sub_ann")
    locked = set(app.column("SELECT keys[1] FROM erasure.object_keys"))
    assert len(locked) > 1
    store.refused = dict.fromkeys(locked, "AccessDenied")
    for _ in locked:
        operation.run_until(lambda: operation["blocked_reason"])
        app.execute("SELECT erasure.resolve(%s, 'removed in the console')", operation.id)
    operation.finish()
    assert store.objects == locked


def test_a_reset_cannot_clear_rows_and_keep_their_objects(app, store):
    app.execute("SELECT erasure.add_table_resource('tracker', 'issues', 'clear')")
    add_files(app, store, (1, "own"), (2, "theirs"))
    by_keys(app)
    app.fails("RE004", "SELECT erasure.reset_workspace(1, %s)", new_key(), match="public.files")
    by_keys(app, on_reset="clear")
    reset(app, 1).finish()
    assert store.objects == {"theirs"}


def test_a_deletion_takes_over_the_keys_of_the_reset_that_it_cancels(app, store):
    app.execute("SELECT erasure.add_table_resource('tracker', 'files', 'clear')")
    by_keys(app, on_reset="clear")
    add_files(app, store, (1, "own"))
    store.always = lambda request: Reply(500) if request.method == "POST" else None
    resetting = reset(app, 1)
    resetting.run_until(lambda: resetting["last_error"])
    assert app.count("files") == 0
    store.always = None
    delete(app, 1).finish()
    assert (resetting.status, store.objects) == ("cancelled", set())


@pytest.mark.parametrize("after", ["0", "200 ms"])
def test_a_deletion_takes_over_the_follow_ups_of_the_reset_that_it_cancels(app, store, after):
    app.execute("""
        ALTER TABLE users ADD project_id bigint REFERENCES projects;
        UPDATE users SET project_id = 1 WHERE id = 1;
        SELECT erasure.set_rule('workspace', 'users', 'project_id', 'delete');
        CREATE FUNCTION never_ready(key text) RETURNS boolean RETURN false;
        SELECT erasure.register_participant('tracker', verify => 'never_ready(text)');
        SELECT erasure.add_table_resource('tracker', 'projects', 'clear')""")
    add_store(app, "profile", "s3", bucket="files", prefix="home/{handle}/")
    store.objects = {"home/annie/a", "home/bobby/a"}
    store.always = Reply(500)
    resetting = reset(app, 1).run_until(lambda: app.count("users") == 1)
    deleting = delete(app, 1, after=after).run_until(lambda: app.count("workspaces") == 1)
    assert (resetting.status, deleting.status) == ("cancelled", "pending")
    app.fails("RE004", "SELECT erasure.lift_fence('sub_ann', 'too early')")

    store.always = None
    deleting.finish()
    assert store.objects == {"home/bobby/a"}
    app.execute("SELECT erasure.lift_fence('sub_ann', 'she is back')")


def test_a_webhook_is_told_the_operation(app):
    with Provider("webhook") as hook:
        add_store(app, "tracker", hook.add_to(app), "clear")
        reset(app, 1).finish()
        delete(app, 1).finish()
    assert [event["type"] for event in hook.events] == ["workspace.reset", "workspace.delete"]


@pytest.mark.parametrize("in_batches", [False, True])
def test_a_subjects_participants_run_after_its_fence_commits(app, store, in_batches):
    scripted_participant(app, "mailing", "wait", scope="subject")
    add_store(app, "profile", "s3", bucket="files", key="avatars/{handle}.png")
    by_keys(app, "profile")
    store.objects = {"avatars/annie.png", "avatars/bobby.png"}
    add_files(app, store, (1, "hers", 1), (1, "both", 1), (1, "both", 2))

    operation = erase(app, "sub_ann", in_batches=in_batches)
    assert (operation.receipt["status"], app.count("calls"), store.requests) == ("pending", 0, [])
    assert app.count("users") == (2 if in_batches else 1)
    assert app.value("SELECT erasure.is_fenced('sub_ann')")
    assert operation.run() == "pending"
    set_answer(app, "mailing", "done")
    operation.finish()

    assert app.rows("SELECT DISTINCT key, operation FROM calls") == [("sub_ann", "delete")]
    assert (store.objects, app.count("users"), operation["rows_deleted"]) == (
        {"avatars/bobby.png", "both"},
        1,
        3,
    )
    assert tables_holding(app, "sub_ann") + tables_holding(app, "annie") + tables_holding(app, "hers") == []


def test_a_hold_stops_what_an_erasure_has_left_to_do(app, store):
    add_store(app, "profile", "s3", bucket="files", prefix="home/{sub}/")
    by_keys(app, "profile")
    add_files(app, store, (1, "hers", 1))
    store.objects.add("home/sub_ann/a")
    operation = erase(app, "sub_ann")
    hold = app.value("SELECT erasure.place_hold('subject', 'sub_ann', 'a lawsuit')")
    operation.run()
    assert hold.hex[:8] in operation["blocked_reason"] and store.requests == []
    app.execute("SELECT erasure.release_hold(%s)", hold)
    operation.finish()
    assert store.objects == set()


def test_an_erasure_takes_objects_that_a_workspace_participant_registered(app, store):
    by_keys(app)
    add_files(app, store, (1, "hers", 1))
    assert erase(app, "sub_bob").receipt["status"] == "completed"
    operation = erase(app, "sub_ann")
    assert operation.receipt["status"] == "pending"
    operation.finish()
    assert store.objects == set()


def test_an_object_goes_when_a_rule_blanks_its_key(app, store):
    app.execute("SELECT erasure.set_rule('subject', 'files', 'user_id', 'detach', 'object_key = NULL')")
    by_keys(app, "profile")
    add_files(app, store, (1, "hers", 1), (1, "his", 2))
    erase(app, "sub_ann").finish()
    assert (store.objects, app.count("files")) == ({"his"}, 2)


def test_a_handle_that_someone_else_has_taken_is_not_purged(app, store):
    add_store(app, "profile", "s3", bucket="files", prefix="home/{handle}/")
    store.objects = {"home/annie/new"}
    operation = erase(app, "sub_ann")
    app.execute("INSERT INTO users VALUES (3, 'sub_cat', 'annie')")
    operation.run()
    assert "another row" in operation["blocked_reason"]
    assert store.objects == {"home/annie/new"}


@pytest.mark.parametrize("in_batches", [False, True])
def test_every_sub_of_an_account_reaches_the_participants(plain_db, store, in_batches):
    plain_db.execute("""
        CREATE TABLE users (id bigint PRIMARY KEY);
        CREATE TABLE identities (user_id bigint REFERENCES users ON DELETE CASCADE, uid text UNIQUE);
        INSERT INTO users VALUES (1), (2);
        INSERT INTO identities VALUES (1, 'github|1'), (1, 'google|1'), (2, 'github|2');
        SELECT erasure.register_subject('users', 'id', 'retain', subject_from => 'identities.uid')""")
    scripted_participant(plain_db, "mailing", scope="subject")
    add_store(plain_db, "mailing", store.add_to(plain_db), bucket="files", prefix="home/{id}/")
    store.objects = {"home/1/a", "home/2/a"}
    erase(plain_db, "github|1", in_batches=in_batches).finish()
    assert plain_db.column("SELECT DISTINCT key FROM calls ORDER BY 1") == ["github|1", "google|1"]
    assert (store.objects, plain_db.column("TABLE users")) == ({"home/2/a"}, [2])


@pytest.mark.parametrize("in_batches", [False, True])
def test_a_workspace_that_goes_with_its_owner_does_not_skip_its_participants(app, store, in_batches):
    app.execute("""ALTER TABLE workspaces ADD owner_id bigint REFERENCES users; UPDATE workspaces SET owner_id = 1 WHERE id = 1;
                   SELECT erasure.set_rule('subject', 'workspaces', 'owner_id', 'delete')""")
    add_store(app, "tracker", "s3", bucket="files", prefix="y/{slug}/")
    by_keys(app)
    store.objects = {"y/one/a", "y/ten/a"}
    add_files(app, store, (1, "own"))
    scripted_participant(app, "billing")
    app.fails(
        "RE004",
        "SELECT erasure.erase_subject('sub_ann', %s, %s)",
        new_key(),
        in_batches,
        match="delete_workspace",
    )

    app.execute("SELECT erasure.drop_participant('billing')")
    erase(app, "sub_ann", in_batches=in_batches).finish()
    assert (store.objects, state(app, 1)) == ({"y/ten/a"}, "deleted")


def test_users_who_go_with_their_workspace_reach_their_participants(app, store):
    app.execute("""ALTER TABLE users ADD workspace_id bigint REFERENCES workspaces; UPDATE users SET workspace_id = 1 WHERE id = 1;
                   SELECT erasure.set_rule('workspace', 'users', 'workspace_id', 'delete')""")
    add_store(app, "profile", "s3", bucket="files", prefix="home/{handle}/")
    store.objects = {"home/annie/a", "home/bobby/a"}
    delete(app, 1).finish()
    assert store.objects == {"home/bobby/a"}
    assert app.value("SELECT erasure.is_fenced('sub_ann')")


def test_a_participants_reason_does_not_show_the_subject(app):
    scripted_participant(app, "mailing", "blocked: sub_ann has open mail", scope="subject")
    operation = erase(app, "sub_ann")
    operation.run()
    assert operation["blocked_reason"].endswith(": [subject] has open mail")


def test_targets_and_keys_reach_the_store_as_utf8(new_db, store):
    db = set_up(new_db(options="ENCODING LATIN1 LOCALE 'C' TEMPLATE template0"), store)
    db.execute("UPDATE workspaces SET slug = 'café' WHERE id = 1")
    add_store(db, "tracker", "s3", bucket="files", prefix="étage/{slug}/")
    by_keys(db)
    add_files(db, store, (1, "naïve"))
    store.objects.add("étage/café/a")
    delete(db, 1).finish()
    assert store.objects == set()


def test_a_service_cannot_be_dropped_from_under_a_new_store_resource(app, store):
    adder, dropper = app.connect(), app.connect()
    adder.execute("BEGIN")
    add_store(adder, "tracker", store.kind, bucket="files", prefix="exports/{id}/")
    dropping = dropper.background("SELECT erasure.drop_service(%s)", store.kind)
    app.wait_until_blocked(dropper)
    adder.execute("COMMIT")
    with raises("2BP01"):
        dropping.result()


def test_an_object_that_is_kept_is_not_recorded_as_absent(app, store):
    by_keys(app, "profile")
    add_files(app, store, (1, "shared", 1), (2, "shared", 2))
    operation = erase(app, "sub_ann").finish()
    assert store.objects == {"shared"}
    outcomes = app.value("SELECT outcomes FROM erasure.receipts WHERE operation_id = %s", operation.id)
    assert [each["outcome"] for each in outcomes] == ["still_in_use"]
