"""The callback of a role with fewer rights than the erasure's caller."""

import pytest

from support.lifecycle import erase, new_key


def register(db, body):
    role = db.create_role("owner")
    db.execute(f'GRANT CREATE ON SCHEMA public TO "{role}"')
    db.execute("SELECT erasure.grant_access(%s, 'admin')", role)
    db.connect(role).execute(f"""
        CREATE TABLE users (sub text PRIMARY KEY);
        CREATE TABLE days (day int PRIMARY KEY);
        CREATE TABLE churn (day int REFERENCES days INITIALLY DEFERRED);
        CREATE TABLE seen (who name);
        CREATE TABLE events (day int REFERENCES days INITIALLY DEFERRED) PARTITION BY LIST (day);
        CREATE TABLE all_events PARTITION OF events DEFAULT;
        INSERT INTO days VALUES (1);
        CREATE FUNCTION look() RETURNS trigger LANGUAGE plpgsql AS
          $$ BEGIN INSERT INTO public.seen VALUES (current_user); RETURN NULL; END $$;
        CREATE CONSTRAINT TRIGGER look AFTER INSERT ON churn INITIALLY DEFERRED
          FOR EACH ROW WHEN (NEW.day = 1) EXECUTE FUNCTION look();
        CREATE FUNCTION goodbye(text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN {body}; END $$;
        SELECT erasure.register_subject('users', 'sub', 'retain', callback => 'goodbye(text)')""")
    return role


@pytest.mark.parametrize("first", ["NULL", "SET CONSTRAINTS ALL DEFERRED"])
def test_its_deferred_triggers_run_as_its_own_role(emptied_db, first):
    role = register(emptied_db, f"{first}; INSERT INTO churn VALUES (1); INSERT INTO all_events VALUES (1)")
    erase(emptied_db, "ann")
    assert emptied_db.column("TABLE seen") == [role]


def test_the_callers_keys_on_the_same_table_stay_deferred(emptied_db):
    db = emptied_db
    register(db, "INSERT INTO churn VALUES (1)")
    with db.connection.transaction():
        db.execute("INSERT INTO churn VALUES (2)")
        erase(db, "ann")
        db.execute("INSERT INTO churn VALUES (3); INSERT INTO days VALUES (2), (3)")
    assert db.count("churn") == 3


@pytest.mark.parametrize(
    "body",
    [
        "CREATE TEMP TABLE users ()",
        "EXECUTE 'DECLARE later CURSOR WITH HOLD FOR SELECT current_user'",
        "INSERT INTO events VALUES (1)",
    ],
)
def test_it_leaves_nothing_in_the_callers_session(emptied_db, body):
    register(emptied_db, body)
    emptied_db.fails("42501", "SELECT erasure.erase_subject('ann', %s)", new_key())
