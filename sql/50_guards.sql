CREATE FUNCTION erasure.guard_subject(subject text) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_guard_subject';
CREATE FUNCTION erasure.guard_subject(subject uuid) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_guard_subject';
CREATE FUNCTION erasure.guard_subject(subject bigint) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_guard_subject';
COMMENT ON FUNCTION erasure.guard_subject(text) IS
  'Keeps the subject from being erased until this transaction ends; raises RE001 if it has been';
COMMENT ON FUNCTION erasure.guard_subject(uuid) IS 'The same as for text';
COMMENT ON FUNCTION erasure.guard_subject(bigint) IS 'The same as for text';

CREATE FUNCTION erasure.reject_fenced_subject(subject text) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_reject_fenced_subject';
CREATE FUNCTION erasure.reject_fenced_subject(subject uuid) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_reject_fenced_subject';
CREATE FUNCTION erasure.reject_fenced_subject(subject bigint) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_reject_fenced_subject';
COMMENT ON FUNCTION erasure.reject_fenced_subject(text) IS
  'Raises RE001 if the subject has been erased. Takes no lock, and works on a standby';
COMMENT ON FUNCTION erasure.reject_fenced_subject(uuid) IS 'The same as for text';
COMMENT ON FUNCTION erasure.reject_fenced_subject(bigint) IS 'The same as for text';

CREATE FUNCTION erasure.is_fenced(subject text) RETURNS boolean
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_is_fenced';
CREATE FUNCTION erasure.is_fenced(subject uuid) RETURNS boolean
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_is_fenced';
CREATE FUNCTION erasure.is_fenced(subject bigint) RETURNS boolean
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_is_fenced';
COMMENT ON FUNCTION erasure.is_fenced(text) IS
  'Whether the subject has been erased';
COMMENT ON FUNCTION erasure.is_fenced(uuid) IS 'The same as for text';
COMMENT ON FUNCTION erasure.is_fenced(bigint) IS 'The same as for text';

CREATE FUNCTION erasure.guard_workspace(workspace text) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_guard_workspace';
CREATE FUNCTION erasure.guard_workspace(workspace uuid) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_guard_workspace';
CREATE FUNCTION erasure.guard_workspace(workspace bigint) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_guard_workspace';
COMMENT ON FUNCTION erasure.guard_workspace(text) IS
  'Keeps a reset or a deletion from starting until this transaction ends; raises RE005 if one has';
COMMENT ON FUNCTION erasure.guard_workspace(uuid) IS 'The same as for text';
COMMENT ON FUNCTION erasure.guard_workspace(bigint) IS 'The same as for text';

CREATE FUNCTION erasure.workspace_accepts_writes(workspace text) RETURNS boolean
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_workspace_accepts_writes';
CREATE FUNCTION erasure.workspace_accepts_writes(workspace uuid) RETURNS boolean
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_workspace_accepts_writes';
CREATE FUNCTION erasure.workspace_accepts_writes(workspace bigint) RETURNS boolean
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_workspace_accepts_writes';
COMMENT ON FUNCTION erasure.workspace_accepts_writes(text) IS
  'Like guard_workspace, but answers false where that raises';
COMMENT ON FUNCTION erasure.workspace_accepts_writes(uuid) IS 'The same as for text';
COMMENT ON FUNCTION erasure.workspace_accepts_writes(bigint) IS 'The same as for text';
