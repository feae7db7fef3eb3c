CREATE FUNCTION erasure.plan(scope text, key text DEFAULT NULL)
  RETURNS TABLE (step int, relation regclass, via text, action text, rows bigint, detail text, fix text)
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_plan';
COMMENT ON FUNCTION erasure.plan(text, text) IS
  'The steps of an erasure or a purge; with a key, their row counts and what blocks them. Changes nothing.';

CREATE FUNCTION erasure.plan(scope text, key uuid)
  RETURNS TABLE (step int, relation regclass, via text, action text, rows bigint, detail text, fix text)
  LANGUAGE sql BEGIN ATOMIC SELECT * FROM erasure.plan(scope, key::pg_catalog.text); END;
COMMENT ON FUNCTION erasure.plan(text, uuid) IS 'plan, for a uuid key';

CREATE FUNCTION erasure.plan(scope text, key bigint)
  RETURNS TABLE (step int, relation regclass, via text, action text, rows bigint, detail text, fix text)
  LANGUAGE sql BEGIN ATOMIC SELECT * FROM erasure.plan(scope, key::pg_catalog.text); END;
COMMENT ON FUNCTION erasure.plan(text, bigint) IS 'plan, for a bigint key';

CREATE FUNCTION erasure.diagram(scope text, depth int DEFAULT NULL) RETURNS text
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_diagram';
COMMENT ON FUNCTION erasure.diagram(text, int) IS 'The plan as a Mermaid flowchart, down to depth edges from the root';

CREATE FUNCTION erasure.residue(VARIADIC needles text[])
  RETURNS TABLE (relation regclass, column_name text, rows bigint)
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_residue';
COMMENT ON FUNCTION erasure.residue(text[]) IS
  'Where these strings occur, in any letter case, in the tables and statistics that the caller may read';
