CREATE FUNCTION erasure.dump_insight() RETURNS SETOF text
  LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
BEGIN ATOMIC
  SELECT statement FROM (
    SELECT 1, format('SELECT erasure.%s_export(%L%s);',
                     CASE setting WHEN 'exclude' THEN 'exclude_from' ELSE 'include_in' END,
                     relation, ', ' || quote_literal(name))
    FROM erasure.export_settings WHERE setting <> 'owner'
    UNION ALL
    SELECT 2, format('SELECT erasure.set_export_owner(%L%s);',
                     relation, string_agg(', ' || quote_literal(name), '' ORDER BY name))
    FROM erasure.export_settings WHERE setting = 'owner' GROUP BY relation
    UNION ALL
    SELECT 3, format('SELECT erasure.accept_finding(%L, %L);', finding, reason) FROM erasure.accepted_findings
  ) statements(part, statement)
  ORDER BY part, statement COLLATE "C";
END;
COMMENT ON FUNCTION erasure.dump_insight() IS 'Internal: export settings and accepted findings, for dump_config';
