CREATE FUNCTION erasure.register_participant(
    name text, scope text DEFAULT 'workspace', after text[] DEFAULT '{}', provision regprocedure DEFAULT NULL,
    verify regprocedure DEFAULT NULL, purge regprocedure DEFAULT NULL) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_register_participant';
COMMENT ON FUNCTION erasure.register_participant IS 'Registers one module''s share of the data, and its functions';

CREATE FUNCTION erasure.add_table_resource(
    participant text, relation regclass, on_reset text DEFAULT 'keep', condition text DEFAULT NULL,
    drains boolean DEFAULT false) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_add_table_resource';
COMMENT ON FUNCTION erasure.add_table_resource IS 'Gives a table, or some of its rows, to a participant';

CREATE FUNCTION erasure.add_store_resource(
    participant text, service text, target jsonb, on_reset text DEFAULT 'keep') RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_add_store_resource';
COMMENT ON FUNCTION erasure.add_store_resource IS 'Gives a participant objects, search documents or a webhook';

CREATE FUNCTION erasure.drop_participant(name text) RETURNS boolean
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_drop_participant';
COMMENT ON FUNCTION erasure.drop_participant IS 'Forgets a participant and its resources; false if there was none';

-- The text form can name a table that has been dropped.
CREATE FUNCTION erasure.drop_table_resource(participant text, relation text) RETURNS boolean
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_drop_table_resource';
COMMENT ON FUNCTION erasure.drop_table_resource(text, text) IS
  'Takes a table from a participant; false if it was not theirs';

CREATE FUNCTION erasure.drop_table_resource(participant text, relation regclass) RETURNS boolean
  LANGUAGE sql SET search_path = pg_catalog, pg_temp
  AS $$ SELECT erasure.drop_table_resource(participant, relation::text) $$;
COMMENT ON FUNCTION erasure.drop_table_resource(text, regclass) IS
  'Takes a table from a participant; false if it was not theirs';

CREATE FUNCTION erasure.drop_store_resource(participant text, service text, target jsonb) RETURNS boolean
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_drop_store_resource';
COMMENT ON FUNCTION erasure.drop_store_resource IS 'Takes a store from a participant; false if it was not theirs';

CREATE FUNCTION erasure.add_retention_policy(name text, relation regclass, condition text) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_add_retention_policy';
COMMENT ON FUNCTION erasure.add_retention_policy IS 'Has matching rows deleted, in batches, on each run';

CREATE FUNCTION erasure.drop_retention_policy(name text) RETURNS boolean
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_drop_retention_policy';
COMMENT ON FUNCTION erasure.drop_retention_policy IS 'Forgets a retention policy; false if there was none';

CREATE VIEW erasure.participants AS
SELECT name, scope, after, provision, verify, purge, registered_by::oid::regrole FROM erasure.participant_entries;
COMMENT ON VIEW erasure.participants IS 'The registered participants';

CREATE VIEW erasure.resources AS
SELECT participant, 'table' AS kind, coalesce(relation::pg_catalog.text, relation_name) AS relation, condition, drains,
       NULL AS service, NULL::pg_catalog.jsonb AS target, on_reset, relation IS NULL AS stale
FROM erasure.table_resource_entries
UNION ALL
SELECT participant, 'store', coalesce(relation::pg_catalog.text, relation_name), NULL, false, service, target, on_reset,
       relation IS NULL AND key_expression IS NOT NULL
FROM erasure.store_resource_entries;
COMMENT ON VIEW erasure.resources IS 'The tables and stores of each participant';
COMMENT ON COLUMN erasure.resources.stale IS 'Its table has been dropped.';

CREATE VIEW erasure.retention_policies AS
SELECT name, coalesce(relation::pg_catalog.text, relation_name) AS relation, condition,
       coalesce(rows_deleted, 0) AS rows_deleted, last_deleted_at, last_error
FROM erasure.retention_entries
LEFT JOIN erasure.retention_progress USING (name);
COMMENT ON VIEW erasure.retention_policies IS 'The retention policies, and what each has deleted';
