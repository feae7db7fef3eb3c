"""Types for random keys. Each turns a row number `{n}` into a parent's value and an equal child's value."""

from dataclasses import dataclass

PRELUDE = """
    CREATE SCHEMA "Other ""Schema";
    CREATE SCHEMA types;
    CREATE EXTENSION citext SCHEMA types;
    CREATE DOMAIN types.whole AS int CHECK (VALUE >= 0);
    CREATE DOMAIN types.handle AS types.citext;
    CREATE DOMAIN types.numbers AS int[];
    CREATE TYPE types.pair AS (number int, word text);
    DO $$ BEGIN
        CREATE COLLATION types.unicode (provider = icu, locale = 'und');
        CREATE COLLATION types.caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
    EXCEPTION WHEN feature_not_supported THEN  -- a server without ICU
        CREATE COLLATION types.unicode FROM "POSIX";
        CREATE COLLATION types.caseless FROM "POSIX";
    END $$;
"""


@dataclass(frozen=True)
class KeyType:
    parent_type: str
    parent_value: str
    child_type: str = None
    child_value: str = None
    hashable: bool = True
    # Unlike a key, a link matches an array by element, passes over '', and wants one type of time.
    linkable: bool = True

    def parent(self):
        return self.parent_type, self.parent_value

    def child(self):
        return self.child_type or self.parent_type, self.child_value or self.parent_value


ROOT_TYPES = [
    KeyType("int", "{n}"),
    KeyType("bigint", "{n} + 5000000000"),
    KeyType("bigint", "{n}", "int"),
    KeyType("int", "{n} - 2", "bigint"),
    KeyType("uuid", "md5({n}::text)"),
    KeyType("text", r"""'it''s "{,}" \ % é' || {n}"""),
    KeyType("varchar(40)", "'key' || {n}", "text"),
    KeyType("types.citext", "'Key' || {n}", child_value="'kEY' || {n}"),
]

KEY_TYPES = [
    *ROOT_TYPES,
    KeyType("int", "{n}", "smallint"),
    KeyType("smallint", "{n}", "bigint"),
    KeyType("numeric", "{n} + 0.5", child_value="{n} + 0.500"),
    KeyType("numeric", "{n} + 0.0", "int", "{n}"),
    KeyType("float8", "{n} / 4.0", "float4"),
    KeyType("float8", "{n} / 7.0"),
    KeyType("types.whole", "{n}", "bigint"),
    KeyType("bigint", "{n}", "types.whole"),
    KeyType("types.handle", "'Key' || {n}", "types.citext", "'KEY' || {n}"),
    KeyType("char(12)", "'key' || {n}", "char(9)"),
    KeyType(
        "text", "CASE {n} WHEN 0 THEN '' WHEN 4 THEN 'NULL' ELSE {n}::text END", "varchar", linkable=False
    ),
    KeyType("text", "repeat('long', CASE WHEN {n} < 40 THEN 900 ELSE 1 END) || {n}"),
    KeyType('text COLLATE "C"', "'Key' || {n}", "text COLLATE types.unicode"),
    KeyType(
        "text COLLATE types.caseless",
        "'Key' || {n}",
        child_value="CASE WHEN 'a' = 'A' COLLATE types.caseless THEN 'KEY' ELSE 'Key' END || {n}",
    ),
    KeyType("bytea", "int4send({n})"),
    KeyType("date", "date '2020-01-01' + {n}", "timestamp", linkable=False),
    KeyType("timestamptz", "timestamptz '2020-01-01' + {n} * interval '1.000001 s'"),
    KeyType("interval", "{n} * interval '1 day'", child_value="{n} * interval '24 hours'"),
    KeyType("inet", "inet '10.0.0.0' + {n}"),
    KeyType("jsonb", "jsonb_build_array({n} + 0.0)", child_value="jsonb_build_array({n})"),
    KeyType("int4range", "int4range({n}, {n} + 2)"),
    KeyType("types.pair", "ROW({n}, 'word')"),
    KeyType("money", "{n}", hashable=False),
    KeyType("int[]", "ARRAY[{n}, {n} + 1]", linkable=False),
    KeyType("types.numbers", "array_fill({n}, ARRAY[1 + {n} % 3])", linkable=False),
]
