"""Applications store a missing value as '', which must not link strangers."""

import pytest

from schemas.app import every_mode, subject_modes


@every_mode
@pytest.mark.parametrize("indexed", [False, True])
@pytest.mark.parametrize(
    ("blank", "type", "key"),
    [
        ("", "text", "email"),
        ("  ", "varchar", "email"),
        ("", "char(20)", "email"),
        ("", "name", "email"),
        ("", "text", "lower(email)"),
    ],
)
def test_a_blank_value_takes_no_rows_and_is_not_fenced(app, blank, type, key, indexed):
    app.setup(f"""UPDATE users SET email = '{blank}' WHERE id = 1;
                  CREATE TABLE leads (id int, email {type});
                  INSERT INTO leads VALUES (1, '{blank}'), (2, 'bob@example.test')""")
    if indexed:
        app.execute(f"CREATE INDEX ON leads ({key})")
    app.link("leads", key, "users", key)
    app.erase()
    app.execute(f"INSERT INTO leads VALUES (3, '{blank}')")
    assert app.ids("leads") == [1, 2, 3]
    app.erase("bob")
    assert app.ids("leads") == [1, 3]


@subject_modes
def test_two_people_with_no_address_do_not_dispute_rows(app):
    app.setup("""ALTER TABLE users DROP CONSTRAINT users_email_key;
                 UPDATE users SET email = '';
                 CREATE TABLE lists (id int, emails text[]);
                 INSERT INTO lists VALUES (1, '{""}')""")
    app.link("lists", "emails", "users", "email")
    app.erase()
    assert app.table("lists") == [(1, [""])]


@every_mode
def test_blanks_further_down_and_orphans(app):
    app.setup("""CREATE TABLE carts (id int, user_id int REFERENCES users ON DELETE CASCADE, token text, coupon text);
                 CREATE TABLE visits (id int, token text);
                 CREATE TABLE coupons (id int, code text UNIQUE);
                 INSERT INTO carts VALUES (1, 1, '', ''), (2, 1, 'own', 'own');
                 INSERT INTO visits VALUES (1, ''), (2, 'own');
                 INSERT INTO coupons VALUES (1, ''), (2, 'own')""")
    app.link("visits", "token", "carts", "token")
    app.link("carts", "coupon", "coupons", "code")
    app.rule("carts", "coupon", "delete_orphaned_parent")
    app.erase()
    assert app.ids("visits") == app.ids("coupons") == [1]


@pytest.mark.parametrize("app", ["workspace"], indirect=True)
def test_a_blank_value_names_no_other_workspace(app):
    app.setup("""CREATE TABLE pages (id int, user_id int REFERENCES users ON DELETE CASCADE, contact text);
                 INSERT INTO pages VALUES (1, 1, ''), (2, 2, '')""")
    app.link("pages", "contact", "users", "email")
    app.erase()
    assert app.ids("pages") == [2]


@every_mode
def test_a_blank_primary_key_or_part_of_a_key_still_links(app):
    app.setup("""CREATE TABLE folders (path text PRIMARY KEY, user_id int REFERENCES users ON DELETE CASCADE);
                 CREATE TABLE files (id int, path text);
                 CREATE TABLE shares (id int, path text, user_id int);
                 INSERT INTO folders VALUES ('', 1), ('other', 2);
                 INSERT INTO files VALUES (1, ''), (2, 'other');
                 INSERT INTO shares VALUES (1, '', 1), (2, 'other', 2)""")
    app.link("files", "path", "folders")
    app.link("shares", "path, user_id", "folders", "path, user_id")
    app.erase()
    assert app.ids("files") == app.ids("shares") == [2]
