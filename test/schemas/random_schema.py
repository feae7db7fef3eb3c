"""A seeded random schema with data.

Every row has a number `n` and belongs to root row n % owners. Its keys are functions of n, and each
edge records which parent row every child row refers to.
"""

import random
from dataclasses import dataclass, field

from psycopg import sql

from .catalog import quote
from .key_types import KEY_TYPES, PRELUDE, ROOT_TYPES, KeyType

SCHEMAS = ["public", "public", 'Other "Schema']
TABLE_NAMES = [
    "items",
    "Items",
    "order",
    "a b",
    'say "x"',
    "dot.ted",
    "ünï",
    "keys",
    "t",
    "x" * 50,
    "$1",
    "it's",
]
COLUMN_NAMES = ["c", "Key ", "select", 'q"', "a,b", "é", "k", "$"]

TRIGGER_FUNCTIONS = """
    CREATE TABLE public.log (entry text);
    CREATE FUNCTION public.log_row() RETURNS trigger LANGUAGE plpgsql AS
        $$ BEGIN INSERT INTO log VALUES (TG_NAME || OLD.n); RETURN OLD; END $$;
    CREATE FUNCTION public.log_rows() RETURNS trigger LANGUAGE plpgsql AS
        $$ BEGIN INSERT INTO log SELECT TG_NAME || n FROM gone; RETURN NULL; END $$;
"""
TRIGGERS = [
    "TRIGGER {name} BEFORE DELETE ON {table} FOR EACH ROW EXECUTE FUNCTION log_row()",
    "TRIGGER {name} AFTER DELETE ON {table} FOR EACH ROW EXECUTE FUNCTION log_row()",
    "TRIGGER {name} AFTER DELETE ON {table} REFERENCING OLD TABLE AS gone EXECUTE FUNCTION log_rows()",
    "CONSTRAINT TRIGGER {name} AFTER DELETE ON {table} INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION log_row()",
]


@dataclass
class Column:
    name: str
    type: str
    value: str
    options: str = ""


@dataclass
class Key:
    columns: list
    types: list
    # Its first column is the table's reference to the root, as in PRIMARY KEY (tenant_id, id).
    has_tenant: bool = False


@dataclass(eq=False)
class Table:
    name: str
    size: int
    columns: list = field(default_factory=list)
    keys: list = field(default_factory=list)
    tenant: "Edge" = None
    partition_column: str = None
    has_heir: bool = False

    def sibling(self, suffix):
        return self.name[:-1] + suffix + '"'


@dataclass(eq=False)
class Edge:
    child: Table
    parent: Table
    key: Key
    # CASCADE, SET NULL, SET DEFAULT, NO ACTION or RESTRICT.
    action: str
    nullable: bool
    columns: list = field(default_factory=list)
    # The parent's number for each child row, or None.
    targets: list = None

    @property
    def own_columns(self):
        return self.columns[self.key.has_tenant :]

    def foreign_key(self, action, options=""):
        if self.key.has_tenant and action.startswith("SET"):
            action += f" ({', '.join(self.own_columns)})"
        return f"""ALTER TABLE {self.child.name} ADD FOREIGN KEY ({", ".join(self.columns)})
                   REFERENCES {self.parent.name} ({", ".join(self.key.columns)}) ON DELETE {action} {options}"""

    def index(self):
        return f"CREATE INDEX ON {self.child.name} ({', '.join(self.columns)})"


