CREATE FUNCTION erasure.register_subject(
  root regclass, key_column text, identity text, provider text DEFAULT NULL,
  inline_timeout interval DEFAULT '3 s', max_attempts int DEFAULT 12, callback regprocedure DEFAULT NULL,
  undecided text DEFAULT 'block', subject_from text DEFAULT NULL, subject_condition text DEFAULT NULL,
  search_path text DEFAULT NULL) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_register_subject';
COMMENT ON FUNCTION erasure.register_subject IS 'Names the table that holds one row for each person';

CREATE FUNCTION erasure.register_workspace(
  root regclass, key_column text, undecided text DEFAULT 'block', max_attempts int DEFAULT 12,
  search_path text DEFAULT NULL) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_register_workspace';
COMMENT ON FUNCTION erasure.register_workspace IS 'Names the table that holds one row for each tenant';

CREATE FUNCTION erasure.unregister_subject() RETURNS boolean
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_unregister_subject';
COMMENT ON FUNCTION erasure.unregister_subject IS 'Removes the subject registration and its guards; fences and rules stay';

CREATE FUNCTION erasure.unregister_workspace() RETURNS boolean
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_unregister_workspace';
COMMENT ON FUNCTION erasure.unregister_workspace IS
  'Removes the workspace registration and its guards; fences and rules stay';

CREATE FUNCTION erasure.link(
  child regclass, child_key text, parent regclass, parent_key text DEFAULT NULL, condition text DEFAULT NULL,
  search_path text DEFAULT NULL) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_link';
COMMENT ON FUNCTION erasure.link IS 'Declares a reference that has no foreign key';

CREATE FUNCTION erasure.link_by_name(
  column_name text, parent regclass, parent_key text DEFAULT NULL, search_path text DEFAULT NULL) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_link_by_name';
COMMENT ON FUNCTION erasure.link_by_name IS 'Links a column of this name in all the caller''s tables, present and future';

CREATE FUNCTION erasure.drop_link(child regclass, child_key text, parent regclass DEFAULT NULL) RETURNS boolean
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_drop_link';
COMMENT ON FUNCTION erasure.drop_link IS 'Removes a link and its rules; false if there was none';

CREATE FUNCTION erasure.drop_link_by_name(column_name text, parent regclass DEFAULT NULL) RETURNS boolean
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_drop_link_by_name';
COMMENT ON FUNCTION erasure.drop_link_by_name IS 'Removes a link by name and its rules; false if there was none';

CREATE FUNCTION erasure.set_rule(
  scope text, child regclass, child_key text, action text, assignments text DEFAULT NULL,
  condition text DEFAULT NULL, legal_basis text DEFAULT NULL, parent regclass DEFAULT NULL,
  name text DEFAULT 'default', search_path text DEFAULT NULL) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_set_rule';
COMMENT ON FUNCTION erasure.set_rule IS 'Says what happens to the rows of a foreign key or link';

CREATE FUNCTION erasure.drop_rule(
  scope text, child regclass, child_key text, parent regclass DEFAULT NULL, name text DEFAULT 'default')
  RETURNS boolean
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_drop_rule';
COMMENT ON FUNCTION erasure.drop_rule IS 'Removes a rule; false if there was none';

CREATE FUNCTION erasure.drop_stale_rules() RETURNS SETOF text
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_drop_stale_rules';
COMMENT ON FUNCTION erasure.drop_stale_rules IS 'Removes the links and rules that a migration left stale, and lists them';

CREATE FUNCTION erasure.setup_problems() RETURNS TABLE (entry text, problem text)
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_setup_problems';
COMMENT ON FUNCTION erasure.setup_problems IS 'The problem column of the views registrations, links and rules';

CREATE VIEW erasure.registrations AS
SELECT scope, root::regclass, key_column, identity, provider, inline_timeout, max_attempts, callback, undecided,
       subject_table::text || '.' || quote_ident(subject_column) AS subject_from, subject_condition,
       registered_by::oid::regrole, search_path, p.problem
FROM erasure.root_entries
LEFT JOIN erasure.setup_problems() p ON p.entry = scope;
COMMENT ON VIEW erasure.registrations IS 'The root of each scope';

CREATE VIEW erasure.links AS
SELECT child::regclass, child_key, parent::regclass, parent_key, condition, by_name, set_by::oid::regrole, p.problem
FROM erasure.link_entries
LEFT JOIN erasure.setup_problems() p ON p.entry = id::text;
COMMENT ON VIEW erasure.links IS 'The declared links; one by name has no child';

CREATE VIEW erasure.rules AS
SELECT scope, child::regclass, child_key, parent::regclass, name, action, assignments, condition, legal_basis, p.problem
FROM erasure.rule_entries
LEFT JOIN erasure.setup_problems() p ON p.entry = id::text;
COMMENT ON VIEW erasure.rules IS 'The rules; the one that keeps the root as a tombstone has no key';
