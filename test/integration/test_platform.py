"""The platform example, with stand-ins for its stores."""

import pytest

from schemas import contents
from services.standin import Reply
from services.standin_s3 import ObjectStore
from services.standin_search import SearchIndex
from support.lifecycle import delete, provision, state
from support.platform_example import Platform

FAULTS = """
CREATE SCHEMA faults;
CREATE FUNCTION faults.refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'injected'; END $$;
"""


class StandInPlatform(Platform):
    def put(self, keys):
        self.files.objects |= keys

    def objects(self):
        return set(self.files.objects)

    def index(self, documents):
        self.search.documents += documents

    def indexed(self):
        return {document["workspace_id"] for document in self.search.documents}


@pytest.fixture
def platform(plain_db):
    with ObjectStore() as files, SearchIndex("records") as search:
        yield StandInPlatform(plain_db, files, search)


def test_provisioning_reuses_scopes_and_never_duplicates(platform):
    db = platform.db
    db.execute("INSERT INTO search.scopes (workspace_id, type, fields) VALUES (1, 'contact', '{email}')")
    operation = provision(db, 1)
    assert state(db, 1) == "provisioning"
    operation.finish()
    assert state(db, 1) == "active"
    scopes = "SELECT type, fields FROM search.scopes ORDER BY type"
    assert db.rows(scopes) == [("contact", ["email"]), ("document", ["title"])]
    assert (db.count("search.ledger"), db.count("search.rebuilds"), db.count("exports.settings")) == (2, 2, 1)

    before = contents(db)
    provision(db, 1).finish()
    assert contents(db) == before


def test_reset_then_deletion(platform):
    platform.fill().check_reset()
    platform.check_deletion()


def test_deletion_halves_every_table_in_order(platform):
    before = contents(platform.fill().db)
    lines = platform.check_deletion().inventory()
    for table, rows in contents(platform.db).items():
        kept_whole = table in ("search.types", "queries.custom_table_history")
        assert rows.total() == before[table].total() / (1 if kept_whole else 2), table

    def place(text):
        return next(n for n, line in enumerate(lines) if text in line["resource"])

    assert (
        place("search.purge") < place('"index": "records"') < place("search.claims") < place("search.scopes")
    )
    assert place("exports/published") < place("exports.history") < place("exports.settings")
    assert place("search.scopes") < place("unclaimed") < place("self_tests") < place("policies")
    assert place("policies") < place("ledger_versions") < place("public.workspaces")


def test_deletion_waits_for_the_indexer_and_stops_new_work(platform):
    db = platform.fill().db
    rebuild = db.value("SELECT search.claim_rebuild(1, 'indexer')")
    assert db.value("SELECT search.record_changed(1, 'contact', 5)")

    def run(operation):
        operation.run_until(lambda: operation.line("search.purge")["detail"] == "It has open work.")
        assert operation.line("search.purge")["state"] == "waiting"
        assert platform.indexed() == {1, 10}
        assert db.value("SELECT search.claim_rebuild(1, 'indexer')") is None
        assert not db.value("SELECT search.record_changed(1, 'contact', 99)")
        assert db.value("SELECT max(last_record_id) FROM search.ledger") == 5
        assert db.value("SELECT erasure.workspace_accepts_writes(10)")
        db.execute("SELECT search.finish_rebuild(%s)", rebuild)
        operation.finish()

    platform.check_deletion(run)


