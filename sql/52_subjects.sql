CREATE FUNCTION erasure.erase_subject(subject text, idempotency_key text, in_batches boolean DEFAULT false)
  RETURNS jsonb
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_erase_subject';
CREATE FUNCTION erasure.erase_subject(subject uuid, idempotency_key text, in_batches boolean DEFAULT false)
  RETURNS jsonb
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_erase_subject';
CREATE FUNCTION erasure.erase_subject(subject bigint, idempotency_key text, in_batches boolean DEFAULT false)
  RETURNS jsonb
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_erase_subject';
COMMENT ON FUNCTION erasure.erase_subject(text, text, boolean) IS
  'Erases a subject and fences it in this transaction, and returns the receipt';
COMMENT ON FUNCTION erasure.erase_subject(uuid, text, boolean) IS 'The same as for text';
COMMENT ON FUNCTION erasure.erase_subject(bigint, text, boolean) IS 'The same as for text';

CREATE FUNCTION erasure.lift_fence(subject text, reason text) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_lift_fence';
CREATE FUNCTION erasure.lift_fence(subject uuid, reason text) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_lift_fence';
CREATE FUNCTION erasure.lift_fence(subject bigint, reason text) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_lift_fence';
COMMENT ON FUNCTION erasure.lift_fence(text, text) IS
  'Lets an erased subject be written again, and records that in lifted_fences';
COMMENT ON FUNCTION erasure.lift_fence(uuid, text) IS 'The same as for text';
COMMENT ON FUNCTION erasure.lift_fence(bigint, text) IS 'The same as for text';

CREATE FUNCTION erasure.place_hold(scope text, key text, reason text) RETURNS uuid
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_place_hold';
CREATE FUNCTION erasure.place_hold(scope text, key uuid, reason text) RETURNS uuid
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_place_hold';
CREATE FUNCTION erasure.place_hold(scope text, key bigint, reason text) RETURNS uuid
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_place_hold';
COMMENT ON FUNCTION erasure.place_hold(text, text, text) IS
  'Blocks the erasure of a subject or the purge of a workspace until the hold is released';
COMMENT ON FUNCTION erasure.place_hold(text, uuid, text) IS 'The same as for text';
COMMENT ON FUNCTION erasure.place_hold(text, bigint, text) IS 'The same as for text';

CREATE FUNCTION erasure.release_hold(hold_id uuid) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_release_hold';
COMMENT ON FUNCTION erasure.release_hold(uuid) IS 'Ends a hold';
