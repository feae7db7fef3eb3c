"""docs/reference.md is made from the extension's own comments. ACCEPT=1 rewrites it."""

import os
import re
import textwrap

from harness import ROOT

HEAD = """\
# Reference

Everything is in schema `erasure`, and `\\df+` and `\\d+` show the same text. The levels are those of
[`grant_access`](operations.md#access). A `subject`, `workspace` or `key` argument marked * also takes `uuid` and
`bigint`. Leave out a trailing `search_path`: it lets `dump_config` repeat a call as it was first made.
[Erasing a subject](subjects.md#errors) lists the errors, and [Operations](operations.md#settings) the settings.
"""

FUNCTIONS = """
    SELECT proname, pg_get_function_arguments(p.oid), pg_get_function_result(p.oid), levels,
           obj_description(p.oid, 'pg_proc')
    FROM pg_proc p JOIN erasure.access_levels ON name = proname
    WHERE pronamespace = 'erasure'::regnamespace ORDER BY proname, p.oid
"""

RELATIONS = """
    SELECT relname, levels, obj_description(c.oid, 'pg_class'),
           array_agg(attname::text ORDER BY attnum), array_agg(col_description(c.oid, attnum) ORDER BY attnum)
    FROM pg_class c JOIN erasure.access_levels ON name = relname
    JOIN pg_attribute ON attrelid = c.oid AND attnum > 0
    WHERE relnamespace = 'erasure'::regnamespace GROUP BY relname, levels, c.oid ORDER BY relname
"""


def paragraph(comment, levels):
    return textwrap.fill(f"{comment.rstrip('.')}. For: {', '.join(levels) or 'superusers'}.", 116)


def describe_functions(db):
    functions = db.rows(FUNCTIONS)
    overloads = [row for row in functions if re.search(r"\b(subject|workspace|key) (uuid|bigint)", row[1])]
    overloaded = {row[0] for row in overloads}
    for name, arguments, result, levels, comment in (row for row in functions if row not in overloads):
        arguments = re.sub(r"::[a-z ]+(\[\])?|\bIN ", "", arguments)
        if name in overloaded:
            arguments = re.sub(r"\b(subject|workspace|key) text", r"\1 text*", arguments, count=1)
        signature = f"{name}({arguments}) → {result}" if result else f"CALL {name}({arguments})"
        signature = textwrap.fill(
            re.sub("(?<!,) ", "\0", signature.replace("timestamp with time zone", "timestamptz")),
            110,
            subsequent_indent="    ",
            break_long_words=False,
        ).replace("\0", " ")
        yield f"### {name}\n\n```sql signature\n{signature}\n```\n\n{paragraph(comment, levels)}\n"


def describe_relations(db):
    for name, levels, comment, columns, remarks in db.rows(RELATIONS):
        listed = textwrap.fill("Columns: " + ", ".join(f"`{column}`" for column in columns) + ".", 116)
        notes = "".join(
            f"\n- `{column}`: {remark}" for column, remark in zip(columns, remarks, strict=True) if remark
        )
        yield f"### {name}\n\n{paragraph(comment, levels)}\n\n{listed}\n" + (f"{notes}\n" if notes else "")


def test_the_reference_is_current(db):
    parts = [
        HEAD,
        "## Functions\n",
        *describe_functions(db),
        "## Views and tables\n",
        *describe_relations(db),
    ]
    page = ROOT / "docs/reference.md"
    if os.environ.get("ACCEPT"):
        page.write_text("\n".join(parts))
    assert page.read_text() == "\n".join(parts)


def test_links_between_pages_lead_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    broken = []
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
