"""Generates rows for any schema, with one INSERT a table.

Row n of a table belongs to root row n % owners, and each value is a function of n. A reference is
therefore its parent's own formula applied to another number, and needs no join.
"""

import re
import zlib

from psycopg import sql

from .catalog import Reference, quote, read_tables

# How many variants of a row are tried against its table's check constraints.
VARIANTS = 64
NULL_PERCENT = 25

FORMULAS = {
    "int2": "{n} % 32767 + 1",
    "numeric": "{n} % 99999 + 1",
    "int4 int8 float4 float8": "{n} + 1",
    "bool": "{random} % 2 = 0",
    "uuid": "md5({salt} || ':' || {n})",
    "date": "date '2024-01-01' + ({n})::int",
    "timestamp timestamptz": "timestamp '2024-01-01' + {n} * interval '1 s'",
    "time interval": "{n} * interval '1 s'",
    "inet cidr": "inet '10.0.0.0' + {n}",
    "json jsonb": "json_build_object('note', {text})",
    "bytea": "convert_to({text}, 'UTF8')",
    "text citext tsvector": "{text}",
    "varchar bpchar": "right({text}, {length})",
}
FORMULA_OF = {name: formula for names, formula in FORMULAS.items() for name in names.split()}


def fill(session, root, owners=3, rows=4, *, seed=0, sizes=None, mixing=0, values=None):
    """Fills every table, and returns how many rows each got. Needs a superuser and empty tables.

    The root gets `owners` rows. Other tables get `rows` for each of them, or what `sizes` says by
    table name, less what their constraints rule out. References stay within one owner's rows, but
    for `mixing` percent. A column named like one (`user_id`) refers to that table even with no
    foreign key. Text holds its owner's number, as in `owner2_17`. `values` maps "table.column" to
    SQL over the row number `{n}`.
    """
    return Filler(session, root, owners, seed, mixing, values or {}).run(rows, sizes or {})


