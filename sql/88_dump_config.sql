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

CREATE FUNCTION erasure.dump_config() RETURNS SETOF text
  LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET intervalstyle = postgres
BEGIN ATOMIC
  SELECT erasure.dump_services()
  UNION ALL SELECT erasure.dump_rules()
  UNION ALL SELECT erasure.dump_participants()
  UNION ALL SELECT erasure.dump_insight();
END;
COMMENT ON FUNCTION erasure.dump_config IS 'The whole set-up, as SQL that can be run again';
