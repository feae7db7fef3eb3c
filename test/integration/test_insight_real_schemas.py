"""On Hexpm and Lago, lint's fixes and an answer to each of its questions lead to a complete erasure.

The rows are generated, with copies of personal data planted in columns that have no key.
"""

from collections import Counter

from schemas import contents, dangling_keys, difference, fill, load
from support.linting import GO, chosen, is_question


def follow_lint(db, answers):
    """Runs every fix until nothing is left, and returns the findings. `answers` has a choice for each question."""
    db.execute("SELECT erasure.accept_finding('missing_worker for jobs', 'The test calls run_due')")
    followed = []
    for _ in range(12):
        findings = db.rows("SELECT code, finding, fix FROM erasure.lint()")
        if not findings:
            print(Counter(code for code, _, _ in followed))
            return followed
        for _, finding, fix in findings:
            print(finding, "=>", fix)
            db.execute(chosen(fix, answers[finding.partition(" ")[2]]) if is_question(fix) else fix)
        followed += findings
    raise AssertionError(findings)


def finish(db, call, *arguments):
    operation = db.value(f"SELECT erasure.{call}(%s, 'an-idempotency-key')", *arguments)["operationId"]
    db.execute("CALL erasure.run_due()")
    state = db.row(
        "SELECT status, blocked_reason, last_error FROM erasure.operations WHERE operation_id = %s", operation
    )
    assert state == ("completed", None, None)
    assert dangling_keys(db) == []


def places(db, *needles):
    query = "SELECT relation::text FROM erasure.residue(VARIADIC %s::text[]) WHERE relation::text NOT LIKE 'pg\\_%%'"
    return set(db.column(query, list(needles)))


def assert_only_first_owner_changed(before, after):
    for table, (lost, _) in difference(before, after).items():
        assert [row for row in lost if "owner1_" in row or "owner2_" in row] == [], table


def test_hexpm_user(plain_db, shared):
    db = plain_db
    load(db, shared, "hexpm")
    fill(db, "users", owners=3, rows=4)
    db.execute("""
        UPDATE users SET username = 'login_' || id, full_name = 'Full Name ' || id;
        UPDATE emails SET email = 'person' || user_id || '.' || id || '@example.test';
        CREATE TEMP VIEW people AS
          SELECT u.id, username, full_name, min(email) AS email FROM users u JOIN emails e ON e.user_id = u.id GROUP BY 1;
        UPDATE audit_logs a SET user_data = to_jsonb(p), params = jsonb_build_object('email', email),
                                remote_ip = '192.0.2.' || p.id
        FROM people p WHERE p.id = a.user_id;
        UPDATE password_resets SET primary_email = email FROM people p WHERE p.id = user_id;
        UPDATE account_deletion_requests SET primary_email = email FROM people p WHERE p.id = user_id;
        UPDATE user_providers SET provider_email = email FROM people p WHERE p.id = user_id;
        UPDATE sessions SET data = jsonb_build_object('user_id', (id - 1) % 3 + 1, 'name', 'Full Name ' || (id - 1) % 3 + 1);
        SELECT erasure.register_subject('users', 'id', identity => 'retain')""")
    needles = ["login_1", "Full Name 1", "person1.", "192.0.2.1"]
    assert {"audit_logs", "sessions"} < places(db, *needles)
    before = contents(db)

    follow_lint(db, {"public.sessions (data ->> 'user_id')": GO})
    finish(db, "erase_subject", "1")

    assert places(db, *needles) == set()
    after = contents(db)
    assert_only_first_owner_changed(before, after)
    for table in ["packages", "releases", "organizations", "audit_logs"]:
        assert after[table].total() == before[table].total()


def fill_lago(db, shared):
    load(db, shared, "lago")
    fill(db, "organizations", owners=3, rows=4)
    db.execute("""
        CREATE TEMP VIEW records AS
          SELECT (row_number() OVER (PARTITION BY organization_id) - 1) % 4 AS place, id, organization_id,
                 (regexp_match(i::text, 'owner[0-9]_'))[1] AS owner
          FROM invoices i;
        UPDATE active_storage_attachments SET (record_type, record_id) =
          (SELECT 'Invoice', id FROM records WHERE starts_with(name, owner) LIMIT 1);
        UPDATE versions SET (item_type, item_id, object) =
          (SELECT 'Invoice', id, jsonb_build_object('organization_id', organization_id) FROM records
           WHERE starts_with(event, owner) LIMIT 1)""")


def test_lago_organization(plain_db, shared):
    db = plain_db
    fill_lago(db, shared)
    db.execute("SELECT erasure.register_workspace('organizations', 'id')")
    organization = db.value("SELECT id::text FROM organizations WHERE starts_with(name, 'owner0_')")
    assert len(places(db, organization)) > 100
    before = contents(db)

    follow_lint(db, {"public.versions (object ->> 'organization_id')": GO})
    finish(db, "delete_workspace", organization)

    assert places(db, organization) == set()
    # People outlive their organizations, and the other two tables are Rails' own.
    assert places(db, "owner0_") == {
        "users",
        "user_devices",
        "password_resets",
        "ar_internal_metadata",
        "schema_migrations",
    }
    assert_only_first_owner_changed(before, contents(db))


def test_lago_user(plain_db, shared):
    db = plain_db
    fill_lago(db, shared)
    db.execute("""
        UPDATE users SET email = 'person.' || id || '@example.test';
        UPDATE invites i SET email = u.email FROM memberships m JOIN users u ON u.id = m.user_id
        WHERE m.id = i.membership_id;
        SELECT erasure.register_subject('users', 'id', identity => 'retain')""")
    user = db.value(
        "SELECT u.id::text FROM users u JOIN invites USING (email) WHERE starts_with(token, 'owner0_') LIMIT 1"
    )
    before = contents(db)

    follow_lint(db, {})
    finish(db, "erase_subject", user)

    assert places(db, user) == set()
    after = contents(db)
    assert_only_first_owner_changed(before, after)
    for table in ["organizations", "customers", "invoices"]:
        assert after[table] == before[table]
