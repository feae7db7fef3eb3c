-- The row triggers that applications commonly have: an audit trail, an outbox, and one that reads or
-- updates its row's parent.
CREATE TABLE deleted_issues (title text);
CREATE FUNCTION note_deleted_issue() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO deleted_issues VALUES (OLD.title);
  RETURN NULL;
END $$;
CREATE TRIGGER audit AFTER DELETE ON issues FOR EACH ROW EXECUTE FUNCTION note_deleted_issue();

CREATE TABLE unused_objects (object_key text);
CREATE FUNCTION note_unused_object() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO unused_objects VALUES (OLD.object_key);
  RETURN OLD;
END $$;
CREATE TRIGGER outbox BEFORE DELETE ON attachments FOR EACH ROW EXECUTE FUNCTION note_unused_object();

\if :counter
ALTER TABLE issues ADD comment_count int NOT NULL DEFAULT 4;
CREATE FUNCTION count_comments() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  UPDATE issues SET comment_count = comment_count - 1 WHERE id = OLD.issue_id;
  RETURN NULL;
END $$;
CREATE TRIGGER counter AFTER DELETE ON comments FOR EACH ROW EXECUTE FUNCTION count_comments();
\else
CREATE FUNCTION refuse_if_locked() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  ASSERT NOT EXISTS (SELECT FROM issues WHERE id = OLD.issue_id AND title = 'locked');
  RETURN OLD;
END $$;
CREATE TRIGGER locked BEFORE DELETE ON comments FOR EACH ROW EXECUTE FUNCTION refuse_if_locked();
\endif
