"""With random participants, a reset and a deletion end as a model of the manual says."""

from test_sweep_property import seeds

from schemas.random_participants import RandomParticipants
from support.lifecycle import delete, reset


def finish(operation):
    operation.run_until(lambda: operation["blocked_reason"] or operation.status != "pending")
    assert operation["blocked_reason"] is None
    return operation.finish()["rows_deleted"]


@seeds(15)
def test_a_reset_and_a_deletion_act_as_the_model(emptied_db, store, seed):
    db, model = emptied_db, RandomParticipants(seed)
    store.add_to(db)
    store.objects = set(model.objects)
    model.create(db)

    if seed % 3:
        gone = model.gone_by_reset()
        if gone is None:
            db.fails("RE004", "SELECT erasure.reset_workspace(1, 'a-client-chosen-key-0001')")
        else:
            deleted = finish(reset(db, 1))
            assert model.by_function or deleted == len(gone)
        assert (model.read(db), store.objects) == model.without(gone or set())

    finish(delete(db, 1))
    assert (model.read(db), store.objects) == model.without(model.gone_by_deletion())
    assert db.column("SELECT id FROM workspaces") == [2]
