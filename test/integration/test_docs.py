"""Runs the SQL of each page of the manual, in order, in one psql session on a new server.

```sql               must succeed
```sql raises=RE001  must fail with that SQLSTATE
```sql signature     is not run: a signature, or a fragment
<!-- setup ... -->   is SQL that runs but is not shown
"""

import re
import socket

import pytest

from harness import ROOT

BLOCK = re.compile(
    r"^ *```sql(?P<mark>[^\n]*)\n(?P<sql>.*?)^ *```|^ *<!-- setup\s(?P<hidden>.*?)-->", re.M | re.S
)


def runnable_blocks(page):
    text = page.read_text()
    for block in BLOCK.finditer(text):
        mark = (block["mark"] or "").strip()
        if mark != "signature":
            yield text.count("\n", 0, block.start()) + 1, mark, block["sql"] or block["hidden"]


def script_for(page):
    for line, mark, sql in runnable_blocks(page):
        yield rf"\warn {page.name}:{line}"
        if not mark:
            yield sql
            continue
        assert re.fullmatch(r"raises=\w{5}", mark), f"{page.name}:{line}: unknown mark {mark!r}"
        yield rf"""
            \set LAST_ERROR_SQLSTATE 00000
            \set ON_ERROR_STOP off
            {sql}
            \set ON_ERROR_STOP on
            SELECT :'LAST_ERROR_SQLSTATE' <> '{mark[-5:]}' AS unexpected \gset
            \if :unexpected
            DO $$ BEGIN RAISE 'the example did not raise {mark[-5:]}'; END $$;
            \endif"""


PAGES = [
    page for page in [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))] if any(runnable_blocks(page))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(new_cluster, page):
    script = "\n".join(script_for(page))
    for call in re.findall(r"add_service\(.*?;", script, re.S):
        assert re.search(r"""["']url["']""", call), (
            f"without a url, this would call the real provider: {call}"
        )

    cluster = new_cluster(cron="pg_cron" in script)
    for secret in re.findall(r'"secret":\s*"([\w.-]+)"', script):
        cluster.write_secret(secret, "an-example-secret-of-at-least-32-bytes")
    creates_extension = re.search(r"^ *CREATE EXTENSION (IF NOT EXISTS )?erasure", script, re.M)
    database = cluster.create_database("app", extension=not creates_extension)

    # Examples name real hosts. Every call goes to a local port that refuses it.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        database.psql(re.sub(r"(https?://)[\w.:-]+", rf"\g<1>127.0.0.1:{closed.getsockname()[1]}", script))
        cluster.stop()
