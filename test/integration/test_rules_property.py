"""On random rules, an erasure ends as a model of the manual says, whole and in batches."""

import pytest
from test_sweep_property import seeds

from schemas.app import subject_modes
from schemas.random_rules import RandomRules


def check(app, seed):
    rules = RandomRules(seed)
    rules.create(app)
    expected = rules.after_erasing_ann()
    if expected is None:
        app.blocked()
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
    check(app, seed)


@subject_modes
@pytest.mark.parametrize("seed", [70, 84, 130, 237, 271, 351, 388, 422, 1636])
def test_rare_meetings_of_rules(app, seed):
    check(app, seed)
