"""examples/platform on any object store and search engine, which subclasses supply."""

from harness import ROOT
from schemas import contents, difference
from support.lifecycle import delete, provision, reset, state

WORKSPACES = [1, 10]
HISTORY = "queries.custom_table_history"


class Platform:
    """Subclasses give put(keys), objects(), index(documents) and indexed()."""

    def __init__(self, db, files, search):
        self.db = db
        self.files = files
        self.search = search
        files.add_to(db, "files")
        search.add_to(db, "search")
        for script in ["install.sql", "sample_data.sql"]:
            db.client("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-f", ROOT / "examples/platform" / script)
        for workspace in WORKSPACES:
            db.execute("INSERT INTO workspaces VALUES (%s, 'A customer')", workspace)

    def fill(self):
        for workspace in WORKSPACES:
            provision(self.db, workspace).finish()
            self.db.execute("CALL add_sample_data(%s)", workspace)
            self.put(self.objects_of(workspace))
        self.index(self.db.dicts("SELECT id, workspace_id FROM records"))
        return self

    def objects_of(self, workspace):
        """What add_sample_data stands for. One query file is shared by all workspaces."""
        query = """SELECT object_key FROM exports.staging s JOIN exports.history h ON h.id = s.export_id
                   WHERE workspace_id = %s UNION SELECT 'queries/' || md5(k) FROM unnest(ARRAY[%s::text, '']) k"""
        unlisted = {f"exports/{stage}/{workspace}/package.zip" for stage in ["staging", "published"]}
        return set(self.db.column(query, workspace, workspace)) | unlisted

    def check_reset(self, run=None):
        """Resets workspace 1, by `run` if that is given, and checks all that changes."""
        before, objects = contents(self.db), self.objects()
        exports = {key for key in self.objects_of(1) if key.startswith("exports/")}
        operation = reset(self.db, 1)
        assert state(self.db, 1) == "resetting"
        (run or type(operation).finish)(operation)

        assert state(self.db, 1) == "active"
        assert self.objects() == objects - exports
        assert self.indexed() == {10}
        changed = {name.removeprefix("public.") for name in difference(before, contents(self.db))}
        assert changed - {"search.claims"} == {"exports.history", "exports.staging", "search.rebuilds"}
        assert self.db.column("SELECT workspace_id FROM exports.history") == [10]
        assert self.db.value("SELECT search.verify('1')")
        assert operation.line("exports.settings")["state"] == "kept"

    def check_deletion(self, run=None):
        before, theirs = contents(self.db), self.objects_of(10)
        operation = delete(self.db, 1)
        assert state(self.db, 1) == "deleting"
        (run or type(operation).finish)(operation)

        assert state(self.db, 1) == "deleted"
        assert self.objects() == theirs
        assert self.indexed() == {10}
        assert self.db.column("SELECT id FROM workspaces") == [10]
        assert self.db.column("SELECT DISTINCT payload->>'workspace' FROM work_queue") == ["10"]
        assert self.db.count(HISTORY) == 2
        assert operation.line(HISTORY)["state"] == "kept"
        assert not any(gained for _, gained in difference(before, contents(self.db)).values())
        return operation