class Filler:
    def __init__(self, session, root, owners, seed, mixing, values):
        self.session = session
        self.tables = read_tables(session)
        self.root = self.tables[root]
        self.owners = owners
        self.seed = seed
        self.mixing = mixing
        self.values = values
        self.references = [key for table in self.tables.values() for key in table.references]
        self.references += self.undeclared_references()
        self.referenced = {(key.parent, column) for key in self.references for column in key.parent_columns}
        self.reference_of = {}
        for key in self.references:
            for column in key.columns:
                self.reference_of.setdefault((key.child, column), key)
        self.per_owner = {}

    def undeclared_references(self):
        found = []
        for table in self.tables.values():
            declared = {column for key in table.references for column in key.columns}
            for name, column in table.columns.items():
                stem = name.removesuffix("_id")
                plurals = [stem + "s", stem + "es", stem[:-1] + "ies", stem]
                parent = next((self.tables[plural] for plural in plurals if plural in self.tables), table)
                target = parent.columns.get("id")
                if stem != name and name not in declared and parent is not table and target:
                    if target.base_type[:3] == column.base_type[:3]:
                        found.append(Reference(table, [name], parent, ["id"]))
        return found

    def run(self, rows, sizes):
        self.per_owner = {table: sizes.get(name, rows) for name, table in self.tables.items()} | {
            self.root: 1
        }
        one_to_one = [key for key in self.references if (key.columns, True) in key.child.uniques]
        for _ in one_to_one:
            for key in one_to_one:
                self.per_owner[key.child] = min(self.per_owner[key.child], self.per_owner[key.parent])

        with self.session.connection.transaction():
            # With no triggers, tables load in any order. The repair then makes every key valid.
            self.session.execute("SET LOCAL session_replication_role = replica")
            counts = {table: self.insert(table) for table in self.tables.values()}
            self.repair(counts)
        self.advance_sequences()
        return {table.name: count for table, count in counts.items()}

    def size(self, table):
        return self.per_owner[table] * self.owners

    def salt(self, *names):
        return zlib.crc32(repr((self.seed, names)).encode())

    def random(self, n, *names):
        return f"(hashint8extended({n}, {self.salt(*names)}) & 2147483647)"

    def parent_number(self, key, n):
        choices = max(self.per_owner[key.parent], 1)
        # Distinct children of a unique key take distinct parents for as long as there are any.
        if any(key.columns[0] in columns for columns, _ in key.child.uniques):
            position = f"({n} / {self.owners} + {n} / {self.owners * choices} * {self.salt(key.columns) % 7})"
            return f"({position} % {choices} * {self.owners} + {n} % {self.owners})"
        random = self.random(n, key.child.name, key.columns)
        owner = f"({n} + ({random} / 1000 % 100 < {self.mixing})::int)" if self.mixing else n
        return f"({random} % {choices} * {self.owners} + {owner} % {self.owners})"

    def value(self, table, column, n, variant="0"):
        key = self.reference_of.get((table, column.name))
        if formula := self.values.get(f"{table.name}.{column.name}"):
            value = formula.replace("{n}", n)
        elif key:
            target = key.parent.columns[key.parent_columns[key.columns.index(column.name)]]
            value = self.value(key.parent, target, self.parent_number(key, n))
        else:
            value = self.plain_value(table, column, n, variant)
        return f"({value})::{column.type}"

    def plain_value(self, table, column, n, variant):
        random = self.random(f"{n} * {VARIANTS} + {variant}", table.name, column.name)
        if column.labels:
            value = f"({sql.quote(column.labels)}::text[])[1 + {random} % {len(column.labels)}]"
        else:
            suffix = " || '@example.test'" if "email" in column.name else ""
            length = re.search(r"\((\d+)\)", column.type)
            value = FORMULA_OF[column.base_type].format(
                n=n,
                random=random,
                salt=self.salt(table.name, column.name),
                text=f"('owner' || {n} % {self.owners} || '_' || {n}{suffix})",
                length=length[1] if length else 1000,
            )
        return f"ARRAY[{value}]" if column.is_array else value

    def value_or_null(self, table, column, variant):
        value = self.value(table, column, "n", variant)
        key = self.reference_of.get((table, column.name))
        names_owner = key.parent is self.root if key else table is self.root
        if not column.nullable or (table, column.name) in self.referenced or names_owner:
            return value
        if f"{table.name}.{column.name}" in self.values:
            return value
        random = self.random(f"n * {VARIANTS} + {variant}", table.name, column.name, "null")
        return f"CASE WHEN {random} % 100 >= {NULL_PERCENT} THEN {value} END"

    def insert(self, table):
        variant = "variant" if table.checks else "0"
        values = [
            f"{self.value_or_null(table, c, variant)} AS {quote(name)}" for name, c in table.columns.items()
        ]
        row = f"SELECT {', '.join(values)}"
        if table.checks:
            passes = " AND ".join(f"({check}) IS NOT FALSE" for check in table.checks)
            row = (
                f"SELECT * FROM ({row} FROM generate_series(1, {VARIANTS}) variant) v WHERE {passes} LIMIT 1"
            )
        return self.session.execute(f"""
            INSERT INTO {table.name} ({", ".join(map(quote, table.columns))}) OVERRIDING SYSTEM VALUE
            SELECT r.* FROM generate_series(0::bigint, {self.size(table) - 1}) n, LATERAL ({row}) r
            ON CONFLICT DO NOTHING""").rowcount

    def repair(self, counts):
        """Clears references to rows that a constraint kept out, or removes the rows that hold them."""
        short = {table for table, count in counts.items() if count < max(self.size(table), 1)}
        keys = [
            key
            for key in self.references
            if key.parent in short
            or any(self.reference_of[key.child, column] is not key for column in key.columns)
            or any(f"{key.child.name}.{column}" in self.values for column in key.columns)
        ]
        while keys:
            key = keys.pop(0)
            table, column = key.child, key.columns[0]
            constrained = (table, column) in self.referenced or any(column in check for check in table.checks)
            if table.columns[column].nullable and not constrained:
                self.session.execute(
                    f"UPDATE {table.source} c SET {quote(column)} = NULL WHERE {key.dangles()}"
                )
            elif removed := self.session.execute(
                f"DELETE FROM {table.source} c WHERE {key.dangles()}"
            ).rowcount:
                counts[table] -= removed
                keys += [other for other in self.references if other.parent is table and other not in keys]

    def advance_sequences(self):
        self.session.execute(
            """SELECT setval(seqrelid, least(%s, seqmax)) FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid
               WHERE relnamespace::regnamespace::text NOT IN ('erasure', 'cron')""",
            max(map(self.size, self.tables.values())) + 1,
        )
