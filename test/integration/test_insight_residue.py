import json

import psycopg
import pytest


def residue(session, *needles):
    query = "SELECT relation::text, column_name, rows FROM erasure.residue(VARIADIC %s::text[])"
    return session.rows(query, list(needles))


def test_searches_every_kind_of_column_and_table(db):
    db.execute("""
        CREATE DOMAIN document AS jsonb;
        CREATE TYPE contact AS (email text);
        CREATE TABLE "Odd Table" (t text, v varchar(40), j json, d document, a text[], c contact, n int, clean text);
        INSERT INTO "Odd Table" VALUES
          ('to Ann@Example.com.', 'ANN@EXAMPLE.COM', '{"a": ["ann@example.com"]}', '{"ann@example.com": 1}',
           '{x,ann@example.com}', ROW('ann@example.com'), 1, 'ann@exampleXcom'),
          ('bob@example.com', NULL, NULL, NULL, NULL, NULL, 2, NULL);
        CREATE MATERIALIZED VIEW copies AS SELECT t FROM "Odd Table";
        CREATE MATERIALIZED VIEW unfilled AS SELECT t FROM "Odd Table" WITH NO DATA;
        CREATE TABLE parts (n int, t text) PARTITION BY LIST (n);
        CREATE TABLE part_1 PARTITION OF parts FOR VALUES IN (1);
        CREATE TABLE part_2 PARTITION OF parts DEFAULT;
        INSERT INTO parts VALUES (1, 'ann@example.com'), (2, 'ann@example.com');
        CREATE TABLE heir () INHERITS ("Odd Table");
        INSERT INTO heir (t) VALUES ('ann@example.com')""")
    assert residue(db, " ann@example.com\n") == [
        *[('"Odd Table"', column, 1) for column in "tvjdac"],
        ("copies", "t", 1),
        ("heir", "t", 1),
        ("parts", "t", 2),
    ]
    assert ("copies", "t", 2) in residue(db, "ann@", "bob@")
    assert db.notices == []


@pytest.mark.parametrize(
    ("needle", "stored"),
    [
        ("émile zoë", "ÉMILE Zoë"),
        ("ΟΔΥΣΣΕΥΣ", "Οδυσσευς"),
        ('a"b\\c/d', 'A"B\\C/D'),
        ("o'brien & 😀", "O'Brien & 😀"),
        ("100%_(.*)[", "100%_(.*)["),
    ],
)
def test_finds_any_letter_case_and_spelling(new_db, needle, stored):
    db = new_db(options="TEMPLATE template0 ENCODING 'UTF8' LOCALE 'C'")
    escaped = json.dumps(stored).replace("/", "\\/").replace("&", "\\u0026")
    db.execute("CREATE TABLE t (plain text, list text[], raw json, nested jsonb)")
    db.execute("INSERT INTO t VALUES (%s, %s, %s, %s)", stored, [stored], escaped, json.dumps(escaped))
    db.execute("INSERT INTO t (plain) VALUES ('100 percent, emile zoe')")
    assert residue(db, needle) == [("t", column, 1) for column in ["plain", "list", "raw", "nested"]]


def test_folds_case_in_other_encodings(new_db):
    db = new_db(options="TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C'")
    if not db.count("pg_collation WHERE collname = 'und-x-icu'"):
        pytest.skip("this server has no ICU, and so no collation that knows LATIN1's letter case")
    db.execute("CREATE TABLE t AS SELECT 'ÉMILE' AS a, 'emile' AS b")
    assert residue(db, "émile") == [("t", "a", 1)]


def test_finds_planner_statistics_until_the_next_analyze(db):
    db.execute("""
        CREATE TABLE t (email text, city text);
        INSERT INTO t SELECT (ARRAY['ann', 'bob'])[1 + n % 2] || '@x.test', 'c' FROM generate_series(1, 20) n;
        CREATE INDEX by_upper ON t (upper(email));
        CREATE STATISTICS pairs (mcv) ON email, city FROM t;
        ANALYZE t;
        DELETE FROM t WHERE email = 'ann@x.test'""")
    assert residue(db, "ann@x.test") == [
        ("pg_statistic", "public.by_upper.upper", 1),
        ("pg_statistic", "public.t.email", 1),
        ("pg_statistic_ext_data", "public.pairs", 1),
    ]
    db.execute("ANALYZE t")
    assert residue(db, "ann@x.test") == []


def test_reads_only_what_the_caller_may_and_says_so(db):
    role = db.create_role("auditor")
    db.execute(f"""
        CREATE TABLE closed (t text);
        CREATE TABLE half (shown text, hidden text);
        CREATE TABLE policed (t text, visible boolean);
        INSERT INTO closed VALUES ('ann'), ('ann');
        INSERT INTO half VALUES ('ann', 'ann');
        INSERT INTO policed VALUES ('ann', true), ('ann', false);
        ANALYZE closed, policed;
        ALTER TABLE policed ENABLE ROW LEVEL SECURITY;
        CREATE POLICY some_rows ON policed USING (visible);
        GRANT SELECT (shown) ON half TO {role};
        GRANT SELECT ON policed TO {role};
        SELECT erasure.grant_access('{role}', 'admin')""")
    auditor = db.connect(role)
    assert residue(auditor, "ann") == [("half", "shown", 1), ("policed", "t", 1)]
    assert "public.closed, public.half, public.policed" in auditor.notices[0]


def test_goes_on_past_a_table_that_cannot_be_read(db):
    db.execute("""
        CREATE FOREIGN DATA WRAPPER no_handler;
        CREATE SERVER nowhere FOREIGN DATA WRAPPER no_handler;
        CREATE FOREIGN TABLE broken (t text) SERVER nowhere;
        CREATE TABLE whole AS SELECT 'ann' AS t""")
    assert residue(db, "ann") == [("whole", "t", 1)]
    assert "public.broken" in db.notices[-1]


def test_scans_each_table_once_and_keeps_no_lock(db):
    db.execute("CREATE TABLE t AS SELECT 'x' AS a, 'y' AS b, '{}'::jsonb AS c")
    scans = "SELECT pg_stat_get_xact_numscans('t'::regclass)"
    db.execute("BEGIN")
    before = db.value(scans)
    residue(db, "ann", "bob", "cid")
    assert db.value(scans) == before + 1
    assert db.count("pg_locks WHERE relation = 't'::regclass AND pid = pg_backend_pid()") == 0


def test_can_be_cancelled(db):
    db.execute("CREATE TABLE t (a text)")
    holder, searcher = db.connect(), db.connect()
    holder.execute("BEGIN; LOCK t")
    pid = searcher.pid
    search = searcher.background("SELECT count(*) FROM erasure.residue('ann')")
    db.wait_until_blocked(searcher)
    db.execute("SELECT pg_cancel_backend(%s)", pid)
    with pytest.raises(psycopg.errors.QueryCanceled):
        search.result(30)


def test_limits(db):
    db.execute("CREATE TABLE t AS SELECT repeat('é', 250) || '63' AS a")
    assert residue(db, *[f"{'é' * 250}{n:02}" for n in range(1000)]) == [("t", "a", 1)]
    for needles in [[], [" "], ["x" * 1025], ["x"] * 1001]:
        db.fails("22023", "SELECT erasure.residue(VARIADIC %s::text[])", needles)
    db.fails("22004", "SELECT erasure.residue('ann', NULL)")
