"""Conditions see the data as it was, whatever triggers and participants' steps do to it meanwhile."""

import pytest

from schemas.app import batch_modes, every_mode

TEAMS = """
    CREATE TABLE teams (id int PRIMARY KEY, owner_id int {key}, size int);
    CREATE TABLE members (team_id int REFERENCES teams ON DELETE CASCADE, user_id int REFERENCES users ON DELETE CASCADE);
    INSERT INTO teams VALUES (1, 1, 2), (2, 1, 1);
    INSERT INTO members VALUES (1, 1), (1, 2), (2, 1);
"""
HAS_ONE_MEMBER = "(SELECT count(*) FROM members WHERE team_id = teams.id) = 1"
COUNT_DOWN = "UPDATE teams SET size = size - 1 WHERE id = OLD.team_id; RETURN OLD"


@every_mode
@pytest.mark.parametrize(
    ("condition", "trigger"),
    [(HAS_ONE_MEMBER, "RETURN OLD"), (HAS_ONE_MEMBER, COUNT_DOWN), ("size = 1", COUNT_DOWN)],
)
def test_an_undecided_row_stays_undecided_after_triggers(app, condition, trigger):
    app.setup(TEAMS.format(key="REFERENCES users"))
    app.rule("teams", "owner_id", "delete", condition=condition)
    app.trigger("members", "AFTER DELETE", trigger)
    app.blocked("undecided. Rows: 1.")


@every_mode
def test_a_row_that_a_link_passes_by_is_passed_by_after_triggers(app):
    app.setup(TEAMS.format(key=""))
    app.link("teams", "owner_id", condition=HAS_ONE_MEMBER)
    app.trigger("members", "AFTER DELETE", "RETURN OLD")
    app.erase()
    assert app.table("members") == [(1, 2)]


@batch_modes
@pytest.mark.parametrize("participant", ["claims members", "goes last"])
def test_participants_steps_leave_alone_what_a_condition_reads(app, participant):
    app.setup(TEAMS.format(key="REFERENCES users"))
    app.rule("teams", "owner_id", "delete", condition=HAS_ONE_MEMBER, name="alone")
    app.rule("teams", "owner_id", "detach")
    app.call("register_participant", "teams", app.scope, "{*}" if participant == "goes last" else "{}")
    if participant == "claims members":
        app.call("add_table_resource", "teams", "members")
    app.erase()
    assert app.table("teams", "id, owner_id") == [(1, None)]
    assert app.table("members") == [(1, 2)]


@batch_modes
def test_a_link_still_finds_its_rows_after_a_participants_step(app):
    app.setup("""
        CREATE TABLE devices (id int PRIMARY KEY, user_id int REFERENCES users ON DELETE CASCADE);
        CREATE TABLE pings (id int, user_id int, device_id int);
        INSERT INTO devices VALUES (1, 1), (2, 2);
        INSERT INTO pings VALUES (1, 1, 1), (2, 2, 2)""")
    app.link("pings", "user_id", condition="EXISTS (SELECT FROM devices WHERE devices.id = device_id)")
    app.call("register_participant", "devices", app.scope)
    app.call("add_table_resource", "devices", "devices")
    app.erase()
    assert app.ids("pings") == app.ids("devices") == [2]
