CREATE FUNCTION erasure.dump_call(function text, VARIADIC names_and_values text[]) RETURNS text
  LANGUAGE sql IMMUTABLE
RETURN (SELECT format('SELECT erasure.%s(%s);', function,
                      string_agg(format('%s => %L', names_and_values[i], names_and_values[i + 1]), ', ' ORDER BY i))
        FROM generate_series(1, cardinality(names_and_values), 2) i
        WHERE names_and_values[i + 1] IS NOT NULL OR names_and_values[i] = 'child_key');
COMMENT ON FUNCTION erasure.dump_call IS 'Internal: one statement of dump_config';

CREATE FUNCTION erasure.dump_rules() RETURNS SETOF text
  LANGUAGE sql STABLE
BEGIN ATOMIC
  WITH RECURSIVE kept AS (
    SELECT id, scope, child, 0 AS depth FROM erasure.rule_entries
    UNION
    SELECT r.id, r.scope, r.child, k.depth + 1
    FROM erasure.rule_entries r JOIN kept k ON k.scope = r.scope AND k.child = r.parent AND k.child <> r.child
    WHERE k.depth < 32)
  SELECT statement FROM (
    -- subject_from may rest on a link, so links come before the roots.
    SELECT 1 + by_name::int AS turn,
           CASE WHEN by_name
             THEN erasure.dump_call('link_by_name', 'column_name', quote_ident(child_key),
                                    'parent', coalesce(parent::text, parent_name), 'parent_key', parent_key,
                                    'search_path', search_path)
             ELSE erasure.dump_call('link', 'child', coalesce(child::text, child_name), 'child_key', child_key,
                                    'parent', coalesce(parent::text, parent_name), 'parent_key', parent_key,
                                    'condition', condition, 'search_path', search_path)
           END AS statement
    FROM erasure.link_entries
    UNION ALL
    SELECT 3,
           erasure.dump_call('register_' || scope, 'root', coalesce(root::text, root_name), 'key_column', key_column,
                             'identity', identity, 'provider', provider, 'inline_timeout', inline_timeout::text,
                             'max_attempts', max_attempts::text, 'callback', callback, 'undecided', undecided,
                             'subject_from', subject_table::text || '.' || quote_ident(subject_column),
                             'subject_condition', subject_condition, 'search_path', search_path)
    FROM erasure.root_entries
    UNION ALL
    -- A rule that keeps a foreign key is valid only once its parent is known to stay.
    SELECT CASE WHEN child_key IS NULL THEN 4 WHEN action IN ('retain', 'anonymize')
                THEN 6 + (SELECT max(depth) FROM kept WHERE kept.id = r.id) ELSE 5 END,
           erasure.dump_call('set_rule', 'scope', scope, 'child', coalesce(child::text, child_name),
                             'child_key', child_key, 'action', action, 'assignments', assignments,
                             'condition', condition, 'legal_basis', legal_basis,
                             'parent', coalesce(parent::text, parent_name), 'name', name, 'search_path', search_path)
    FROM erasure.rule_entries r) AS calls
  ORDER BY turn, statement COLLATE "C";
END;
COMMENT ON FUNCTION erasure.dump_rules IS 'Internal: the registrations, links and rules of dump_config';

-- With its table, a label tells an entry from all others, in any database.
CREATE VIEW erasure.covering_entries (entries, id, relation, label, detached) AS
  SELECT 'link_entries', id::text, parent::oid,
         format('link from %s (%s)', coalesce(child::text, 'any table'), child_key),
         ARRAY(SELECT relation::oid FROM erasure.link_tables WHERE link_id = l.id AND is_parent)
  FROM erasure.link_entries l
  UNION ALL
  SELECT 'table_resource_entries', id::text, relation::oid, 'table of ' || participant, detached::oid[]
  FROM erasure.table_resource_entries
  UNION ALL
  SELECT 'store_resource_entries', id::text, relation::oid,
         format('store of %s: %s %s (%s)', participant, service, target ->> 'bucket', key_expression), detached::oid[]
  FROM erasure.store_resource_entries
  UNION ALL
  SELECT 'retention_entries', name, relation::oid, 'retention policy ' || name, detached::oid[]
  FROM erasure.retention_entries;
COMMENT ON VIEW erasure.covering_entries IS 'Internal: the entries that go on covering detached tables';

CREATE FUNCTION erasure.cover_detached(relation regclass, former_parent regclass, entry text) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_cover_detached';
COMMENT ON FUNCTION erasure.cover_detached IS
  'Has a link, resource or retention policy cover a table that was detached from its own. dump_config writes these calls';

CREATE FUNCTION erasure.dump_detached() RETURNS SETOF text
  LANGUAGE sql STABLE
BEGIN ATOMIC
  SELECT DISTINCT erasure.dump_call('cover_detached', 'relation', former::regclass::text,
                                    'former_parent', relation::regclass::text, 'entry', label) COLLATE "C"
  FROM erasure.covering_entries, unnest(detached) former WHERE relation IS NOT NULL ORDER BY 1;
END;
COMMENT ON FUNCTION erasure.dump_detached IS 'Internal: the detached tables of dump_config';

CREATE FUNCTION erasure.dump_config() RETURNS SETOF text
  LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET intervalstyle = postgres
BEGIN ATOMIC
  SELECT erasure.dump_services()
  UNION ALL SELECT erasure.dump_rules()
  UNION ALL SELECT erasure.dump_participants()
  UNION ALL SELECT erasure.dump_detached()
  UNION ALL SELECT erasure.dump_insight();
END;
COMMENT ON FUNCTION erasure.dump_config IS 'The whole set-up, as SQL that can be run again';
