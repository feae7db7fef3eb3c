"""Seeded random tables with every kind of rule, and a model of what the manual says an erasure does."""

import contextlib
import random
from collections import namedtuple
from dataclasses import dataclass, field

from psycopg import errors, sql

USERS = 3
ROWS = 9
ANN = ("users", 1)
CONDITIONS = {"flag": lambda row: row["flag"], "id < 4": lambda row: row["id"] < 4, None: lambda row: True}


@dataclass
class Step:
    action: str
    condition: str | None = None
    # Constants, so that the order of two steps does not matter. A step also adds one to `touched`, unless its
    # row can have several parents, and so meets the step once for each batch.
    assignments: dict = field(default_factory=dict)
    is_default: bool = False


@dataclass
class Edge:
    child: str
    column: str
    parent: str
    is_link: bool
    is_array: bool = False
    steps: list = field(default_factory=list)
    orphans: bool = False
    parent_key: str = "id"

    @property
    def has_one_parent(self):
        return not self.is_array and self.parent_key == "id"

    def step_for(self, row):
        return next(step for step in self.steps if CONDITIONS[step.condition](row))

    def values_of(self, row):
        value = row[self.column]
        return [] if value is None else value if self.is_array else [value]

    def goes_with_parent(self):
        return not self.orphans and all(step.action == "delete" for step in self.steps)


Reference = namedtuple("Reference", "edge child parent value step")


