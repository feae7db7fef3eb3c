"""Against a real OpenSearch. The indices never refresh by themselves."""

import pytest

from .app import App
from .servers import OpenSearch

KEYWORD = {"tenant": {"type": "keyword"}}


@pytest.fixture(scope="module")
def engine():
    with OpenSearch() as server:
        yield server


def app_for(db, engine, index, field="tenant"):
    service = engine.add_to(db)
    return App(db).with_workspaces(service, {"index": index, "field": field, "value": "{id}"})


def test_unrefreshed_documents_go_and_others_stay(db, engine):
    others = [{"tenant": "10"}, {"tenant": "01"}, {"tenant": "1 "}, {"other": "1"}]
    index = engine.create_index(db.name, KEYWORD, [{"tenant": "1"}] * 5100 + others)
    app = app_for(db, engine, index)
    assert app.probe("opensearch")["ok"]
    operation = app.delete_workspace("1")
    app.expect(operation, "completed")
    assert engine.documents(index) == others
    assert 5100 in [row["processed"] for row in app.inventory(operation)]


def test_a_pattern_covers_every_index(db, engine):
    for month in ("01", "02"):
        engine.create_index(
            f"{db.name}-{month}", {"tenant": {"type": "long"}}, [{"tenant": 1}, {"tenant": 10}]
        )
    engine.create_index(f"{db.name}-03", {})
    app = app_for(db, engine, f"{db.name}-*")
    app.expect(app.delete_workspace("010"), "failed", "field_not_exact")
    app.expect(app.delete_workspace("1"), "completed")
    assert engine.documents(f"{db.name}-*") == [{"tenant": 10}] * 2

    engine.call("POST", f"/{db.name}-01/_close")
    app.expect(app.delete_workspace("10"), "blocked", "index_closed")


@pytest.mark.parametrize(
    ("suffix", "field", "error"),
    [
        ("x", "tenant", "index_not_found"),
        ("x*", "tenant", "index_not_found"),
        ("", "tennant", "field_not_found"),
    ],
)
def test_a_misspelt_name_is_an_error(db, engine, suffix, field, error):
    index = engine.create_index(db.name, KEYWORD, [{"tenant": "1"}])
    app = app_for(db, engine, index + suffix, field)
    app.expect(app.delete_workspace("1"), "failed", error)
    assert db.count("files") == 1


@pytest.mark.parametrize("field", ["text", "folded", "nest.tenant", "text.keyword"])
def test_only_an_exact_field_is_used(db, engine, field):
    properties = {
        "text": {"type": "text", "fields": {"keyword": {"type": "keyword"}}},
        "folded": {"type": "keyword", "normalizer": "lowercase"},
        "nest": {"type": "nested", "properties": KEYWORD},
    }
    documents = [
        {"text": name, "folded": name, "nest": {"tenant": name}} for name in ("acme", "Acme", "acme-2")
    ]
    app = app_for(db, engine, engine.create_index(db.name, properties, documents), field)
    if field == "text.keyword":
        app.expect(app.delete_workspace("acme"), "completed")
        documents.pop(0)
    else:
        app.expect(app.delete_workspace("acme"), "failed", "field_not_exact")
    assert engine.documents(db.name) == documents


def test_a_read_only_index_is_tried_again(db, engine):
    index = engine.create_index(db.name, KEYWORD, [{"tenant": "1"}])
    engine.call("PUT", f"/{index}/_settings", {"index.blocks.write": True})
    app = app_for(db, engine, index)
    operation = app.delete_workspace("1")
    db.wait_for(
        "SELECT last_error LIKE '%%delete_failed%%' FROM erasure.operations WHERE operation_id = %s",
        operation,
    )
    engine.call("PUT", f"/{index}/_settings", {"index.blocks.write": False})
    app.wait_until_completed(operation)
    assert engine.documents(index) == []
