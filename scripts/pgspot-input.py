"""Prints an extension script in a form that pgspot can read.

pgspot stops at a function with a SQL-standard body. The server binds such a body when it creates the
function, so each is moved out to a statement of its own, under the script's search_path.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from pglast import ast, parse_sql, split
from pglast.stream import RawStream


def readable(statement: str) -> Iterator[str]:
    function = parse_sql(statement)[0].stmt
    if not isinstance(function, ast.CreateFunctionStmt) or function.sql_body is None:
        yield statement
        return
    for step in function.sql_body[0] if isinstance(function.sql_body, tuple) else [function.sql_body]:
        yield re.sub("^RETURN", "SELECT", RawStream()(step))
    function.sql_body = None
    header = RawStream()(function)
    pin = "" if "search_path TO" in header else "SET search_path = pg_catalog, pg_temp"
    yield f"{header} {pin} AS 'SELECT'"


script = re.sub(r"^\\echo .*", "", Path(sys.argv[1]).read_text(), flags=re.M)
for original in split(script):
    for rewritten in readable(original):
        print(f"{rewritten}\n;")
