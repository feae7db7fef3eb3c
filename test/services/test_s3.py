"""Against a real MinIO."""

import json

import pytest

from harness import raises

from .app import App
from .servers import Minio

AWKWARD = [
    "a b",
    "a+b",
    "a&b<c>",
    "a%2Fb",
    "日本語",
    "файл",
    "q\"'",
    "ends ",
    "line\nfeed",
    "return\r",
    "bell\a",
]


@pytest.fixture(scope="module")
def minio():
    with Minio() as server:
        yield server


@pytest.fixture
def bucket(db):
    return db.name.replace("_", "-")


def by_prefix(db, minio, bucket, **options):
    return App(db).with_workspaces(minio.add_to(db, **options), {"bucket": bucket, "prefix": "exports/{id}/"})


def hold(minio, path, status):
    minio.s3("PUT", path, {"legal-hold": ""}, f"<LegalHold><Status>{status}</Status></LegalHold>".encode())


def test_a_prefix_goes_past_one_page_and_its_neighbours_stay(db, minio, bucket):
    own = [f"exports/1/{name}" for name in [*range(2100), *AWKWARD, "deep/er/file"]]
    others = ["exports/1.zip", "exports/10/a", "exports/2/1/a", "other/exports/1/a"]
    minio.put(minio.create_bucket(bucket), own + others)
    app = by_prefix(db, minio, bucket)
    assert app.probe("s3")["ok"]

    operation = app.delete_workspace("1")
    app.expect(operation, "completed")
    assert minio.keys(bucket) == others
    assert len(own) in [row["processed"] for row in app.inventory(operation)]


def test_every_version_and_delete_marker_goes(db, minio, bucket):
    minio.put(minio.create_bucket(bucket, versioned=True), ["exports/1/a", "exports/1/b", "exports/10/a"] * 3)
    minio.put(bucket, [f"exports/1/{name}" for name in AWKWARD])
    for key in ("exports/1/a", "exports/10/a"):
        minio.s3("DELETE", f"{bucket}/{key}")
    app = by_prefix(db, minio, bucket)
    app.expect(app.delete_workspace("1"), "completed")
    assert minio.keys(bucket) == ["exports/10/a"] * 4


def test_unfinished_uploads_are_aborted(db, minio, bucket):
    minio.create_bucket(bucket)
    keys = ["exports/1/half done+", "exports/10/half done+"]
    for key in keys:
        upload = minio.s3("POST", f"{bucket}/{key}", {"uploads": ""}).findtext("{*}UploadId")
        minio.s3("PUT", f"{bucket}/{key}", {"partNumber": 1, "uploadId": upload}, b"part")
    app = by_prefix(db, minio, bucket)
    app.expect(app.delete_workspace("1"), "completed")
    assert [
        len(minio.s3("GET", bucket, {"uploads": "", "prefix": key}).findall("{*}Upload")) for key in keys
    ] == [0, 1]


def test_a_locked_object_blocks_until_it_is_released(db, minio, bucket):
    minio.put(minio.create_bucket(bucket, lockable=True), ["exports/1/held", "exports/1/free"])
    hold(minio, f"{bucket}/exports/1/held", "ON")
    app = by_prefix(db, minio, bucket)
    operation = app.delete_workspace("1")
    app.expect(operation, "blocked", "object_locked")
    assert minio.keys(bucket) == ["exports/1/held"]
    assert db.count("files") == 1

    hold(minio, f"{bucket}/exports/1/held", "OFF")
    app.wait_until_completed(operation)
    assert minio.keys(bucket) == []


def test_keys_from_a_column_go_with_all_their_versions(db, minio, bucket):
    own = ["k/1", "k/2", *(f"k/{name}" for name in AWKWARD)]
    minio.put(minio.create_bucket(bucket, versioned=True), own + ["k/1"] * 12 + ["k/10", "k/1x"])
    app = App(db).with_workspaces(minio.add_to(db), {"bucket": bucket, "keys_from": "files.object_key"})
    app.expect(app.delete_workspace("1", [*own, "never stored", None]), "completed")
    assert minio.keys(bucket) == ["k/10", "k/1x"]


