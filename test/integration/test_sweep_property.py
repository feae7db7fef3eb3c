"""On random schemas, an erasure leaves what PostgreSQL's own DELETE leaves.

ERASURE_SEEDS=20 runs twenty times as many seeds, and ERASURE_FIRST_SEED moves them.
"""

import os
from collections import Counter

import psycopg
import pytest

from schemas import contents, dangling_keys, difference, read_tables
from schemas.erasing import Blocked, advance, erase, start
from schemas.random_schema import RandomSchema

UNDECIDED = ["NO ACTION", "RESTRICT"]
TIMINGS = ["", "", "DEFERRABLE", "DEFERRABLE INITIALLY DEFERRED"]


def seeds(count):
    first = int(os.environ.get("ERASURE_FIRST_SEED", 0))
    return pytest.mark.parametrize(
        "seed", range(first, first + count * int(os.environ.get("ERASURE_SEEDS", 1)))
    )


def by_number(rows):
    """Maps each row's number to the rest of it, without the counter that triggers keep."""
    return {int(number): rest for number, _, rest in (row[1:].split(",", 2) for row in rows)}


class Trial:
    def __init__(self, db, schema, restated):
        self.db = db
        self.schema = schema
        self.random = schema.random
        self.undecided = self.random.choice(["block", "delete"])
        db.execute(";".join(schema.statements()))
        self.names = {table: db.value("SELECT %s::regclass::text", table.name) for table in schema.tables}
        self.tables = read_tables(db)
        self.keys = db.column(f"SELECT {schema.key_column}::text FROM {schema.root.name} ORDER BY n")
        # Root row 1 is never erased, as it is the default of SET DEFAULT keys.
        self.victims = [0, 2, 3][: schema.owners - 1]
        self.expected = self.ask_postgres()
        self.declare(restated)

    def contents(self):
        return contents(self.db, self.tables)

    def ask_postgres(self):
        """For each victim in turn, the contents after a DELETE, or None where the erasure must block."""
        outcomes = []
        with self.db.connection.transaction(force_rollback=True):
            for edge in self.schema.edges:
                undecided = "CASCADE" if self.undecided == "delete" else "NO ACTION"
                # Deferred, a key fails only for a row that outlives the whole deletion.
                action = undecided if edge.action in UNDECIDED else edge.action
                self.db.execute(f"{edge.foreign_key(action, 'INITIALLY DEFERRED')}; {edge.index()}")
            self.db.execute("SET LOCAL enable_seqscan = off")
            for victim in self.victims:
                before = self.contents()
                self.db.execute("SAVEPOINT victim; SET CONSTRAINTS ALL DEFERRED")
                try:
                    # SET DEFAULT to a key that goes fails at once, deferred or not.
                    self.db.execute(f"DELETE FROM {self.schema.root.name} WHERE n = {victim}")
                    self.db.execute("SET CONSTRAINTS ALL IMMEDIATE")
                    after = self.contents()
                except psycopg.errors.ForeignKeyViolation:
                    after = None
                if after is None or self.takes_from_others(victim, before, after):
                    self.db.execute("ROLLBACK TO victim")
                    after = None
                outcomes.append(after)
        return outcomes

    def takes_from_others(self, victim, before, after):
        for table, name in self.names.items():
            owned = table is self.schema.root or (self.schema.scope == "workspace" and table.tenant)
            gone = by_number(before[name]).keys() - by_number(after[name]).keys()
            if owned and any(number % self.schema.owners != victim for number in gone):
                return True
        return False

    def declare(self, restated):
        """With `restated`, some edges get their effect from a link or a rule instead of their key."""
        schema, calls = self.schema, []
        for edge in schema.edges:
            rule = {"CASCADE": "delete", "SET NULL": "detach"}.get(edge.action)
            # An explicit rule may take another owner's rows, which the key alone may not.
            permits_more = edge.child is schema.root or (schema.scope == "workspace" and schema.mixing)
            if not restated or not rule or (rule == "delete" and permits_more):
                way = "key"
            elif rule == "detach" and edge.key.has_tenant:
                way = "key"
            elif edge.child.has_heir or edge.parent.has_heir or not all(t.linkable for t in edge.key.types):
                way = "rule"
            else:
                way = self.random.choice(["rule", "link", "link"])

            names = (edge.child.name, ", ".join(edge.columns))
            if way == "link":
                calls.append(("link(%s, %s, %s, %s)", *names, edge.parent.name, ", ".join(edge.key.columns)))
            else:
                declared = (
                    edge.action if way == "key" else self.random.choice([*UNDECIDED, "CASCADE", "SET NULL"])
                )
                self.db.execute(edge.foreign_key(declared, self.random.choice(TIMINGS)))
            if way == "rule" or (way == "link" and rule == "detach"):
                calls.append(("set_rule(%s, %s, %s, %s)", schema.scope, *names, rule))
            if schema.chance(0.6):
                self.db.execute(edge.index())
        if schema.chance(0.5):
            self.db.execute(f"ANALYZE {', '.join(self.tables)}")

        identity = "identity => 'retain'," if schema.scope == "subject" else ""
        register = f"register_{schema.scope}(%s, %s, {identity} undecided => %s)"
        for call, *arguments in [(register, schema.root.name, schema.key_column, self.undecided), *calls]:
            self.db.execute(f"SELECT erasure.{call}", *arguments)

    def changes(self, before, after):
        counts = Counter()
        for name in self.names.values():
            old, new = by_number(before[name]), by_number(after[name])
            counts[name, "delete"] = len(old) - len(new)
            counts[name, "detach"] = sum(old[number] != row for number, row in new.items())
        return +counts

    def check(self, run):
        """Erases each victim with run(key, expected contents), and compares."""
        for victim, expected in zip(self.victims, self.expected, strict=True):
            before, key = self.contents(), self.keys[victim]
            planned = Counter()
            for relation, action, rows in self.db.rows(
                "SELECT relation::text, action, rows FROM erasure.plan(%s, %s) WHERE rows > 0",
                self.schema.scope,
                key,
            ):
                planned[relation, action] += rows

            if expected is None:
                with pytest.raises(Blocked):
                    run(key, before)
                assert difference(before, self.contents()) == {}
                assert {action for _, action in planned} - {"delete", "detach"}, "plan shows no blocker"
                if self.db.count("erasure.jobs"):
                    return
                continue

            operation = run(key, expected)
            assert difference(expected, self.contents()) == {}
            changes = self.changes(before, expected)
            assert planned == changes
            deleted = self.db.value(
                "SELECT rows_deleted FROM erasure.operations WHERE operation_id = %s", operation
            )
            assert deleted == sum(rows for (_, action), rows in changes.items() if action == "delete")

    def whole(self, key, _):
        return erase(self.db, key)

    def in_batches(self, key, expected):
        """Stops after every few commits, and often goes on in a session that knows nothing of the last."""
        operation = start(self.db, self.schema.scope, key)
        keys = read_tables(self.db)
        with self.db.connect() as runner:
            # Budgets grow, so that a purge takes about as many stops on a slow machine as on a fast one.
            for stop in range(40):
                budget = round(1.4**stop)
                # So do batches in the end: in small ones, a cycle of keys takes thousands of commits.
                batch_time = self.random.choice([1, 1, 5]) + (stop // 2 if budget < 200 else budget)
                runner.execute("SET erasure.batch_time = %s", f"{batch_time}ms")
                if advance(runner, operation, f"{budget} ms"):
                    return operation
                assert dangling_keys(self.db, keys) == []
                now = self.contents()
                for name in self.names.values():
                    assert by_number(expected[name]).keys() <= by_number(now[name]).keys()
                if self.schema.chance(0.2):
                    runner.close()
        raise AssertionError("the purge does not end")


@seeds(24)
def test_keys_act_as_in_delete(emptied_db, seed):
    trial = Trial(emptied_db, RandomSchema(seed, "subject"), restated=False)
    trial.check(trial.whole)


@seeds(16)
def test_links_and_rules_act_as_the_keys_they_stand_for(emptied_db, seed):
    trial = Trial(emptied_db, RandomSchema(f"rules {seed}", "subject"), restated=True)
    trial.check(trial.whole)


@seeds(2)
@pytest.mark.parametrize("owners", [2, 60], ids=["dense", "sparse"])
def test_key_sets_larger_than_work_mem(emptied_db, owners, seed):
    schema = RandomSchema(
        f"large {owners} {seed}", "subject", owners=owners, rows=(6000, 12000), tables=(3, 4), triggers=False
    )
    trial = Trial(emptied_db, schema, restated=schema.chance(0.5))
    emptied_db.execute("SET work_mem = '64kB'")
    trial.check(trial.whole)


@seeds(8)
@pytest.mark.parametrize("scope", ["workspace", "subject"])
def test_batches_keep_keys_valid_and_end_as_the_whole_sweep(emptied_db, scope, seed):
    schema = RandomSchema(f"batches {scope} {seed}", scope, owners=3, rows=(10, 400))
    trial = Trial(emptied_db, schema, restated=schema.chance(0.5))
    trial.check(trial.in_batches)
