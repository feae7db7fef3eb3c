"""Reads lint's findings and runs their fixes, as a user would."""

USERS = """
    CREATE TABLE users (id int PRIMARY KEY, sub text NOT NULL UNIQUE, email text UNIQUE, uid uuid UNIQUE);
    INSERT INTO users SELECT n, 'sub_0000' || n, 'person' || n || '@x.test', md5(n::text)::uuid
    FROM generate_series(1, 5) n;
    SELECT erasure.register_subject('users', 'sub', identity => 'retain');
"""
ERASE = "SELECT erasure.erase_subject('sub_00001', 'an-idempotency-key')"

# The two choices of a fix that leaves the decision to the user.
STAY, GO = 1, 2


def findings(session, code):
    names = session.column("SELECT finding FROM erasure.lint() WHERE code = %s", code)
    return {name.removeprefix(f"{code} ").replace("public.", "") for name in names}


def is_question(fix):
    return fix.startswith("-- Decide")


def chosen(fix, choice):
    lines = fix.split("\n-- If ")[choice].splitlines()[1:]
    return "\n".join(line.removeprefix("--") for line in lines)


def follow(db, choice=None):
    """Runs every fix until nothing is left. With no choice, a question fails the test."""
    for _ in range(6):
        fixes = db.column("SELECT fix FROM erasure.lint()")
        if not fixes:
            return
        for fix in fixes:
            db.execute(chosen(fix, choice) if choice and is_question(fix) else fix)
    raise AssertionError(fixes)


def run_as_given(db):
    """Runs every fix unread, and returns the names of the findings that stay."""
    for _ in range(4):
        for fix in db.column("SELECT fix FROM erasure.lint()"):
            db.execute(fix)
    return {name.replace("public.", "") for name in db.column("SELECT finding FROM erasure.lint()")}
