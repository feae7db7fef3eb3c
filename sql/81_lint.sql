CREATE TABLE erasure.accepted_findings (
  finding text PRIMARY KEY,
  reason text NOT NULL,
  accepted_by text NOT NULL,
  accepted_at timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp()
);
SELECT pg_catalog.pg_extension_config_dump('erasure.accepted_findings', '');
COMMENT ON TABLE erasure.accepted_findings IS 'The findings that lint leaves out, and why';

CREATE FUNCTION erasure.lint(sample boolean DEFAULT true)
  RETURNS TABLE (severity text, code text, relation regclass, message text, fix text, finding text)
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_lint';
COMMENT ON FUNCTION erasure.lint(boolean) IS
  'What an erasure would miss, stumble over or do slowly, each with SQL that mends it, or a choice of two';

CREATE FUNCTION erasure.accept_finding(finding text, reason text) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_accept_finding';
COMMENT ON FUNCTION erasure.accept_finding(text, text) IS 'Has lint leave a finding out';

CREATE FUNCTION erasure.unaccept_finding(finding text) RETURNS boolean
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_unaccept_finding';
COMMENT ON FUNCTION erasure.unaccept_finding(text) IS 'Has lint report a finding again; false if it was not accepted';
