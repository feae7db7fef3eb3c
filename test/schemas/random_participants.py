"""Random tables of two workspaces, shared out among participants, and a model of what a purge leaves."""

import random
from dataclasses import dataclass, field

from support.lifecycle import add_store

WORKSPACES = (1, 2)
CLAUSES = {"cascade": "ON DELETE CASCADE", "detach": "ON DELETE SET NULL"}


@dataclass(eq=False)
class Row:
    id: int
    table: "Table"
    workspace: int
    flag: bool
    objects: list
    parents: list = field(default_factory=list)  # one for each edge: a row, a workspace or None


@dataclass(eq=False)
class Table:
    name: str
    edges: list  # (parent or None for the root, "cascade", "link" or "detach"); the first is never NULL
    is_partitioned: bool
    holds_array: bool
    rows: list = field(default_factory=list)
    claims: list = field(default_factory=list)  # (participant, on_reset, the flag that it wants or None)
    store: tuple | None = None  # (participant, on_reset)

    def claimed(self, on_reset):
        flags = [flag for _, mode, flag in self.claims if mode == on_reset]
        return {row for row in self.rows if row.workspace == 1 and (None in flags or row.flag in flags)}


class RandomParticipants:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.objects = {f"o{n}" for n in range(30)}
        self.tables = []
        self.rows = []
        for n in range(self.random.randint(2, 6)):
            self._add_table(f"t{n}")
        self.participants = self.random.sample("abcd", self.random.randint(1, 4))
        self._share_out()

    def _chance(self, probability):
        return self.random.random() < probability

    def _add_table(self, name):
        choice = self.random.choice
        edges = [(choice([None, *self.tables]), choice(["cascade", "link"]))]
        table = Table(name, edges, self._chance(0.2), self._chance(0.3))
        for _ in range(choice([0, 0, 1, 2])):
            edges.append((choice([None, table, *self.tables]), choice(["cascade", "link", "detach"])))
        for workspace in WORKSPACES * self.random.randint(1, 4):
            objects = self.random.sample(sorted(self.objects), choice([0, 1, 1, 1 + table.holds_array]))
            row = Row(len(self.rows), table, workspace, self._chance(0.5), objects)
            for parent, kind in edges:
                own = [workspace]
                if parent:
                    own = [r for r in parent.rows if r.workspace == workspace or kind == "detach"]
                row.parents.append(choice(own + [None] * bool(row.parents)))
            table.rows.append(row)
            self.rows.append(row)
        self.tables.append(table)

    def _share_out(self):
        """Later tables go to earlier participants, so that no order contradicts another."""
        choice, last = self.random.choice, len(self.participants) - 1
        for table in self.tables:
            if self._chance(0.7):
                for flag in choice([[None], [None], [True], [True, False]]):
                    if flag is False and last == 0:
                        continue
                    last = max(0, last - (flag is False or self._chance(0.3)))
                    table.claims.append((self.participants[last], choice(["clear", "clear", "keep"]), flag))
            if self._chance(0.6):
                table.store = (choice(self.participants), choice(["clear"] * 7 + ["keep"]))
        # One participant's function may delete some rows that would go anyway.
        owned = [(t, *claim) for t in self.tables for claim in t.claims if claim[1] == "clear"]
        self.by_function = choice(owned) if owned and self._chance(0.5) else None
        # Or a trigger may, when another table's rows go.
        self.trigger_on = choice(self.tables) if self.by_function and self._chance(0.4) else None

    def create(self, db):
        db.execute(";".join(self._statements()))
        for n, name in enumerate(self.participants):
            after = [other for other in self.participants[:n] if self._chance(0.3)]
            if name == self.participants[-1] and self._chance(0.3):
                after = ["*"]
            purge = (
                "tidy(text, text, int)"
                if self.by_function and self.by_function[1] == name and not self.trigger_on
                else None
            )
            db.execute(
                "SELECT erasure.register_participant(%s, after => %s, purge => %s)", name, after, purge
            )
        for table in self.tables:
            for name, on_reset, flag in table.claims:
                condition = None if flag is None else f"flag = {flag}"
                db.execute(
                    "SELECT erasure.add_table_resource(%s, %s, %s, %s)", name, table.name, on_reset, condition
                )
            if table.store:
                name, on_reset = table.store
                add_store(db, name, "s3", on_reset, bucket="files", keys_from=f"{table.name}.object")

    def _statements(self):
        yield "CREATE TABLE workspaces (id int PRIMARY KEY); INSERT INTO workspaces VALUES (1), (2)"
        yield "SELECT erasure.register_workspace('workspaces', 'id')"
        for table in self.tables:
            name = table.name
            yield f"""CREATE TABLE {name} (id int PRIMARY KEY, flag boolean, object text{"[]" * table.holds_array})
                      {"PARTITION BY HASH (id)" * table.is_partitioned}"""
            for n in range(2 * table.is_partitioned):
                yield f"CREATE TABLE {name}_{n} PARTITION OF {name} FOR VALUES WITH (MODULUS 2, REMAINDER {n})"
            for n, (parent, kind) in enumerate(table.edges):
                target = parent.name if parent else "workspaces"
                if kind == "link":
                    yield f"ALTER TABLE {name} ADD p{n} int; SELECT erasure.link('{name}', 'p{n}', '{target}', 'id')"
                else:
                    yield f"ALTER TABLE {name} ADD p{n} int REFERENCES {target} {CLAUSES[kind]}"
                if self._chance(0.5):
                    yield f"CREATE INDEX ON {name} (p{n})"
            for row in table.rows:
                objects = ",".join(row.objects)
                value = f"'{{{objects}}}'" if table.holds_array else f"nullif('{objects}', '')"
                parents = ", ".join("NULL" if p is None else str(getattr(p, "id", p)) for p in row.parents)
                yield f"INSERT INTO {name} VALUES ({row.id}, {row.flag}, {value}, {parents})"
        if self.by_function:
            table, _, _, flag = self.by_function
            ids = [
                r.id for r in table.rows if r.workspace == 1 and flag in (None, r.flag) and self._chance(0.7)
            ]
            yield f"""CREATE FUNCTION tidy(text, text, int) RETURNS text LANGUAGE sql AS
                      $$ DELETE FROM {table.name} WHERE id = ANY (ARRAY{ids}::int[]); SELECT 'done' $$"""
        if self.trigger_on:
            yield f"""CREATE FUNCTION tidy() RETURNS trigger LANGUAGE plpgsql AS
                      $$ BEGIN PERFORM tidy('', '', 0); RETURN NULL; END $$;
                      CREATE TRIGGER tidy AFTER DELETE ON {self.trigger_on.name} FOR EACH ROW EXECUTE FUNCTION tidy()"""

    def gone_by_reset(self):
        """None if the reset must be blocked."""
        gone, emptied = set(), set()
        for table in self.tables:
            deleting = [n for n, (_, kind) in enumerate(table.edges) if kind != "detach"]
            if any(mode == "clear" for _, mode, _ in table.claims) or any(
                table.edges[n][0] in emptied for n in deleting
            ):
                emptied.add(table)
            gone |= table.claimed("clear")
            for row in table.rows:
                if any(row.parents[n] in gone for n in deleting):
                    gone.add(row)
            if gone & table.claimed("keep") or (
                table in emptied and table.store and table.store[1] == "keep"
            ):
                return None
        return gone

    def gone_by_deletion(self):
        return {row for row in self.rows if row.workspace == 1}

    def without(self, gone):
        """The rows, each with its parents' ids, and the objects that are left."""

        def named(rows):
            return {key for row in rows if row.table.store for key in row.objects}

        left = set(self.rows) - gone
        rows = {row.id: [None if p in gone else getattr(p, "id", p) for p in row.parents] for row in left}
        return rows, self.objects - (named(gone) - named(left))

    def read(self, db):
        return {
            row["id"]: [row[f"p{n}"] for n in range(len(table.edges))]
            for table in self.tables
            for row in db.dicts(f"SELECT * FROM {table.name}")
        }
