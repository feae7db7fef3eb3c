-- Every function, view and table is either listed here or commented as "Internal"; a test sees to that.
CREATE VIEW erasure.access_levels AS
  SELECT unnest(string_to_array(names, ' ')) AS name, levels
  FROM (VALUES
    ('{guard,app,admin}'::text[],
     'guard_subject reject_fenced_subject is_fenced guard_workspace workspace_accepts_writes'),
    ('{app,admin}',
     'erase_subject erase_subject_and_wait status http_status wait_for find_operations '
     'provision_workspace reset_workspace delete_workspace workspace_state cancel plan export_subject'),
    ('{app,monitor,admin}',
     'inventory diagram certificate verify_certificate signing_public_key'),
    ('{monitor,admin}',
     'operations health worker_alive receipts services registrations links rules setup_problems participants resources '
     'retention_policies lint accepted_findings signing_keys export_settings access_levels'),
    ('{admin}',
     'register_subject register_workspace unregister_subject unregister_workspace link link_by_name drop_link '
     'drop_link_by_name set_rule drop_rule drop_stale_rules dump_config cover_detached refresh_guards '
     'register_participant drop_participant add_table_resource drop_table_resource add_store_resource '
     'drop_store_resource add_retention_policy drop_retention_policy '
     'jobs retry resolve run_due schedule unschedule probe '
     'fences lifted_fences lift_fence holds place_hold release_hold hash_keys rotate_hash_key export_ledger '
     'replay_ledger residue accept_finding unaccept_finding exclude_from_export include_in_export reset_export '
     'set_export_owner trust_signing_key revoke_signing_key'),
    ('{}',
     'add_service drop_service adopt_services reset_state grant_access revoke_access')
  ) AS groups (levels, names);
COMMENT ON VIEW erasure.access_levels IS
  'The levels of erasure.grant_access that may use each object. One with no level is for superusers';

CREATE FUNCTION erasure.grant_access(role regrole, level text) RETURNS void
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
  AS $$
DECLARE
  wanted text := lower(btrim(level, E' \t\r\n'));
  privilege text;
BEGIN
  IF role IS NULL OR role = 0 THEN
    RAISE null_value_not_allowed USING MESSAGE = 'role must name a role';
  END IF;
  IF wanted IS NULL OR wanted NOT IN ('guard', 'app', 'monitor', 'admin') THEN
    RAISE invalid_parameter_value USING MESSAGE = format('unknown access level %L', level),
      HINT = 'The levels are guard, app, monitor and admin.';
  END IF;
  FOR privilege IN
    WITH allowed AS (SELECT name FROM erasure.access_levels WHERE wanted = ANY (levels))
    SELECT 'USAGE ON SCHEMA erasure'
    UNION ALL
    SELECT format('EXECUTE ON ROUTINE %s', oid::regprocedure)
    FROM pg_proc WHERE pronamespace = 'erasure'::regnamespace AND proname IN (TABLE allowed)
    UNION ALL
    SELECT format('SELECT ON %s', oid::regclass)
    FROM pg_class WHERE relnamespace = 'erasure'::regnamespace AND relname IN (TABLE allowed)
    UNION ALL
    SELECT 'UPDATE (status, attempts, max_attempts, run_at) ON erasure.jobs' WHERE wanted = 'admin'
  LOOP
    EXECUTE format('GRANT %s TO %s', privilege, role);
  END LOOP;
END $$;
COMMENT ON FUNCTION erasure.grant_access(regrole, text) IS
  'Gives a role a level (guard, app, monitor or admin), besides those that it has';

CREATE FUNCTION erasure.revoke_access(role regrole) RETURNS void
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
  AS $$
BEGIN
  IF role IS NULL OR role = 0 THEN
    RAISE null_value_not_allowed USING MESSAGE = 'role must name a role';
  END IF;
  EXECUTE format('REVOKE ALL ON ALL ROUTINES IN SCHEMA erasure FROM %s', role);
  EXECUTE format('REVOKE ALL ON ALL TABLES IN SCHEMA erasure FROM %s', role);
  EXECUTE format('REVOKE ALL ON ALL SEQUENCES IN SCHEMA erasure FROM %s', role);
  EXECUTE format('REVOKE ALL ON SCHEMA erasure FROM %s', role);
END $$;
COMMENT ON FUNCTION erasure.revoke_access(regrole) IS 'Takes every level from a role';
