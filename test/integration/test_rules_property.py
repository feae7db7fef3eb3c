"""On random rules, an erasure ends as a model of the manual says, whole and in batches."""

import itertools

import pytest
from test_sweep_property import seeds

from schemas.app import subject_modes
from schemas.erasing import Blocked
from schemas.random_rules import RandomRules


def check(app, rules, has_claims=False):
    rules.create(app)
    if has_claims:
        rules.claim_tables(app)
    expected = rules.after_erasing_ann()
    if expected is None:
        app.blocked()
        return
    if rules.may_block and app.count("erasure.plan('subject', 'ann') WHERE detail LIKE '%holds too.'"):
        app.blocked("holds too")
        return
    planned = app.value(
        "SELECT coalesce(sum(rows), 0) FROM erasure.plan('subject', 'ann') WHERE action = 'delete'"
    )

    operation = app.erase()

    assert rules.read(app) == expected
    deleted = sum(map(len, rules.rows.values())) - len(expected)
    assert (
        app.value("SELECT rows_deleted FROM erasure.operations WHERE operation_id = %s", operation) == deleted
    )
    assert planned == deleted


@subject_modes
@seeds(20)
def test_rules_act_as_the_model(app, seed):
    check(app, RandomRules(seed))


@subject_modes
@pytest.mark.parametrize("seed", [70, 84, 130, 237, 271, 351, 388, 422, 1636])
def test_rare_meetings_of_rules(app, seed):
    check(app, RandomRules(seed))


@subject_modes
@seeds(15)
def test_links_to_values_that_rows_share_act_as_the_model(app, seed):
    check(app, RandomRules(seed).share_values())


@pytest.mark.parametrize("app", ["batches"], indirect=True)
@seeds(20)
def test_participants_steps_end_as_the_model(app, seed):
    rules = RandomRules(seed)
    check(app, rules.share_values() if seed % 2 else rules, has_claims=True)


def rules_with_rows_to_delete(seed):
    for attempt in itertools.count(seed * 1000):
        rules = RandomRules(attempt)
        expected = rules.after_erasing_ann()
        if expected is not None and rules.plainly_deletable:
            return rules, expected


def check_early_deletes(app, seed, code):
    rules, expected = rules_with_rows_to_delete(seed)
    victims = rules.random.sample(rules.plainly_deletable, min(2, len(rules.plainly_deletable)))
    deletes = "; ".join(f"DELETE FROM {table} WHERE id = {n}" for table, n in victims)
    app.execute("CREATE TABLE sessions (user_id int)")
    rules.create(app)
    if code == "callback":
        app.setup(
            f"CREATE FUNCTION goodbye(text) RETURNS void LANGUAGE sql AS '{deletes}'",
            callback="goodbye(text)",
        )
    else:
        app.execute("INSERT INTO sessions VALUES (1)")
        app.link("sessions", "user_id", "users", "id")
        app.trigger(
            "sessions", rules.random.choice(["BEFORE DELETE", "AFTER DELETE"]), deletes + "; RETURN OLD"
        )

    try:
        app.erase()
    except Blocked as blocked:
        assert "depends on rows that go later" in str(blocked)
        return
    assert rules.read(app) == expected


@subject_modes
@pytest.mark.parametrize("code", ["callback", "trigger"])
@seeds(8)
def test_users_code_that_takes_rows_early_changes_nothing_or_blocks(app, seed, code):
    check_early_deletes(app, seed, code)


@subject_modes
@pytest.mark.parametrize(("seed", "code"), [(18, "trigger")])
def test_rare_meetings_with_users_code(app, seed, code):
    check_early_deletes(app, seed, code)
