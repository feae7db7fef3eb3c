"""Three users, for tests that add the tables they are about. The `app` fixture makes one."""

import pytest

from .erasing import Blocked, advance, erase, start
from .inspection import contents, difference

# In the mode "workspace", users is registered as the root of that scope.
every_mode = pytest.mark.parametrize("app", ["whole", "batches", "workspace"], indirect=True)
subject_modes = pytest.mark.parametrize("app", ["whole", "batches"], indirect=True)
batch_modes = pytest.mark.parametrize("app", ["batches", "workspace"], indirect=True)

USERS = """
    CREATE TABLE users (id int PRIMARY KEY, sub text UNIQUE, email text UNIQUE);
    INSERT INTO users VALUES (1, 'ann', 'ann@example.test'), (2, 'bob', 'bob@example.test'), (3, 'cy', 'cy@example.test');
"""

INVOICES = """
    CREATE TABLE invoices (id int PRIMARY KEY, user_id int, state text, address text DEFAULT 'street');
    CREATE TABLE lines (id int, invoice_id int REFERENCES invoices ON DELETE CASCADE);
    INSERT INTO invoices VALUES (1, 1, 'draft'), (2, 1, 'paid'), (3, 1, NULL), (4, 2, 'draft');
    INSERT INTO lines SELECT id, id FROM invoices;
"""
KEYED_INVOICES = INVOICES.replace("user_id int", "user_id int REFERENCES users")

ADDRESSES = """
    CREATE TABLE addresses (id int PRIMARY KEY);
    CREATE TABLE geocodes (id int, address_id int REFERENCES addresses ON DELETE CASCADE);
    INSERT INTO addresses VALUES (1), (2), (3);
    INSERT INTO geocodes VALUES (1, 1), (2, 2), (3, 3);
    ALTER TABLE users ADD address_id int REFERENCES addresses;
    UPDATE users SET address_id = least(id, 2);
"""

BLOG = """
    CREATE TABLE posts (id int PRIMARY KEY, user_id int REFERENCES users ON DELETE CASCADE);
    CREATE TABLE comments (id int PRIMARY KEY, post_id int REFERENCES posts ON DELETE CASCADE);
    INSERT INTO posts VALUES (1, 1), (2, 2), (3, 3);
    INSERT INTO comments VALUES (1, 1), (2, 2), (3, 3);
"""

INDEXED_BLOG = """
    CREATE TABLE posts (id int PRIMARY KEY, user_id int REFERENCES users ON DELETE CASCADE, body text);
    CREATE TABLE comments (id int, post_id int REFERENCES posts ON DELETE CASCADE, body text);
    CREATE INDEX ON posts (user_id);
    CREATE INDEX ON comments (post_id);
    INSERT INTO posts VALUES (1, 1), (2, 2);
    INSERT INTO comments VALUES (1, 1), (2, 2);
"""


def call(session, function, *arguments, **named):
    places = ["%s"] * len(arguments) + [f"{name} => %s" for name in named]
    return session.value(f"SELECT erasure.{function}({', '.join(places)})", *arguments, *named.values())


class App:
    """Also has every method of its database."""

    def __init__(self, db, mode):
        self.db = db
        self.mode = mode
        self.scope = "workspace" if mode == "workspace" else "subject"
        self.waiting = {}
        db.execute(USERS)

    def __getattr__(self, name):
        return getattr(self.db, name)

    def setup(self, script="", **options):
        self.db.execute(script or "SELECT")
        if self.scope == "subject":
            options["identity"] = "retain"
        call(self.db, f"register_{self.scope}", "users", "sub", **options)

    def call(self, function, *arguments, **named):
        return call(self.db, function, *arguments, **named)

    def link(self, child, key, parent="users", parent_key=None, **options):
        self.call("link", child, key, parent, parent_key, **options)

    def rule(self, child, key, action, assignments=None, **options):
        self.call("set_rule", self.scope, child, key, action, assignments, **options)

    def trigger(self, table, event, body, name="act"):
        """trigger("posts", "AFTER DELETE", "INSERT INTO log VALUES (OLD.id); RETURN NULL")"""
        self.db.execute(f"""
            CREATE FUNCTION {table}_{name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body}; END $$;
            CREATE TRIGGER {name} {event} ON {table} FOR EACH ROW EXECUTE FUNCTION {table}_{name}()""")

    def start(self, key="ann"):
        self.waiting[key] = start(self.db, self.scope, key)
        return self.waiting[key]

    def erase(self, key="ann"):
        """Erases, or finishes the batches that an earlier call left."""
        if self.mode == "whole":
            return erase(self.db, key)
        if key not in self.waiting:
            self.start(key)
        assert advance(self.db, self.waiting[key])
        return self.waiting[key]

    def blocked(self, *mentions, key="ann"):
        """Asserts that the erasure is blocked with nothing changed, and returns the reason."""
        before = contents(self.db)
        with pytest.raises(Blocked) as raised:
            self.erase(key)
        assert difference(before, contents(self.db)) == {}
        assert self.db.count("erasure.receipts WHERE status = 'completed'") == 0 or key != "ann"
        reason = str(raised.value)
        assert [mention for mention in mentions if mention not in reason] == [], reason
        return reason

    def ids(self, table):
        return self.db.column(f"SELECT id FROM {table} ORDER BY id")

    def table(self, name, columns="*"):
        return self.db.rows(f"SELECT {columns} FROM {name} ORDER BY 1")
