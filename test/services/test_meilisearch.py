"""Against a real Meilisearch."""

import pytest

from .app import App
from .servers import Meilisearch


@pytest.fixture(scope="module")
def engine():
    with Meilisearch() as server:
        yield server


def app_for(db, engine, tenants, suffix="", field="tenant"):
    documents = [{"id": number, "tenant": tenant} for number, tenant in enumerate(tenants)]
    index = engine.create_index(db.name, ["tenant"], documents)
    return App(db).with_workspaces(
        engine.add_to(db), {"index": index + suffix, "field": field, "value": "{id}"}
    )


def tenants(db, engine):
    return [document["tenant"] for document in engine.documents(db.name)]


def test_documents_go_even_those_still_queued(db, engine):
    app = app_for(db, engine, [10, "10", "user_2aBc"])
    assert app.probe("meilisearch")["ok"]
    engine.add(
        db.name, [{"id": f"queued-{number}", "tenant": [1, "1"][number % 2]} for number in range(5100)]
    )
    operation = app.delete_workspace("1")
    app.expect(operation, "completed")
    assert engine.call("GET", "/tasks?statuses=enqueued,processing")["results"] == []
    assert 5100 in [row["processed"] for row in app.inventory(operation)]

    app.expect(app.delete_workspace("user_2aBc"), "completed")
    assert tenants(db, engine) == [10, "10"]
    assert "user_2aBc" not in str(engine.call("GET", "/tasks?limit=1000"))


def test_a_document_whose_move_to_another_workspace_is_still_queued_stays(db, engine):
    app = app_for(db, engine, [1, 1])
    filler = [{"id": f"filler-{number}", "tenant": 3, "text": f"word{number}"} for number in range(20000)]
    engine.add(db.name, [*filler, {"id": 0, "tenant": 2}])
    app.expect(app.delete_workspace("1"), "completed")
    found = engine.call("POST", f"/indexes/{db.name}/documents/fetch", {"filter": "tenant != 3"})
    assert found["results"] == [{"id": 0, "tenant": 2}]


@pytest.mark.parametrize(
    "pair", [("acme", "Acme"), (2**53 + 1, 2**53), ("1e1", 10), ('a" OR tenant = "b', "b")]
)
def test_a_value_that_the_engine_confuses_with_another_is_refused(db, engine, pair):
    app = app_for(db, engine, pair)
    app.expect(app.delete_workspace(str(pair[0])), "failed", "value_not_exact")
    assert tenants(db, engine) == list(pair)


@pytest.mark.parametrize(
    ("suffix", "field", "error"), [("x", "tenant", "index_not_found"), ("", "tennant", "field_not_found")]
)
def test_a_misspelt_name_is_an_error(db, engine, suffix, field, error):
    app = app_for(db, engine, [1], suffix, field)
    app.expect(app.delete_workspace("1"), "failed", error)
    assert db.count("files") == 1


@pytest.mark.parametrize(
    ("filterable", "field", "workspace", "left"),
    [
        ("tenant", "tenant.idd", "1", None),
        ("tenant", "tenant.id", "1", [None]),
        ("tenant", "tenant.id", "2", [{"id": 1}, None]),
        ("tenant.id", "tenant.id", "2", [{"id": 1}, None]),
    ],
)
def test_a_nested_field_is_purged_unless_it_is_misspelt(db, engine, filterable, field, workspace, left):
    index = engine.create_index(
        db.name, [filterable], [{"id": 0, "tenant": {"id": 1}}, {"id": 1, "tenant": None}]
    )
    app = App(db).with_workspaces(engine.add_to(db), {"index": index, "field": field, "value": "{id}"})
    operation = app.delete_workspace(workspace)
    if left is None:
        app.expect(operation, "failed", "field_not_found")
    else:
        app.expect(operation, "completed")
        assert tenants(db, engine) == left


def test_the_documented_rights_are_enough(db, engine):
    app = app_for(db, engine, [1, 2])
    actions = ["documents.get", "documents.delete", "indexes.get", "tasks.get"]
    key = engine.call("POST", "/keys", {"actions": actions, "indexes": [db.name], "expiresAt": None})["key"]
    db.cluster.write_secret(engine.secret_name(db), key)
    assert app.probe("meilisearch")["ok"]
    app.expect(app.delete_workspace("1"), "completed")
    assert tenants(db, engine) == [2]
