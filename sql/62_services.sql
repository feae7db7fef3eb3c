CREATE FUNCTION erasure.add_service(name text, kind text, config jsonb) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_add_service';
COMMENT ON FUNCTION erasure.add_service(text, text, jsonb) IS
  'Adds or replaces an identity provider, an object store, a search engine or a webhook';

CREATE FUNCTION erasure.drop_service(name text) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_drop_service';
COMMENT ON FUNCTION erasure.drop_service(text) IS 'Removes a service that nothing uses';

CREATE FUNCTION erasure.adopt_services() RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_adopt_services';
COMMENT ON FUNCTION erasure.adopt_services() IS 'Lets a restored or cloned database call its original''s services';

CREATE FUNCTION erasure.probe(service text) RETURNS jsonb
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_probe';
COMMENT ON FUNCTION erasure.probe(text) IS
  'Says whether a service is reachable and takes its credentials, or why not. It changes nothing';

CREATE VIEW erasure.services AS
  SELECT s.name, s.kind, s.config,
         EXISTS (SELECT FROM erasure.service_homes h
                 JOIN pg_catalog.pg_database d ON d.oid = h.database_oid
                 WHERE h.name = s.name
                   AND d.datname = current_database()) AS adopted
  FROM erasure.service_settings s;
COMMENT ON VIEW erasure.services IS 'The services. One that is not adopted is not called from this database';

CREATE FUNCTION erasure.dump_services() RETURNS SETOF text
  LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
  AS $$
    SELECT format('SELECT erasure.add_service(%L, %L, %L);', name, kind, config)
    FROM erasure.service_settings ORDER BY name
  $$;
COMMENT ON FUNCTION erasure.dump_services() IS 'Internal: the services'' part of erasure.dump_config';