class RandomRules:
    def __init__(self, seed):
        self.random = random.Random(seed)
        names = [f"table_{number}" for number in range(self.random.randint(2, 4))]
        self.rows = {name: self._rows(ROWS) for name in names} | {"users": self._rows(USERS)}
        self.partitioned = {name for name in names if self.chance(0.25)}
        self.edges = []
        for position, name in enumerate(names):
            if position == 0 or self.chance(0.8):
                self._add_edge(name, self.random.choice(["users", *names[:position]]))
        for _ in range(self.random.randint(2, 2 * len(names))):
            self._add_edge(
                self.random.choice(["users", *names, *names]), self.random.choice(["users", *names, *names])
            )
        orphaning = self.random.choice([0, 0.2, 0.6])
        for edge in self.edges:
            conditions = self.random.sample(["flag", "id < 4"], self.random.choice([0, 0, 1, 1, 2]))
            edge.steps = [self._step(edge, condition) for condition in [*conditions, None]]
            edge.orphans = edge.parent != "users" and self.chance(orphaning)
        self.random.shuffle(self.edges)
        self.has_tombstone = self.chance(0.25)
        # After the model has run: rows that go, and that an ordinary DELETE could take first.
        self.plainly_deletable = []
        # Also: whether rows name a shared value, though only rows that go anyway or stay as they are.
        self.may_block = False

    def share_values(self):
        """Turns some links to a column whose values two rows may hold."""
        for rows in self.rows.values():
            for n, row in rows.items():
                twins = [other for other in rows if other % USERS == n % USERS or self.chance(0.3)]
                row["code"] = self.random.choice(twins) if self.chance(0.3) else n
        for edge in self.edges:
            if edge.is_link and not edge.orphans and self.chance(0.7):
                edge.parent_key = "code"
                if edge.child != "users" and not edge.is_array and self.chance(0.6):
                    edge.steps[-1] = Step("delete", is_default=True)
        return self

    def chance(self, probability):
        return self.random.random() < probability

    def _rows(self, count):
        return {n: {"id": n, "flag": self.chance(0.5), "touched": 0} for n in range(1, count + 1)}

    def _add_edge(self, child, parent):
        edge = Edge(child, f"key_{len(self.edges)}", parent, parent in self.partitioned or self.chance(0.4))
        edge.is_array = edge.is_link and self.chance(0.2)
        density = self.random.choice([0.4, 0.8, 1])
        for n, row in self.rows[child].items():
            # Mostly a row of the same user, or little would be left and few parents would be orphans.
            targets = [to for to in self.rows[parent] if to % USERS == n % USERS or self.chance(0.07)]
            chosen = self.random.choice(targets)
            value = [chosen, self.random.choice(list(self.rows[parent]))] if edge.is_array else chosen
            row[edge.column] = value if self.chance(density) else None
        self.edges.append(edge)

    def _step(self, edge, condition):
        deleting = 0 if edge.child == "users" else 16 if edge.parent == "users" else 4
        weights = {"delete": deleting, "detach": 3, "anonymize": 3, "restrict": 0.1, "retain": edge.is_link}
        weights["undecided"] = 1 if condition is None and not edge.is_link else 0
        step = Step(self.random.choices(list(weights), list(weights.values()))[0], condition)
        if step.action in ("detach", "anonymize"):
            if not edge.is_array and (step.action == "detach" or not edge.is_link or self.chance(0.5)):
                step.assignments[edge.column] = None
            if self.chance(0.6) or (edge.is_array and step.action == "anonymize"):
                step.assignments["flag"] = False
            if self.chance(0.3) and not edge.is_array:
                step.assignments[
                    self.random.choice([e.column for e in self.edges if e.child == edge.child])
                ] = None
        return step

    def create(self, app):
        types = {"flag": "bool"} | {edge.column: "int[]" for edge in self.edges if edge.is_array}
        for name, rows in self.rows.items():
            columns = [f"{column} {types.get(column, 'int')}" for column in rows[1] if column != "id"]
            if name == "users":
                app.execute(f"ALTER TABLE users ADD {', ADD '.join(columns)}; TRUNCATE users")
            elif name in self.partitioned:
                app.execute(f"""CREATE TABLE {name} (id int, {", ".join(columns)}) PARTITION BY LIST (flag);
                                CREATE TABLE {name}_on PARTITION OF {name} FOR VALUES IN (true);
                                CREATE TABLE {name}_off PARTITION OF {name} DEFAULT""")
            else:
                app.execute(f"CREATE TABLE {name} (id int PRIMARY KEY, {', '.join(columns)})")
            values = [f"({', '.join(map(sql.quote, row.values()))})" for row in rows.values()]
            app.execute(f"INSERT INTO {name} ({', '.join(rows[1])}) VALUES {', '.join(values)}")
            if self.chance(0.25):
                event = self.random.choice(["BEFORE DELETE", "AFTER DELETE", "BEFORE UPDATE", "AFTER UPDATE"])
                app.trigger(name, event, "RETURN coalesce(NEW, OLD)")
        app.setup("UPDATE users SET sub = (ARRAY['ann', 'bob', 'cy'])[id]")
        if self.has_tombstone:
            app.rule("users", None, "anonymize", "email = NULL")
        for edge in self.edges:
            self._declare(app, edge)

    def claim_tables(self, app):
        """Gives some tables a participant each, where that decides no key and contradicts no other."""
        for name in self.rows:
            steps = [step for edge in self.edges if edge.child == name for step in edge.steps]
            if name == "users" or any(step.action == "undecided" for step in steps) or self.chance(0.3):
                continue
            app.call("register_participant", name, "subject", "{*}" if self.chance(0.2) else "{}")
            with contextlib.suppress(errors.InvalidObjectDefinition):
                app.call("add_table_resource", name, name)

    def _declare(self, app, edge):
        if self.chance(0.5):
            app.execute(f"CREATE INDEX ON {edge.child} ({edge.column})")
        if edge.is_link:
            app.link(edge.child, edge.column, edge.parent, edge.parent_key)
        else:
            app.execute(f"ALTER TABLE {edge.child} ADD FOREIGN KEY ({edge.column}) REFERENCES {edge.parent}")
        for number, step in enumerate(edge.steps):
            if step.action == "undecided" or step.is_default:
                continue
            options = {"condition": step.condition, "name": f"rule_{number}"}
            if step.action in ("detach", "anonymize"):
                given = [
                    f"{column} = {sql.quote(value)}"
                    for column, value in step.assignments.items()
                    if (step.action, column) != ("detach", edge.column)
                ]
                options["assignments"] = (
                    ", ".join(["touched = touched + 1"] * edge.has_one_parent + given) or None
                )
                if step.action == "anonymize" and not options["assignments"]:
                    options["assignments"] = "touched = touched"
            if step.action == "retain":
                options["legal_basis"] = "tax"
            app.rule(edge.child, edge.column, step.action, **options)
        if edge.orphans:
            app.rule(edge.child, edge.column, "delete_orphaned_parent", name="orphans")

    def read(self, app):
        return {
            (name, row[0]): dict(zip(rows[1], row, strict=True))
            for name, rows in self.rows.items()
            for row in app.table(name, ", ".join(rows[1]))
        }

    def after_erasing_ann(self):
        """The rows that are left, or None if the erasure is blocked."""
        references = [
            Reference(edge, (edge.child, n), (edge.parent, parent), value, edge.step_for(row))
            for edge in self.edges
            for n, row in self.rows[edge.child].items()
            for value in edge.values_of(row)
            for parent in self._holders(edge, value)
        ]
        tombstones = {ANN} if self.has_tombstone else set()
        erased, orphans = {ANN}, set()
        while True:
            gone = erased - tombstones
            reached = [
                r
                for r in references
                if r.parent in erased and (r.parent not in orphans or r.edge.goes_with_parent())
            ]
            rows = self._updated(reached)
            held = [
                r for r in references if r.child not in gone and r.value in r.edge.values_of(rows[r.child])
            ]
            left = {r.parent for r in references if r.edge.orphans and r not in held}
            found = {r.child for r in reached if r.step.action == "delete"}
            if found <= erased:
                found = left - {r.parent for r in held if not r.edge.goes_with_parent()} - erased
                orphans |= found
            if found <= erased:
                break
            erased |= found

        for r in reached:
            outlives = r in held and not {r.child, r.parent} <= tombstones
            if {"restrict": True, "retain": r.child in gone, "undecided": outlives}.get(r.step.action):
                return None
        disputed = [r for r in reached if self._is_disputed(r, erased)]
        go_anyway = orphans | {r.child for r in reached if r.step.action == "delete" and r not in disputed}
        if any(r.step.action != "retain" and r.child not in go_anyway for r in disputed):
            return None
        self.may_block = bool(disputed)
        keyed = {r.parent for r in references if not r.edge.is_link}
        self.plainly_deletable = sorted(place for place in gone - orphans - keyed if place[0] != "users")
        return {place: row for place, row in rows.items() if place not in gone}

    def _is_disputed(self, reference, erased):
        edge = reference.edge
        holders = {(edge.parent, n) for n in self._holders(edge, reference.value)}
        return edge.steps[-1].is_default and not holders <= erased

    def _holders(self, edge, value):
        return [n for n, row in self.rows[edge.parent].items() if row[edge.parent_key] == value]

    def _updated(self, reached):
        rows = {(name, n): dict(row) for name, rows in self.rows.items() for n, row in rows.items()}
        for edge, child, _, value, step in reached:
            row = rows[child]
            if step.action in ("detach", "anonymize"):
                row |= step.assignments | {"touched": row["touched"] + edge.has_one_parent}
            if step.action == "detach" and row[edge.column]:
                row[edge.column] = [element for element in row[edge.column] if element != value]
        return rows
