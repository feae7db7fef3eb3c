-- A small forum. `sub` is the name that the identity provider knows a user by.
CREATE TABLE users (
  id int PRIMARY KEY,
  sub text NOT NULL UNIQUE,
  name text NOT NULL
);
CREATE TABLE posts (
  id int PRIMARY KEY,
  author_id int NOT NULL REFERENCES users ON DELETE CASCADE,
  title text NOT NULL
);
CREATE TABLE comments (
  id int PRIMARY KEY,
  post_id int NOT NULL REFERENCES posts ON DELETE CASCADE,
  author_id int REFERENCES users ON DELETE SET NULL,
  body text NOT NULL
);
CREATE INDEX ON posts (author_id);
CREATE INDEX ON comments (post_id);
CREATE INDEX ON comments (author_id);

INSERT INTO users VALUES (1, 'user_alice', 'Alice'), (2, 'user_bob', 'Bob');
INSERT INTO posts VALUES (1, 1, 'My sourdough starter'), (2, 2, 'Fixing a bicycle chain');
INSERT INTO comments VALUES (1, 1, 2, 'How old is it?'), (2, 2, 1, 'That worked, thanks');