class RandomSchema:
    """Tables, rows and user triggers. The edges are left for the test to declare, as keys or as links."""

    def __init__(self, seed, scope, *, owners=4, rows=(4, 40), tables=(2, 7), triggers=True):
        self.random = random.Random(seed)
        self.scope = scope
        self.owners = owners
        self.triggers = triggers
        # How often a row that is deleted with its parent belongs to another owner than that parent.
        self.mixing = self.random.choice([0, 0, 0.03, 0.2])
        self.edges = []
        names = self.random.sample(TABLE_NAMES, self.random.randint(*tables))
        self.tables = [
            Table(
                f"{quote(self.random.choice(SCHEMAS))}.{quote(name)}",
                owners * (max(self.random.randint(*rows) // owners, 1) if position else 1),
            )
            for position, name in enumerate(names)
        ]
        self.root = self.tables[0]
        self._choose_shape()

    def chance(self, probability):
        return self.random.random() < probability

    @property
    def key_column(self):
        return self.root.keys[0].columns[0]

    def _add_column(self, table, type_and_value, number, options=""):
        name = quote(f"{self.random.choice(COLUMN_NAMES)}{len(table.columns)}")
        column_type, value = type_and_value
        value = f"CASE WHEN {number} IS NOT NULL THEN ({value.replace('{n}', number)})::{column_type} END"
        table.columns.append(Column(name, column_type, value, options))
        return name

    def _add_key(self, table, types):
        columns = [self._add_column(table, key_type.parent(), "n") for key_type in types]
        table.keys.append(Key(columns, types))

    def _choose_shape(self):
        self._add_key(self.root, [self.random.choice(ROOT_TYPES)])
        for table in self.tables:
            partitioned = self.chance(0.25)
            table.has_heir = not partitioned and table is not self.root and self.chance(0.15)
            while len(table.keys) < (1 if partitioned else self.random.randint(1, 2)):
                self._add_key(table, self.random.choices(KEY_TYPES, k=self.random.choice([1, 1, 1, 2, 3])))
            if partitioned and table.keys[0].types[0].hashable:
                table.partition_column = table.keys[0].columns[0]

        for position, table in enumerate(self.tables[1:], 1):
            if position == 1 or self.chance(0.4):
                self._add_tenant(table)
            if not table.tenant or self.chance(0.6):
                self._add_edge(table, self.random.choice(self.tables[:position]), self._deleting_action())
        self._add_edge(self.tables[-1], self.random.choice(self.tables[1:]), "SET NULL")
        for _ in range(self.random.randint(0, len(self.tables) + 2)):
            child, parent = self.random.choices(self.tables, k=2)
            actions = ["SET NULL", "SET NULL", "SET DEFAULT", "NO ACTION", "RESTRICT", "CASCADE", "CASCADE"]
            self._add_edge(child, parent, self.random.choice(actions))

        # A detached row moves to another partition if its table is partitioned by that reference.
        for edge in self.edges:
            is_leaf = (
                all(other.parent is not edge.child for other in self.edges) and edge.child is not self.root
            )
            if is_leaf and edge.child.partition_column and edge.key.types[-1].hashable and self.chance(0.5):
                edge.child.partition_column, edge.child.keys = edge.columns[-1], []

    def _deleting_action(self):
        return self.random.choices(["CASCADE", "NO ACTION", "RESTRICT"], [12, 1, 1])[0]

    def _add_tenant(self, table):
        edge = self._add_edge(table, self.root, self._deleting_action(), is_tenant=True)
        table.tenant = edge
        if len(edge.columns) == 1 and self.chance(0.5):
            own = table.keys[0]
            child_type = edge.key.types[0].child()
            table.keys.append(Key(edge.columns + own.columns, [KeyType(*child_type), *own.types], True))

    def _add_edge(self, child, parent, action, is_tenant=False):
        # A row with two references to the root would belong to two workspaces.
        if self.scope == "workspace" and parent is self.root and child is not parent and not is_tenant:
            return None if child.tenant else self._add_tenant(child)
        same_tenant_key = child.tenant and parent.tenant and child.tenant.key is parent.tenant.key
        key = self.random.choice([key for key in parent.keys if same_tenant_key or not key.has_tenant])
        nullable = action.startswith("SET") or (not is_tenant and self.chance(0.5))
        edge = Edge(child, parent, key, action, nullable, child.tenant.columns[:1] if key.has_tenant else [])
        for key_type in key.types[key.has_tenant :]:
            options = "" if nullable else "NOT NULL"
            if action == "SET DEFAULT" and parent is self.root:
                column_type, value = key_type.child()
                options = f"DEFAULT ({value.replace('{n}', '1')})::{column_type.partition(' COLLATE ')[0]}"
            edge.columns.append(self._add_column(child, key_type.child(), f"e{len(self.edges)}", options))

        mixing = 0 if is_tenant or key.has_tenant else 0.7 if action.startswith("SET") else self.mixing
        edge.targets = [self._choose_target(edge, n, mixing) for n in range(child.size)]
        self.edges.append(edge)
        return edge

    def _choose_target(self, edge, n, mixing):
        if edge.nullable and self.chance(0.2):
            return None
        target = self.random.randrange(edge.parent.size)
        return target if self.chance(mixing) else target - target % self.owners + n % self.owners

    def statements(self):
        yield PRELUDE + TRIGGER_FUNCTIONS
        for table in self.tables:
            yield from self._create(table)
        if self.triggers:
            yield from self._create_triggers()

    def _create(self, table):
        columns = ["n int NOT NULL", "touched int NOT NULL", "note text"]
        columns += [f"{column.name} {column.type} {column.options}" for column in table.columns]
        partitioning = table.partition_column and f"PARTITION BY HASH ({table.partition_column})"
        yield f"CREATE TABLE {table.name} ({', '.join(columns)}) {partitioning or ''}"
        if partitioning:
            # One partition has its columns in another order, and the other has partitions of its own.
            shuffled, nested = table.sibling("_0"), table.sibling("_1")
            yield f"""
                CREATE TABLE {shuffled} (dropped int, {", ".join(reversed(columns))});
                ALTER TABLE {shuffled} DROP dropped;
                ALTER TABLE {table.name} ATTACH PARTITION {shuffled} FOR VALUES WITH (MODULUS 2, REMAINDER 0);
                CREATE TABLE {nested} PARTITION OF {table.name} FOR VALUES WITH (MODULUS 2, REMAINDER 1) {partitioning};
                CREATE TABLE {table.sibling("_2")} PARTITION OF {nested} FOR VALUES WITH (MODULUS 4, REMAINDER 1);
                CREATE TABLE {table.sibling("_3")} PARTITION OF {nested} FOR VALUES WITH (MODULUS 4, REMAINDER 3)"""

        lists = {"n": list(range(table.size))}
        lists |= {f"e{number}": edge.targets for number, edge in enumerate(self.edges) if edge.child is table}
        arrays = ", ".join(f"{sql.quote(values)}::int[]" for values in lists.values())
        yield f"""INSERT INTO {table.name} SELECT n, 0, 'note', {", ".join(column.value for column in table.columns)}
                  FROM unnest({arrays}) AS source({", ".join(lists)})"""
        for position, key in enumerate(table.keys):
            kind = "PRIMARY KEY" if position == 0 and self.chance(0.7) else "UNIQUE"
            yield f"ALTER TABLE {table.name} ADD {kind} ({', '.join(key.columns)})"
        if table.has_heir:
            yield f"CREATE TABLE {table.sibling('_heir')} () INHERITS ({table.name})"
            yield f"INSERT INTO {table.sibling('_heir')} TABLE {table.name}"

    def _may_move_and_go(self, table):
        """DELETE may first move such a row by SET NULL, and then fires its delete triggers twice."""
        edges = [edge for edge in self.edges if edge.child is table]
        moving = [e for e in edges if e.action.startswith("SET") and table.partition_column in e.columns]
        return moving and len(moving) < len(edges)

    def _create_triggers(self):
        for number, table in enumerate(self.tables):
            if self.chance(0.3):
                trigger = self.random.choice(TRIGGERS).format(name=f"log_{number}_", table=table.name)
                if not self._may_move_and_go(table):
                    yield "CREATE " + trigger
        for number, edge in enumerate(self.edges):
            if self.chance(0.12) and edge.action == "CASCADE":
                only = "" if edge.parent.partition_column else "ONLY"
                yield f"""
                    CREATE FUNCTION count_{number}() RETURNS trigger LANGUAGE plpgsql AS $body$ BEGIN
                        UPDATE {only} {edge.parent.name} SET touched = touched + 1
                        WHERE n = ({sql.quote(edge.targets)}::int[])[OLD.n + 1];
                        RETURN NULL;
                    END $body$;
                    CREATE TRIGGER count_{number} AFTER DELETE ON {edge.child.name}
                        FOR EACH ROW EXECUTE FUNCTION count_{number}()"""
