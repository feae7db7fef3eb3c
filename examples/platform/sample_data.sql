-- Gives a provisioned workspace a few rows in every module.
CREATE PROCEDURE add_sample_data(workspace bigint) LANGUAGE plpgsql AS $$
DECLARE
  definition bigint;
  report bigint;
  generation bigint;
  export bigint;
  version bigint;
BEGIN
  INSERT INTO records (workspace_id, type, title)
  SELECT workspace, 'contact', 'Contact ' || n FROM generate_series(1, 20) AS n;

  INSERT INTO queries.definitions (workspace_id, body) VALUES (workspace, 'contacts by month')
  RETURNING id INTO definition;
  INSERT INTO queries.schedules VALUES (definition, '0 6 * * *');
  INSERT INTO queries.assignments VALUES (definition, 'sales');
  INSERT INTO queries.reports (definition_id) VALUES (definition) RETURNING id INTO report;
  INSERT INTO queries.generations (report_id) VALUES (report) RETURNING id INTO generation;
  INSERT INTO queries.files VALUES (generation, 'queries/' || md5(workspace::text)), (generation, 'queries/' || md5(''));
  INSERT INTO queries.explorer_state VALUES (workspace, '["contacts"]');
  INSERT INTO queries.custom_table_history (workspace_id, change) VALUES (workspace, 'added table leads');
  INSERT INTO work_queue (topic, payload)
  SELECT topic, jsonb_build_object('workspace', workspace) FROM unnest('{run_query, send_digest}'::text[]) AS topic;

  INSERT INTO exports.history (workspace_id) VALUES (workspace) RETURNING id INTO export;
  INSERT INTO exports.staging (object_key, export_id)
  VALUES (format('exports/staging/%s/%s.part', workspace, export), export);

  FOR n IN 1..3 LOOP
    INSERT INTO snapshots.ledger_versions (workspace_id, previous_id) VALUES (workspace, version)
    RETURNING id INTO version;
  END LOOP;
  INSERT INTO snapshots.policies VALUES (workspace, version);
  INSERT INTO snapshots.self_tests (workspace_id, passed) VALUES (workspace, true);
END $$;
