-- These are regclass and regrole, but for their input. A restore that lacks one table or role would otherwise
-- lose every row of the COPY that names it, and with the registration all its guards.

CREATE TYPE erasure.stored_table;
CREATE FUNCTION erasure.stored_table_in(cstring) RETURNS erasure.stored_table
  LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'erasure_stored_table_in';
CREATE FUNCTION erasure.stored_table_out(erasure.stored_table) RETURNS cstring
  LANGUAGE internal STABLE STRICT AS 'regclassout';
CREATE TYPE erasure.stored_table (
  INPUT = erasure.stored_table_in, OUTPUT = erasure.stored_table_out, LIKE = pg_catalog.oid);
CREATE CAST (erasure.stored_table AS pg_catalog.oid) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (erasure.stored_table AS pg_catalog.regclass) WITHOUT FUNCTION AS ASSIGNMENT;
CREATE CAST (pg_catalog.oid AS erasure.stored_table) WITHOUT FUNCTION AS ASSIGNMENT;
CREATE CAST (pg_catalog.regclass AS erasure.stored_table) WITHOUT FUNCTION AS ASSIGNMENT;
COMMENT ON TYPE erasure.stored_table IS 'Internal: a table that may be missing after a restore';
COMMENT ON FUNCTION erasure.stored_table_in IS 'Internal: reads an unknown table as 0';
COMMENT ON FUNCTION erasure.stored_table_out IS 'Internal: prints a table''s name';

CREATE TYPE erasure.stored_role;
CREATE FUNCTION erasure.stored_role_in(cstring) RETURNS erasure.stored_role
  LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'erasure_stored_role_in';
CREATE FUNCTION erasure.stored_role_out(erasure.stored_role) RETURNS cstring
  LANGUAGE internal STABLE STRICT AS 'regroleout';
CREATE TYPE erasure.stored_role (
  INPUT = erasure.stored_role_in, OUTPUT = erasure.stored_role_out, LIKE = pg_catalog.oid);
CREATE CAST (erasure.stored_role AS pg_catalog.oid) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (pg_catalog.oid AS erasure.stored_role) WITHOUT FUNCTION AS ASSIGNMENT;
COMMENT ON TYPE erasure.stored_role IS 'Internal: a role that may be missing after a restore';
COMMENT ON FUNCTION erasure.stored_role_in IS 'Internal: reads an unknown role as 0';
COMMENT ON FUNCTION erasure.stored_role_out IS 'Internal: prints a role''s name';
