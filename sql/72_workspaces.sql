CREATE FUNCTION erasure.provision_workspace(workspace text) RETURNS jsonb
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_provision_workspace';
COMMENT ON FUNCTION erasure.provision_workspace(text) IS 'Runs every participant''s provision and verify';

CREATE FUNCTION erasure.provision_workspace(workspace uuid) RETURNS jsonb
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_provision_workspace';
COMMENT ON FUNCTION erasure.provision_workspace(uuid) IS 'Runs every participant''s provision and verify';

CREATE FUNCTION erasure.provision_workspace(workspace bigint) RETURNS jsonb
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_provision_workspace';
COMMENT ON FUNCTION erasure.provision_workspace(bigint) IS 'Runs every participant''s provision and verify';

CREATE FUNCTION erasure.reset_workspace(workspace text, idempotency_key text) RETURNS jsonb
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_reset_workspace';
COMMENT ON FUNCTION erasure.reset_workspace(text, text) IS 'Clears the resources marked for it, and provisions again';

CREATE FUNCTION erasure.reset_workspace(workspace uuid, idempotency_key text) RETURNS jsonb
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_reset_workspace';
COMMENT ON FUNCTION erasure.reset_workspace(uuid, text) IS 'Clears the resources marked for it, and provisions again';

CREATE FUNCTION erasure.reset_workspace(workspace bigint, idempotency_key text) RETURNS jsonb
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_reset_workspace';
COMMENT ON FUNCTION erasure.reset_workspace(bigint, text) IS 'Clears the resources marked for it, and provisions again';

CREATE FUNCTION erasure.delete_workspace(
    workspace text, idempotency_key text, not_before timestamptz DEFAULT pg_catalog.now()) RETURNS jsonb
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_delete_workspace';
COMMENT ON FUNCTION erasure.delete_workspace(text, text, timestamptz) IS 'Fences a workspace and purges it in batches';

CREATE FUNCTION erasure.delete_workspace(
    workspace uuid, idempotency_key text, not_before timestamptz DEFAULT pg_catalog.now()) RETURNS jsonb
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_delete_workspace';
COMMENT ON FUNCTION erasure.delete_workspace(uuid, text, timestamptz) IS 'Fences a workspace and purges it in batches';

CREATE FUNCTION erasure.delete_workspace(
    workspace bigint, idempotency_key text, not_before timestamptz DEFAULT pg_catalog.now()) RETURNS jsonb
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_delete_workspace';
COMMENT ON FUNCTION erasure.delete_workspace(bigint, text, timestamptz) IS 'Fences a workspace and purges it in batches';

CREATE FUNCTION erasure.workspace_state(workspace text) RETURNS text
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_workspace_state';
COMMENT ON FUNCTION erasure.workspace_state(text) IS 'Where a workspace is in its life cycle';

CREATE FUNCTION erasure.workspace_state(workspace uuid) RETURNS text
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_workspace_state';
COMMENT ON FUNCTION erasure.workspace_state(uuid) IS 'Where a workspace is in its life cycle';

CREATE FUNCTION erasure.workspace_state(workspace bigint) RETURNS text
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_workspace_state';
COMMENT ON FUNCTION erasure.workspace_state(bigint) IS 'Where a workspace is in its life cycle';

CREATE FUNCTION erasure.cancel(operation_id uuid) RETURNS jsonb
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_cancel';
COMMENT ON FUNCTION erasure.cancel(uuid) IS 'Undoes a deletion that has not started, or stops a provisioning';