class Faults:
    """Makes every step of an operation fail until it has been seen to, and then lets the retry go on."""

    def __init__(self, platform):
        self.platform = platform
        self.db = platform.db
        self.db.execute(FAULTS)
        self.monitor = self.db.connect()
        self.mended = set()

    def __call__(self, operation):
        planned = [line for line in operation.inventory() if line["state"] == "waiting"]
        # A reset's closing step finds no row that could fail.
        planned = [line for line in planned if line["resource"] != "cleared tables"]
        menders = [self.break_step(operation, line) for line in planned]
        for position, (line, mend) in enumerate(zip(planned, menders, strict=True)):
            operation.run_until(lambda: operation["last_error"] or operation.status != "pending")
            now = {each["resource"]: each for each in operation.inventory()}
            assert "Will be tried again" in now[line["resource"]]["detail"], (line, now)
            for earlier in planned[:position]:
                assert now[earlier["resource"]]["state"] == "done" or "keys_from" in earlier["resource"]
            for later in planned[position + 1 :]:
                assert now[later["resource"]]["state"] == "waiting"
            mend()
            self.mended.add(line["resource"])
            operation.retry()
        operation.finish()

    def break_step(self, operation, line):
        """Returns what mends it."""
        name = line["resource"]
        if name.startswith(("files {", "search {")):
            self.platform.files.always = self.platform.search.always = lambda _: self.refuse_call(operation)
            return lambda: None
        if line["action"] != "delete":
            definition = self.db.value("SELECT pg_get_functiondef(%s::regprocedure)", name)
            head = definition[: definition.index("LANGUAGE")]
            self.db.execute(head + "LANGUAGE plpgsql AS $$ BEGIN RAISE 'injected'; END $$")
            return lambda: self.db.execute(definition)
        table = "records" if name == "unclaimed tables" else name.split()[0]
        self.db.execute(
            f"CREATE TRIGGER fault BEFORE DELETE ON {table} FOR EACH ROW EXECUTE FUNCTION faults.refuse()"
        )
        return lambda: self.db.execute(f"DROP TRIGGER fault ON {table}")

    def refuse_call(self, operation):
        query = "SELECT resource FROM erasure.inventory(%s) WHERE state IN ('waiting', 'running') AND detail IS DISTINCT FROM 'Its objects go as their rows do.'"
        return None if self.monitor.column(query, operation.id)[0] in self.mended else Reply(503)


def add_finished_claim(db):
    db.execute("SELECT search.finish_rebuild(search.claim_rebuild(1, 'indexer'))")


def test_provisioning_survives_a_failure_at_each_step(platform):
    faults = Faults(platform)
    faults(provision(platform.db, 1))
    assert len(faults.mended) == 3
    assert (state(platform.db, 1), platform.db.count("search.rebuilds")) == ("active", 2)


def test_reset_survives_a_failure_at_each_step(platform):
    faults = Faults(platform.fill())
    add_finished_claim(platform.db)
    platform.check_reset(faults)
    assert len(faults.mended) == 13


def test_deletion_survives_a_failure_at_each_step(platform):
    faults = Faults(platform.fill())
    add_finished_claim(platform.db)
    platform.check_deletion(faults)
    assert len(faults.mended) == 26


def test_staging_expires_with_its_objects(platform):
    db = platform.fill().db
    objects = platform.objects()
    old = db.value(
        "UPDATE exports.staging SET created_at = now() - interval '4 days' WHERE export_id = 1 RETURNING object_key"
    )
    db.execute("CALL erasure.run_due()")
    assert db.column("SELECT export_id FROM exports.staging") == [2]
    assert platform.objects() == objects - {old}
    assert db.row("SELECT rows_deleted, last_error FROM erasure.retention_policies") == (1, None)


def test_without_credentials_the_rows_that_describe_objects_stay(platform):
    db = platform.fill().db
    (db.cluster.secrets_dir / platform.files.secret_name(db, "files")).unlink()

    def run(operation):
        operation.run_until(lambda: operation["blocked_reason"])
        (line,) = [line for line in operation.inventory() if line["state"] == "blocked"]
        assert line["resource"].startswith("files ") and "may still hold data" in line["detail"]
        assert (operation.status, operation["attempts"]) == ("pending", 0)
        assert (db.count("exports.history"), db.count("exports.staging"), db.count("queries.files")) == (
            2,
            2,
            4,
        )
        db.cluster.write_secret(platform.files.secret_name(db, "files"), platform.files.secret)
        operation.finish()

    platform.check_deletion(run)


def test_the_set_up_survives_dump_config(platform):
    script = platform.db.column("SELECT erasure.dump_config()")
    platform.db.execute("SELECT erasure.drop_participant(name) FROM erasure.participants")
    platform.db.execute("SELECT erasure.drop_retention_policy('export_staging')")
    assert platform.db.count("erasure.resources") == 0
    platform.db.psql("\n".join(script))
    platform.db.psql("\n".join(script))
    assert platform.db.column("SELECT erasure.dump_config()") == script
    platform.fill().check_deletion()


def test_a_deletion_resumes_in_a_restored_copy(platform):
    db = platform.fill().db
    platform.search.always = Reply(503)
    operation = delete(db, 1)
    operation.run_until(lambda: operation["last_error"])
    copy = db.cluster.create_database(extension=False)
    try:
        copy.psql(db.dump())
        platform.search.always = None
        operation.db = copy
        operation.run_until(lambda: operation["blocked_reason"])
        assert platform.indexed() == {1, 10}
        copy.execute("SELECT erasure.adopt_services()")
        operation.finish()
        assert (state(copy, 1), platform.indexed()) == ("deleted", {10})
    finally:
        db.cluster.drop_database(copy)
