CREATE FUNCTION erasure.claimed_tables(scope text)
  RETURNS TABLE (relation regclass, condition text, search_path text)
  LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
  SELECT c.oid, t.condition, t.search_path
  FROM erasure.table_resource_entries t
  JOIN erasure.participant_entries p ON p.name = t.participant
  JOIN pg_class c ON c.oid = ANY (t.relation::oid || t.detached::oid[])
    -- A condition runs as its table's owner, who must be no more than its author.
    AND (c.oid = t.relation::oid OR (NOT c.relispartition AND
         pg_has_role((SELECT relowner FROM pg_class WHERE oid = t.relation::oid), c.relowner, 'USAGE')))
  WHERE p.scope = claimed_tables.scope AND t.relation IS NOT NULL
  ORDER BY t.participant, t.relation_name, c.oid
$$;
COMMENT ON FUNCTION erasure.claimed_tables(text) IS 'Internal: the tables of a scope''s participants';

CREATE FUNCTION erasure.table_drains(relation oid, operation_id uuid) RETURNS boolean
  LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
SELECT EXISTS (
  SELECT FROM erasure.table_resource_entries t
  JOIN erasure.steps s ON s.participant = t.participant
  JOIN erasure.receipts r ON r.operation_id = s.operation_id
  WHERE t.drains AND coalesce(pg_catalog.pg_partition_root(table_drains.relation)::oid, table_drains.relation)
                     = ANY (t.relation::oid || t.detached::oid[])
    AND s.operation_id = table_drains.operation_id AND s.action = 'purge' AND s.state IN ('waiting', 'running')
    AND r.kind IN ('reset', 'delete'))
$$;
COMMENT ON FUNCTION erasure.table_drains(oid, uuid) IS
  'Internal: whether a table still takes writes behind this operation''s fence';
