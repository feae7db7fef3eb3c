"""Keys as applications really store them."""

import pytest

from schemas.app import every_mode, subject_modes

ANNS = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
BOBS = "b1ffcd00-0d1c-4fa9-8c7e-7cc0ce491b22"
DEVICES = f"""
    CREATE TABLE devices (id uuid PRIMARY KEY, user_id int REFERENCES users ON DELETE CASCADE);
    INSERT INTO devices VALUES ('{ANNS}', 1), ('{BOBS}', 2);
    CREATE TABLE pings (id int, device text);
    INSERT INTO pings VALUES (1, '{ANNS}'), (2, '{ANNS.upper()}'), (3, '{BOBS}'), (4, '{BOBS.upper()}');
"""


@every_mode
@pytest.mark.parametrize("index", ["", "CREATE INDEX ON pings (device)"], ids=["scan", "index"])
def test_text_matches_a_uuid_in_capitals(app, index):
    app.setup(DEVICES + index)
    app.link("pings", "device", "devices")
    app.erase()
    assert app.ids("pings") == [3, 4]


@every_mode
def test_uuid_in_capitals_leaves_its_array(app):
    app.setup(DEVICES + "CREATE TABLE fleets AS SELECT array_agg(device ORDER BY id) AS members FROM pings")
    app.link("fleets", "members", "devices")
    app.rule("fleets", "members", "detach")
    app.erase()
    assert app.value("SELECT members FROM fleets") == [BOBS, BOBS.upper()]


@subject_modes
def test_parent_that_is_named_in_capitals_is_no_orphan(app):
    app.setup(f"""
        CREATE TABLE images (id uuid PRIMARY KEY);
        INSERT INTO images VALUES ('{ANNS}'), ('{BOBS}');
        CREATE TABLE posts (id int, user_id int REFERENCES users ON DELETE CASCADE, image varchar(36));
        INSERT INTO posts VALUES (1, 1, '{ANNS.upper()}'), (2, 1, '{BOBS}'), (3, 2, '{BOBS.upper()}')""")
    app.link("posts", "image", "images")
    app.rule("posts", "image", "delete_orphaned_parent")
    app.erase()
    assert (app.column("SELECT id::text FROM images"), app.ids("posts")) == ([BOBS], [3])


@subject_modes
def test_account_with_a_blank_sub_is_erased(app):
    app.execute("""
        CREATE TABLE identities (id int, user_id int REFERENCES users ON DELETE CASCADE, uid text);
        INSERT INTO identities VALUES (1, 1, 'ann'), (2, 1, ''), (3, 2, '');
        SELECT erasure.register_subject('users', 'id', 'retain', subject_from => 'identities.uid')""")
    app.erase()
    assert (app.ids("users"), app.ids("identities")) == ([2, 3], [3])
