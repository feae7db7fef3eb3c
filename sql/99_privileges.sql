REVOKE ALL ON ALL ROUTINES IN SCHEMA erasure FROM PUBLIC;
REVOKE ALL ON ALL TABLES IN SCHEMA erasure FROM PUBLIC;
REVOKE ALL ON ALL SEQUENCES IN SCHEMA erasure FROM PUBLIC;

-- A new partition inherits its parent's guard trigger only if its creator may execute this, which cannot be called
-- other than as a trigger.
GRANT EXECUTE ON FUNCTION erasure.guard_row() TO PUBLIC;
