"""The application's tables, with their columns and constraints."""

from dataclasses import dataclass, field
from itertools import zip_longest

APPLICATION_TABLES = """
    SELECT c.* FROM pg_class c JOIN pg_namespace s ON s.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p') AND s.nspname !~ '^(pg_|information_schema$|erasure$|cron$)'"""

COLUMNS = f"""
    SELECT t.oid::regclass::text, a.attname, format_type(a.atttypid, a.atttypmod), NOT a.attnotnull,
           coalesce(element.typname, base.typname), element.oid IS NOT NULL,
           ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = coalesce(element.oid, base.oid) ORDER BY 1)
    FROM ({APPLICATION_TABLES}) t
    JOIN pg_attribute a ON a.attrelid = t.oid AND a.attnum > 0 AND NOT a.attisdropped AND a.attgenerated = ''
    JOIN pg_type declared ON declared.oid = a.atttypid
    JOIN pg_type base ON base.oid = coalesce(nullif(declared.typbasetype, 0), declared.oid)
    LEFT JOIN pg_type element ON element.oid = base.typelem AND base.typcategory = 'A'
    WHERE NOT t.relispartition ORDER BY 1, a.attnum"""

EQUALITIES = """ARRAY(
    SELECT concat('COLLATE ' || nullif(attcollation, 0)::regcollation, ' OPERATOR(', oprnamespace::regnamespace, '.=)')
    FROM unnest(confkey, conpfeqop) WITH ORDINALITY k(attnum, operator, position)
    JOIN pg_attribute USING (attnum) JOIN pg_operator ON pg_operator.oid = operator
    WHERE attrelid = confrelid ORDER BY position)"""


def quote(name):
    return '"' + name.replace('"', '""') + '"'


def _names(relation, numbers):
    return f"""ARRAY(SELECT attname::text FROM unnest({numbers}) WITH ORDINALITY n(attnum, position)
                     JOIN pg_attribute USING (attnum) WHERE attrelid = {relation} ORDER BY position)"""


@dataclass
class Column:
    name: str
    type: str
    nullable: bool
    base_type: str
    is_array: bool
    labels: list


@dataclass(eq=False)
class Reference:
    child: "Table" = field(repr=False)
    columns: list
    parent: "Table" = field(repr=False)
    parent_columns: list
    # For each column, what follows the parent's value to compare it as the constraint does.
    equalities: list = field(default_factory=list)

    def dangles(self):
        """SQL that is true where the row `c` of the child has no parent."""
        present = " AND ".join(f"c.{quote(column)} IS DISTINCT FROM NULL" for column in self.columns)
        terms = zip_longest(self.parent_columns, self.equalities, self.columns, fillvalue="=")
        matches = " AND ".join(
            f"p.{quote(target)} {equals} c.{quote(column)}" for target, equals, column in terms
        )
        return f"{present} AND NOT EXISTS (SELECT FROM {self.parent.source} p WHERE {matches})"


@dataclass(eq=False)
class Table:
    name: str
    partitioned: bool
    columns: dict = field(default_factory=dict)
    references: list = field(default_factory=list)
    checks: list = field(default_factory=list)
    # The plain columns of each unique index, and whether it covers every row.
    uniques: list = field(default_factory=list)

    @property
    def source(self):
        """Its own rows, for a FROM clause: those of partitions, but not of inheritance children."""
        return self.name if self.partitioned else f"ONLY {self.name}"


def read_tables(session):
    """Maps names, as regclass prints them, to tables. A partition's keys count as its whole table's."""
    listed = (
        f"SELECT oid::regclass::text, relkind = 'p' FROM ({APPLICATION_TABLES}) t WHERE NOT relispartition"
    )
    tables = {name: Table(name, partitioned) for name, partitioned in sorted(session.rows(listed))}
    for table, *facts in session.rows(COLUMNS):
        tables[table].columns[facts[0]] = Column(*facts)

    def whole(relation):
        return f"coalesce(pg_partition_root({relation}), {relation}::regclass)::text"

    for child, columns, parent, *target in session.rows(f"""
            SELECT DISTINCT {whole("conrelid")}, {_names("conrelid", "conkey")},
                            {whole("confrelid")}, {_names("confrelid", "confkey")}, {EQUALITIES}
            FROM pg_constraint WHERE contype = 'f' AND conparentid = 0 ORDER BY 1, 2, 3"""):
        if child in tables and parent in tables:
            tables[child].references.append(Reference(tables[child], columns, tables[parent], *target))
    for table, check in session.rows(
        "SELECT conrelid::regclass::text, pg_get_expr(conbin, conrelid) FROM pg_constraint WHERE contype = 'c'"
    ):
        if table in tables:
            tables[table].checks.append(check)
    for table, columns, total in session.rows(f"""
            SELECT indrelid::regclass::text, {_names("indrelid", "indkey::int2[]")}, indpred IS NULL AND indexprs IS NULL
            FROM pg_index WHERE indisunique ORDER BY indisprimary DESC, 1, 2"""):
        if table in tables:
            tables[table].uniques.append((columns, total))
    return tables
