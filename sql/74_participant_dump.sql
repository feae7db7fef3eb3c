CREATE FUNCTION erasure.dump_participants() RETURNS SETOF text
  LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
  -- A participant comes after those that it names.
  WITH RECURSIVE chain (name, depth) AS (
    SELECT p.name, 0 FROM erasure.participant_entries p
    UNION
    SELECT p.name, c.depth + 1 FROM chain c JOIN erasure.participant_entries p ON c.name = ANY (p.after)
    WHERE c.depth < (SELECT count(*) FROM erasure.participant_entries)
  ),
  call (part, depth, search_path, role, statement) AS (
    SELECT 1, (SELECT max(c.depth) FROM chain c WHERE c.name = p.name), p.search_path,
           -- Its functions run as whoever registers it, which must not become the superuser who runs this.
           (SELECT r.rolname FROM pg_roles r WHERE r.oid = p.registered_by AND NOT r.rolsuper),
           format('register_participant(%s)', concat_ws(', ', quote_literal(p.name), quote_literal(p.scope),
             'after => ' || quote_literal(nullif(p.after, '{}')), 'provision => ' || quote_literal(p.provision),
             'verify => ' || quote_literal(p.verify), 'purge => ' || quote_literal(p.purge)))
    FROM erasure.participant_entries p
    UNION ALL
    SELECT 2, 0, CASE WHEN t.condition IS NOT NULL THEN t.search_path END, NULL,
           format('add_table_resource(%s)', concat_ws(', ', quote_literal(t.participant),
             quote_literal(coalesce(t.relation::text, t.relation_name)), 'on_reset => ' || quote_literal(t.on_reset),
             'condition => ' || quote_literal(t.condition), CASE WHEN t.drains THEN 'drains => true' END))
    FROM erasure.table_resource_entries t
    UNION ALL
    SELECT 3, 0, CASE WHEN s.key_expression IS NOT NULL THEN s.search_path END, NULL,
           format('add_store_resource(%L, %L, %L, on_reset => %L)', s.participant, s.service,
             s.target || jsonb_strip_nulls(jsonb_build_object(
               'keys_from', coalesce(s.relation::text, s.relation_name) || '.' || s.key_expression)),
             s.on_reset)
    FROM erasure.store_resource_entries s
    UNION ALL
    SELECT 4, 0, r.search_path, NULL,
           format('add_retention_policy(%L, %L, %L)', r.name, coalesce(r.relation::text, r.relation_name), r.condition)
    FROM erasure.retention_entries r
  )
  SELECT concat_ws(' ', 'SET ROLE ' || quote_ident(c.role) || ';', 'SET search_path = ' || c.search_path || ';',
                   'SELECT erasure.' || c.statement || ';',
                   CASE WHEN c.search_path IS NOT NULL THEN 'RESET search_path;' END,
                   CASE WHEN c.role IS NOT NULL THEN 'RESET ROLE;' END)
  FROM call c ORDER BY c.part, c.depth, c.statement
$$;
COMMENT ON FUNCTION erasure.dump_participants() IS 'Internal: the participants'' part of dump_config';
