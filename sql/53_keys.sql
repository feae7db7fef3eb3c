CREATE FUNCTION erasure.rotate_hash_key(secret text) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_rotate_hash_key';
COMMENT ON FUNCTION erasure.rotate_hash_key(text) IS
  'Makes new hashes with the key in this secret file. The files of earlier keys are still needed';

CREATE FUNCTION erasure.reset_state(confirm text) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_reset_state';
COMMENT ON FUNCTION erasure.reset_state(text) IS
  'Makes a copy of a database forget its hash keys, fences, holds, receipts and jobs. Pass the database''s name';
