"""Rules keep their precedence, and act once, where users' own code deletes a link's parent."""

from schemas.app import every_mode, subject_modes

POSTS = """
    CREATE TABLE posts (id int PRIMARY KEY, user_id int REFERENCES users ON DELETE CASCADE);
    INSERT INTO posts VALUES (1, 1), (2, 2);
    CREATE FUNCTION goodbye(text) RETURNS void LANGUAGE sql AS $$ DELETE FROM posts WHERE id = 1 $$;
    CREATE TABLE notes (id int PRIMARY KEY, post_id int, user_id int REFERENCES users ON DELETE CASCADE);
    INSERT INTO notes VALUES (1, 1, 1), (2, 1, 2), (3, 2, 2);
"""


@subject_modes
def test_delete_beats_anonymize(app):
    app.setup(POSTS, callback="goodbye(text)")
    app.link("notes", "post_id", "posts")
    app.rule("notes", "post_id", "anonymize", "post_id = NULL, user_id = NULL")
    app.erase()
    assert app.table("notes") == [(2, None, None), (3, 2, 2)]


@subject_modes
def test_undecided_rows_that_go_anyway_do_not_block(app):
    app.setup(
        POSTS
        + """CREATE TABLE tags (id int REFERENCES notes, user_id int REFERENCES users ON DELETE CASCADE);
             INSERT INTO tags VALUES (1, 1), (3, 2)""",
        callback="goodbye(text)",
    )
    app.link("notes", "post_id", "posts")
    app.erase()
    assert app.ids("notes") == app.ids("tags") == [3]


@every_mode
def test_each_lost_parent_is_followed_once(app):
    app.setup(
        POSTS
        + """INSERT INTO posts VALUES (3, 1);
             CREATE TABLE drafts (user_id int REFERENCES users ON DELETE CASCADE);
             INSERT INTO drafts VALUES (1);
             CREATE TABLE cards AS SELECT id, id AS post_id, 0 AS touched FROM posts"""
    )
    app.trigger("drafts", "AFTER DELETE", "DELETE FROM posts WHERE id = 3; RETURN NULL")
    app.link("cards", "post_id", "posts")
    app.rule("cards", "post_id", "anonymize", "touched = touched + 1")
    app.erase()
    assert app.table("cards", "id, touched") == [(1, 1), (2, 0), (3, 1)]