@pytest.mark.parametrize("value", ["k/", "/k/1", "k//1", "./k/1", "https://files.test/k/1"])
def test_a_column_of_urls_or_paths_is_not_an_empty_success(db, minio, bucket, value):
    minio.put(minio.create_bucket(bucket), ["k/1", "k/2"])
    app = App(db).with_workspaces(minio.add_to(db), {"bucket": bucket, "keys_from": "files.object_key"})
    app.expect(app.delete_workspace("1", [value, "k/2"]), "failed", "not_an_object_key")
    assert minio.keys(bucket) == ["k/1"]


def test_a_subjects_objects_go_unless_a_surviving_row_names_them(db, minio, bucket):
    minio.put(minio.create_bucket(bucket), ["own", "shared", "users/ann/a", "users/anna/a"])
    app = App(db).with_users(None)
    db.execute("""
        CREATE TABLE uploads (sub text REFERENCES users ON DELETE CASCADE, object_key text);
        INSERT INTO users VALUES ('ann'), ('anna');
        INSERT INTO uploads VALUES ('ann', 'own'), ('ann', 'shared'), ('anna', 'shared');
        SELECT erasure.register_participant('files', 'subject');
    """)
    service = minio.add_to(db)
    for target in ({"prefix": "users/{sub}/"}, {"keys_from": "uploads.object_key"}):
        db.execute(
            "SELECT erasure.add_store_resource('files', %s, %s)",
            service,
            json.dumps({"bucket": bucket} | target),
        )
    app.expect(
        db.value("SELECT erasure.erase_subject('ann', 'an-idempotency-key')")["operationId"], "completed"
    )
    assert minio.keys(bucket) == ["shared", "users/anna/a"]


def test_a_reset_clears_only_what_is_marked(db, minio, bucket):
    minio.put(minio.create_bucket(bucket), ["cache/1/a", "cache/10/a", "exports/1/a"])
    app = by_prefix(db, minio, bucket)
    target = json.dumps({"bucket": bucket, "prefix": "cache/{id}/"})
    db.execute("SELECT erasure.add_store_resource('files', 's3', %s, on_reset => 'clear')", target)
    db.execute("INSERT INTO workspaces VALUES ('1')")
    app.expect(
        db.value("SELECT erasure.reset_workspace('1', 'an-idempotency-key')")["operationId"], "completed"
    )
    assert minio.keys(bucket) == ["cache/10/a", "exports/1/a"]


def test_a_single_key_goes(db, minio, bucket):
    minio.put(minio.create_bucket(bucket), ["logos/1", "logos/10"])
    app = App(db).with_workspaces(minio.add_to(db), {"bucket": bucket, "key": "logos/{id}"})
    app.expect(app.delete_workspace("1"), "completed")
    assert minio.keys(bucket) == ["logos/10"]


def test_a_misspelt_bucket_or_a_wrong_key_is_an_error(db, minio, bucket):
    app = by_prefix(db, minio, bucket)
    operation = app.delete_workspace("1")
    app.expect(operation, "failed", "bucket_not_found")

    minio.add_to(db, access_key_id="nobody")
    assert not app.probe("s3")["ok"]
    app.expect(app.retry(operation), "failed", "access_key_unknown")
    assert db.count("files") == 1


def test_what_could_match_another_workspace_is_refused(db, minio, bucket):
    minio.put(minio.create_bucket(bucket), ["exports/1/2/a"])
    app = by_prefix(db, minio, bucket)
    with raises("22023", "another's data"):
        db.execute(
            f"""SELECT erasure.add_store_resource('files', 's3', '{{"bucket": "{bucket}", "prefix": "e/{{id}}"}}')"""
        )
    assert "slash" in app.refusal_of("1/2")
    assert "relative path" in app.refusal_of(".")
    assert minio.keys(bucket) == ["exports/1/2/a"]


def test_absent_credentials_block_until_the_secret_appears(db, minio, bucket):
    minio.put(minio.create_bucket(bucket), ["exports/1/a"])
    app = by_prefix(db, minio, bucket, write_secret=False)
    operation = app.delete_workspace("1")
    app.expect(operation, "blocked", "secret_missing")
    assert [row["state"] for row in app.inventory(operation) if bucket in row["resource"]] == ["blocked"]
    assert (db.count("files"), minio.keys(bucket)) == (1, ["exports/1/a"])

    db.cluster.write_secret(minio.secret_name(db), minio.secret + "\n")
    app.wait_until_completed(operation)
    assert (db.count("files"), minio.keys(bucket)) == (0, [])
